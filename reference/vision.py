"""Features for images: blur, Canny's edges, Harris's corners and SIFT's scale space.

An image I is an (H, W) float64 array, and I[r, c] is the pixel in row r and column c. The x axis
runs along a row, toward larger c. The y axis runs down, toward larger r. Images have up
to about 1,500 pixels, and a side may be shorter than a filter.

Filters repeat the border: a position outside the image, however far, reads the nearest pixel
inside it. Comparisons are exact, with no tolerance.

Return your result and leave the arguments unchanged.
"""

from __future__ import annotations

import numpy as np


def gaussian_blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """Return the (H, W) image blurred by a Gaussian of standard deviation sigma > 0.

        B[r, c] = sum over i and j from -R to R of g(i) * g(j) * I[r + i, c + j]

    The radius is R = floor(4 * sigma + 0.5), and may exceed the size of the image. The weight
    g(i) is proportional to exp(-i^2 / (2 * sigma^2)), scaled so that g(-R) + ... + g(R) = 1.
    The border is repeated.
    """
    radius = int(4 * sigma + 0.5)
    weights = np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * sigma**2))
    weights /= weights.sum()
    return _filter(image, weights, weights)


def sobel_gradients(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (gx, gy), the (H, W) Sobel derivatives along x and along y.

        gx[r, c] = sum over k in (-1, 0, 1) of s(k) * (I[r + k, c + 1] - I[r + k, c - 1])
        gy[r, c] = sum over k in (-1, 0, 1) of s(k) * (I[r + 1, c + k] - I[r - 1, c + k])

    Here s(-1), s(0), s(1) = 1, 2, 1, and nothing is divided out. The border is repeated.
    """
    smooth, difference = np.array([1.0, 2.0, 1.0]), np.array([-1.0, 0.0, 1.0])
    return _filter(image, smooth, difference), _filter(image, difference, smooth)


def thin_edges(gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    """Return the (H, W) gradient magnitude after non-maximum suppression.

    The magnitude is m = sqrt(gx^2 + gy^2). Round the direction atan2(gy, gx) of each pixel to the
    nearest multiple of 45 degrees, and take that modulo 180. It selects two neighbors:

          0 degrees    [r, c - 1]      and  [r, c + 1]
         45 degrees    [r - 1, c - 1]  and  [r + 1, c + 1]
         90 degrees    [r - 1, c]      and  [r + 1, c]
        135 degrees    [r - 1, c + 1]  and  [r + 1, c - 1]

    A pixel keeps its m if that is >= the m of both neighbors, so a tie survives, and becomes 0
    otherwise. Neighbors are read before any suppression, and one outside the image has m = 0.
    """
    magnitude = np.hypot(gx, gy)
    direction = np.round(np.arctan2(gy, gx) / (np.pi / 4)) * (np.pi / 4)
    dr, dc = np.round([np.sin(direction), np.cos(direction)]).astype(int)
    padded = np.pad(magnitude, 1)
    r, c = np.indices(magnitude.shape) + 1
    rival = np.maximum(padded[r + dr, c + dc], padded[r - dr, c - dc])
    return np.where(magnitude >= rival, magnitude, 0.0)


def hysteresis(strength: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return the (H, W) boolean map of the edges that hysteresis keeps, for 0 < low <= high.

    A pixel is a candidate if its strength is >= low, and strong if its strength is >= high. The
    edges are the strong pixels and every candidate joined to one by a chain of candidates, of
    any length. A link of a chain goes to any of a pixel's 8 neighbors, diagonals included, and
    never wraps around the image.
    """
    edges = strength >= high
    while True:
        grown = edges | (_neighbors(edges, False).any(axis=0) & (strength >= low))
        if np.array_equal(grown, edges):
            return edges
        edges = grown


def canny_edges(image: np.ndarray, sigma: float, low: float, high: float) -> np.ndarray:
    """Return the (H, W) boolean map of Canny's edges.

    The image is blurred with sigma, its Sobel gradients are thinned, and hysteresis is applied to
    what remains, each stage as defined above. Nothing is rescaled on the way: low and high are
    in the units of the gradient magnitude. Pixels on the border can be edges.
    """
    gx, gy = sobel_gradients(gaussian_blur(image, sigma))
    return hysteresis(thin_edges(gx, gy), low, high)


def harris_response(image: np.ndarray, sigma: float, k: float) -> np.ndarray:
    """Return the (H, W) Harris response det(A) - k * trace(A)^2.

    With gx and gy the Sobel gradients of the image as given, and G the Gaussian blur with
    sigma, each pixel has the matrix

        A = [[G(gx * gx), G(gx * gy)],
             [G(gx * gy), G(gy * gy)]]
    """
    gx, gy = sobel_gradients(image)
    xx, xy, yy = (gaussian_blur(product, sigma) for product in (gx * gx, gx * gy, gy * gy))
    return xx * yy - xy**2 - k * (xx + yy) ** 2


def harris_corners(response: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """Return the corners (r, c) in an (H, W) Harris response, sorted by r and then by c.

    A corner's response is >= threshold > 0 and strictly greater than that of each of its 8
    neighbors, so neighbors that tie are not corners. A pixel on the border competes with the
    neighbors it has. The result is [] if there is no corner.
    """
    peaks = response > _neighbors(response, -np.inf).max(axis=0)
    return [(r, c) for r, c in np.argwhere(peaks & (response >= threshold)).tolist()]


def difference_of_gaussians(
    image: np.ndarray, sigma: float, scales: int, octaves: int
) -> list[np.ndarray]:
    """Return SIFT's scale space: a list of one array per octave, the largest first.

    Both scales and octaves are >= 1. With k = 2^(1 / scales) and G(I, t) the Gaussian blur of I
    with standard deviation t, an octave has the scales + 3 levels L[0], ..., L[scales + 2], where

        L[s + 1] = G(L[s], sigma * k^s * sqrt(k^2 - 1))

    which brings the total blur of L[s] to sigma * k^s. The first octave starts from
    L[0] = G(image, sigma). Each later L[0] is the rows and columns 0, 2, 4, ... of the previous
    octave's L[scales], with no further blur. For (h, w) levels, an octave's array is
    (scales + 2, h, w), and its layer s is L[s + 1] - L[s].
    """
    k = 2 ** (1 / scales)
    base = gaussian_blur(image, sigma)
    pyramid = []
    for _ in range(octaves):
        levels = [base]
        for s in range(scales + 2):
            levels.append(gaussian_blur(levels[s], sigma * k**s * np.sqrt(k**2 - 1)))
        pyramid.append(np.diff(levels, axis=0))
        base = levels[scales][::2, ::2]
    return pyramid


def scale_space_extrema(dog: np.ndarray, threshold: float) -> list[tuple[int, int, int]]:
    """Return the extrema (s, r, c) of one (S, H, W) octave, sorted by s, then r, then c.

    An extremum has |dog[s, r, c]| >= threshold >= 0 and, whatever its sign, is strictly greater
    than all of its 26 neighbors in layer, row and column, or strictly less than all of them. An
    entry in the first or last layer, row or column lacks some neighbors and is never an
    extremum. The result is [] if there is none.
    """
    # Every comparison with NaN is false, which rules out the entries that lack a neighbor.
    around = _neighbors(dog, np.nan)
    extreme = (dog > around).all(axis=0) | (dog < around).all(axis=0)
    return [(s, r, c) for s, r, c in np.argwhere(extreme & (np.abs(dog) >= threshold)).tolist()]


def _filter(image: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Correlate the columns with one kernel and the rows with another, repeating the border."""
    for kernel in (down, across):
        rows = np.arange(len(image))[:, None] + np.arange(len(kernel)) - len(kernel) // 2
        image = (kernel @ image.take(rows, axis=0, mode="clip")).T
    return image


def _neighbors(values: np.ndarray, outside: float) -> np.ndarray:
    """Stack the 3^ndim - 1 neighbors of every entry along a new first axis."""
    padded = np.pad(values, 1, constant_values=outside)
    shifts = np.lib.stride_tricks.sliding_window_view(padded, values.shape)
    stack = shifts.reshape(3**values.ndim, *values.shape)
    return np.delete(stack, len(stack) // 2, axis=0)
