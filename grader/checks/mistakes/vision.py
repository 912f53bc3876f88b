"""Wrong versions of the vision unit. Each docstring is what the student reads."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from grader import mistake
from reference.vision import (
    canny_edges,
    difference_of_gaussians,
    gaussian_blur,
    harris_corners,
    harris_response,
    hysteresis,
    scale_space_extrema,
    sobel_gradients,
    thin_edges,
)

# Steps (dr, dc) along 0, 45, 90 and 135 degrees.
_STEPS = np.array([(0, 1), (1, 1), (1, 0), (1, -1)])
_SIDES = [(0, 1), (1, 0), (0, -1), (-1, 0)]
_RING = [*_SIDES, (1, 1), (1, -1), (-1, 1), (-1, -1)]


@mistake(gaussian_blur)
def blur_pads_with_zeros(image: np.ndarray, sigma: float) -> np.ndarray:
    """Your blur reads zeros outside the image, which darkens the border. Repeat the border."""
    return _blur(np.pad(image, _radius(sigma)), _bell(sigma, _radius(sigma)))


@mistake(gaussian_blur)
def blur_mirrors_border(image: np.ndarray, sigma: float) -> np.ndarray:
    """Your blur mirrors the image at its border. Outside positions read the nearest pixel."""
    return _blur(np.pad(image, _radius(sigma), "symmetric"), _bell(sigma, _radius(sigma)))


@mistake(gaussian_blur)
def blur_radius_three_sigma(image: np.ndarray, sigma: float) -> np.ndarray:
    """Your kernel ends at about 3 sigma from its center. This one reaches about 4 sigma."""
    radius = int(np.ceil(3 * sigma))
    return _blur(np.pad(image, radius, "edge"), _bell(sigma, radius))


@mistake(gaussian_blur)
def blur_weights_not_normalized(image: np.ndarray, sigma: float) -> np.ndarray:
    """Your result is too bright by a constant factor: the kernel's weights must sum to 1."""
    offsets = np.arange(-_radius(sigma), _radius(sigma) + 1)
    return gaussian_blur(image, sigma) * np.exp(-(offsets**2) / (2 * sigma**2)).sum() ** 2


@mistake(gaussian_blur)
def blur_exponent_lacks_half(image: np.ndarray, sigma: float) -> np.ndarray:
    """Your bell is too narrow: its variance is half of sigma^2. Check the exponent."""
    return _blur(np.pad(image, _radius(sigma), "edge"), _bell(sigma / np.sqrt(2), _radius(sigma)))


@mistake(sobel_gradients)
def sobel_axes_swapped(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Your gx and gy have changed places. x runs along a row, which is the array's second axis."""
    gx, gy = sobel_gradients(image)
    return gy, gx


@mistake(sobel_gradients)
def sobel_kernels_flipped(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both derivatives have the wrong sign, as happens when a convolution flips the kernel."""
    return sobel_gradients(-image)


@mistake(sobel_gradients)
def sobel_y_points_up(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Your gy has the wrong sign. The y axis runs down the image, toward later rows."""
    gx, gy = sobel_gradients(image)
    return gx, -gy


@mistake(sobel_gradients)
def sobel_pads_with_zeros(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Your gradients read zeros outside the image, so its frame looks like an edge."""
    gx, gy = sobel_gradients(np.pad(image, 1))
    return gx[1:-1, 1:-1], gy[1:-1, 1:-1]


@mistake(thin_edges)
def thinning_diagonals_swapped(gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    """The neighbors for 45 and 135 degrees have changed places. Remember that y runs down."""
    return thin_edges(gx, -gy)


@mistake(thin_edges)
def thinning_along_the_edge(gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    """Your pixels compete along the edge. They should compete across it, along the gradient."""
    return thin_edges(-gy, gx)


@mistake(thin_edges)
def thinning_angle_from_y_axis(gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    """The neighbors for 0 and 90 degrees have changed places. Angles start from the x axis."""
    return thin_edges(gy, gx)


@mistake(thin_edges)
def thinning_rounds_angle_down(gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    """Your directions are rounded down to a multiple of 45 degrees, not to the nearest one."""
    magnitude, rival = _rivals(gx, gy, np.floor)
    return magnitude * (magnitude >= rival)


@mistake(thin_edges)
def thinning_drops_ties(gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    """A pixel that ties with a neighbor is suppressed in your result. A tie should survive."""
    magnitude, rival = _rivals(gx, gy, np.round)
    return magnitude * (magnitude > rival)


@mistake(thin_edges)
def thinning_clears_border(gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    """Your border is all zeros. A border pixel can survive: its outside neighbors count as 0."""
    return np.pad(thin_edges(gx, gy)[1:-1, 1:-1], 1)


@mistake(hysteresis)
def hysteresis_ignores_diagonals(strength: np.ndarray, low: float, high: float) -> np.ndarray:
    """Your chains link only up, down, left and right. Diagonal neighbors are joined too."""
    edges = strength >= high
    while (new := _shifted(edges, _SIDES).any(axis=0) & (strength >= low) & ~edges).any():
        edges = edges | new
    return edges


@mistake(hysteresis)
def hysteresis_one_link_only(strength: np.ndarray, low: float, high: float) -> np.ndarray:
    """You keep only candidates that touch a strong pixel. A chain can be of any length."""
    strong = strength >= high
    return strong | (_shifted(strong, _RING).any(axis=0) & (strength >= low))


@mistake(hysteresis)
def hysteresis_keeps_all_candidates(strength: np.ndarray, low: float, high: float) -> np.ndarray:
    """You keep every candidate, even those that no chain joins to a strong pixel."""
    return strength >= low


@mistake(hysteresis)
def hysteresis_thresholds_strict(strength: np.ndarray, low: float, high: float) -> np.ndarray:
    """A strength exactly equal to low or high falls short in your result. It should qualify."""
    return hysteresis(strength, np.nextafter(low, np.inf), np.nextafter(high, np.inf))


@mistake(canny_edges)
def canny_without_blur(image: np.ndarray, sigma: float, low: float, high: float) -> np.ndarray:
    """These are the edges of the unblurred image: sigma has no effect on your result."""
    return hysteresis(thin_edges(*sobel_gradients(image)), low, high)


@mistake(canny_edges)
def canny_without_thinning(image: np.ndarray, sigma: float, low: float, high: float) -> np.ndarray:
    """Your edges are thick: they come from the gradient magnitude before it is thinned."""
    return hysteresis(np.hypot(*sobel_gradients(gaussian_blur(image, sigma))), low, high)


@mistake(canny_edges)
def canny_thresholds_relative(
    image: np.ndarray, sigma: float, low: float, high: float
) -> np.ndarray:
    """Your low and high act as fractions of the largest magnitude. They are absolute values."""
    thin = thin_edges(*sobel_gradients(gaussian_blur(image, sigma)))
    return hysteresis(thin / (thin.max() or 1), low, high)


@mistake(harris_response)
def harris_trace_not_squared(image: np.ndarray, sigma: float, k: float) -> np.ndarray:
    """Your response subtracts k times the trace, where the square of the trace belongs."""
    xx, xy, yy = _moments(image, sigma)
    return xx * yy - xy**2 - k * (xx + yy)


@mistake(harris_response)
def harris_without_cross_term(image: np.ndarray, sigma: float, k: float) -> np.ndarray:
    """Your determinant lacks the off-diagonal entries, so slanted edges look like corners."""
    xx, _, yy = _moments(image, sigma)
    return xx * yy - k * (xx + yy) ** 2


@mistake(harris_response)
def harris_blurs_before_multiplying(image: np.ndarray, sigma: float, k: float) -> np.ndarray:
    """Your matrix multiplies blurred gradients, so its determinant is 0. Blur the products."""
    gx, gy = (gaussian_blur(gradient, sigma) for gradient in sobel_gradients(image))
    return -k * (gx**2 + gy**2) ** 2


@mistake(harris_corners)
def corners_as_x_y(response: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """Your corners read (column, row). They should read (row, column)."""
    return [(c, r) for r, c in harris_corners(response, threshold)]


@mistake(harris_corners)
def corners_not_local_maxima(response: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """You list every pixel that reaches the threshold. A corner must also beat its neighbors."""
    return [(r, c) for r, c in np.argwhere(response >= threshold).tolist()]


@mistake(harris_corners)
def corners_skip_border(response: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """Corners on the border are missing. A pixel there competes with the neighbors it has."""
    H, W = response.shape
    return [(r, c) for r, c in harris_corners(response, threshold) if r % (H - 1) and c % (W - 1)]


@mistake(harris_corners)
def corners_keep_ties(response: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """You list pixels that only tie with a neighbor. A corner is strictly greater."""
    bar = np.maximum(_shifted(response, _RING).max(axis=0), threshold)
    return [(r, c) for r, c in np.argwhere(response >= bar).tolist()]


@mistake(difference_of_gaussians)
def dog_sign_flipped(
    image: np.ndarray, sigma: float, scales: int, octaves: int
) -> list[np.ndarray]:
    """Your layers have the wrong sign. Each is the blurrier level minus the sharper one."""
    return difference_of_gaussians(-image, sigma, scales, octaves)


@mistake(difference_of_gaussians)
def dog_one_layer_short(
    image: np.ndarray, sigma: float, scales: int, octaves: int
) -> list[np.ndarray]:
    """Each octave lacks its last layer. It takes one more level than there are differences."""
    return [octave[:-1] for octave in difference_of_gaussians(image, sigma, scales, octaves)]


@mistake(difference_of_gaussians)
def dog_blurs_by_the_total(
    image: np.ndarray, sigma: float, scales: int, octaves: int
) -> list[np.ndarray]:
    """Each step blurs by the next level's whole sigma, on top of the blur already there."""
    return _pyramid(image, sigma, scales, octaves, step=2 ** (1 / scales), handed_on=scales)


@mistake(difference_of_gaussians)
def dog_halves_the_last_level(
    image: np.ndarray, sigma: float, scales: int, octaves: int
) -> list[np.ndarray]:
    """Your later octaves start from the last level, not from the one with twice the blur."""
    return _pyramid(
        image, sigma, scales, octaves, step=np.sqrt(4 ** (1 / scales) - 1), handed_on=-1
    )


@mistake(scale_space_extrema)
def extrema_maxima_only(dog: np.ndarray, threshold: float) -> list[tuple[int, int, int]]:
    """The minima are missing. They count too, and the threshold applies to the absolute value."""
    found = scale_space_extrema(dog, threshold)
    return [(s, r, c) for s, r, c in found if dog[s, r, c] > dog[s - 1, r, c]]


@mistake(scale_space_extrema)
def extrema_ignore_threshold(dog: np.ndarray, threshold: float) -> list[tuple[int, int, int]]:
    """You list every extremum, however faint: the threshold has no effect on your result."""
    return scale_space_extrema(dog, 0.0)


@mistake(scale_space_extrema)
def extrema_within_one_layer(dog: np.ndarray, threshold: float) -> list[tuple[int, int, int]]:
    """Your points beat the 8 neighbors in their own layer, but not always the other 18."""
    points = []
    for s, layer in enumerate(dog[1:-1], start=1):
        around = _shifted(layer, _RING)
        extreme = (layer > around.max(axis=0)) | (layer < around.min(axis=0))
        inner = (extreme & (np.abs(layer) >= threshold))[1:-1, 1:-1]
        points += [(s, r + 1, c + 1) for r, c in np.argwhere(inner).tolist()]
    return points


@mistake(scale_space_extrema)
def extrema_off_by_one(dog: np.ndarray, threshold: float) -> list[tuple[int, int, int]]:
    """Every index is one too small, as if counted in the interior and not in the whole array."""
    return [(s - 1, r - 1, c - 1) for s, r, c in scale_space_extrema(dog, threshold)]


def _radius(sigma: float) -> int:
    return int(4 * sigma + 0.5)


def _bell(sigma: float, radius: int) -> np.ndarray:
    weights = np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * sigma**2))
    return weights / weights.sum()


def _blur(padded: np.ndarray, weights: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(padded, (len(weights), len(weights)))
    return windows @ weights @ weights


def _shifted(values: np.ndarray, steps: list[tuple[int, int]]) -> np.ndarray:
    """Stack each pixel's neighbors at the given steps, with zeros outside the image."""
    padded, (H, W) = np.pad(values, 1), values.shape
    return np.array([padded[1 + dr : 1 + dr + H, 1 + dc : 1 + dc + W] for dr, dc in steps])


def _rivals(
    gx: np.ndarray, gy: np.ndarray, rounding: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the magnitude, and the larger of its two neighbors along the rounded direction."""
    magnitude = np.hypot(gx, gy)
    dr, dc = _STEPS.T[:, rounding(np.arctan2(gy, gx) / (np.pi / 4)).astype(int) % 4]
    padded = np.pad(magnitude, 1)
    r, c = np.indices(magnitude.shape) + 1
    return magnitude, np.maximum(padded[r + dr, c + dc], padded[r - dr, c - dc])


def _moments(image: np.ndarray, sigma: float) -> list[np.ndarray]:
    gx, gy = sobel_gradients(image)
    return [gaussian_blur(product, sigma) for product in (gx * gx, gx * gy, gy * gy)]


def _pyramid(
    image: np.ndarray, sigma: float, scales: int, octaves: int, step: float, handed_on: int
) -> list[np.ndarray]:
    """Blur level s by step times its own sigma, and start the next octave from handed_on."""
    base, pyramid = gaussian_blur(image, sigma), []
    for _ in range(octaves):
        levels = [base]
        for s in range(scales + 2):
            levels.append(gaussian_blur(levels[s], step * sigma * 2 ** (s / scales)))
        pyramid.append(np.diff(levels, axis=0))
        base = levels[handed_on][::2, ::2]
    return pyramid
