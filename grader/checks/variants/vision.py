"""Correct versions of the vision unit, written differently from the reference."""

from __future__ import annotations

import math
from itertools import pairwise, product

import numpy as np
from scipy import ndimage

from grader import variant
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


@variant(gaussian_blur)
def blur_by_scipy(image: np.ndarray, sigma: float) -> np.ndarray:
    """SciPy's filter, whose default radius is the documented one."""
    return ndimage.gaussian_filter(image, sigma, mode="nearest")


@variant(gaussian_blur)
def blur_by_square_kernel(image: np.ndarray, sigma: float) -> np.ndarray:
    """One two-dimensional kernel, applied pixel by pixel."""
    radius = math.floor(4 * sigma + 0.5)
    i, j = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    kernel = np.exp(-0.5 * (i * i + j * j) / sigma**2)
    padded, blurred = np.pad(image, radius, mode="edge"), np.empty_like(image)
    for r, c in np.ndindex(image.shape):
        blurred[r, c] = np.sum(kernel * padded[r : r + len(kernel), c : c + len(kernel)])
    return blurred / kernel.sum()


@variant(sobel_gradients)
def sobel_by_slices(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Differences of shifted slices of a padded copy."""
    padded = np.pad(image, 1, mode="edge")
    dx, dy = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    return dx[:-2] + 2 * dx[1:-1] + dx[2:], dy[:, :-2] + 2 * dy[:, 1:-1] + dy[:, 2:]


@variant(thin_edges)
def thinning_by_slopes(gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    """A loop that picks the direction by comparing slopes, with no angle."""
    m, thin = np.pad(np.sqrt(gx**2 + gy**2), 1), np.zeros(gx.shape)
    slope = math.tan(math.pi / 8)
    for r, c in np.ndindex(gx.shape):
        x, y = gx[r, c], gy[r, c]
        if abs(y) <= slope * abs(x):
            dr, dc = 0, 1
        elif abs(x) <= slope * abs(y):
            dr, dc = 1, 0
        else:
            dr, dc = 1, 1 if x * y > 0 else -1
        if m[r + 1, c + 1] >= max(m[r + 1 + dr, c + 1 + dc], m[r + 1 - dr, c + 1 - dc]):
            thin[r, c] = m[r + 1, c + 1]
    return thin


@variant(hysteresis)
def hysteresis_by_flood_fill(strength: np.ndarray, low: float, high: float) -> np.ndarray:
    """A depth-first search from the strong pixels, marking edges with 1.0."""
    H, W = strength.shape
    edges, stack = np.zeros((H, W)), np.argwhere(strength >= high).tolist()
    while stack:
        r, c = stack.pop()
        if 0 <= r < H and 0 <= c < W and not edges[r, c] and strength[r, c] >= low:
            edges[r, c] = 1
            stack.extend(product((r - 1, r, r + 1), (c - 1, c, c + 1)))
    return edges


@variant(hysteresis)
def hysteresis_by_components(strength: np.ndarray, low: float, high: float) -> np.ndarray:
    """Keeps the connected components that hold a strong pixel."""
    labels, _ = ndimage.label(strength >= low, structure=np.ones((3, 3)))
    return np.isin(labels, labels[strength >= high])


@variant(canny_edges)
def canny_by_scipy(image: np.ndarray, sigma: float, low: float, high: float) -> np.ndarray:
    """SciPy for every stage but the thinning."""
    smooth = ndimage.gaussian_filter(image, sigma, mode="nearest")
    thin = thin_edges(*(ndimage.sobel(smooth, axis, mode="nearest") for axis in (1, 0)))
    return ndimage.binary_propagation(thin >= high, np.ones((3, 3)), mask=thin >= low)


@variant(harris_response)
def harris_by_eigenvalues(image: np.ndarray, sigma: float, k: float) -> np.ndarray:
    """The product and the sum of each matrix's eigenvalues."""
    g = np.stack([ndimage.sobel(image, axis, mode="nearest") for axis in (1, 0)], axis=-1)
    A = ndimage.gaussian_filter(g[..., None] * g[..., None, :], sigma, mode="nearest", axes=(0, 1))
    eigenvalues = np.linalg.eigvalsh(A)
    return eigenvalues.prod(axis=-1) - k * eigenvalues.sum(axis=-1) ** 2


@variant(harris_corners)
def corners_by_patches(response: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """A corner is the only pixel of its patch that reaches its own value."""
    corners = []
    for r, c in zip(*np.nonzero(response >= threshold)):
        patch = response[max(r - 1, 0) : r + 2, max(c - 1, 0) : c + 2]
        if np.count_nonzero(patch >= response[r, c]) == 1:
            corners.append((r, c))
    return corners


@variant(difference_of_gaussians)
def dog_by_variances(
    image: np.ndarray, sigma: float, scales: int, octaves: int
) -> list[np.ndarray]:
    """Takes each step's blur from the difference of two total variances."""
    variances = sigma**2 * 4 ** (np.arange(scales + 3) / scales)
    levels = [ndimage.gaussian_filter(image, sigma, mode="nearest")]
    pyramid: list[np.ndarray] = []
    while len(pyramid) < octaves:
        for step in np.sqrt(np.diff(variances)):
            levels.append(ndimage.gaussian_filter(levels[-1], step, mode="nearest"))
        pyramid.append(np.stack([blurred - sharp for sharp, blurred in pairwise(levels)]))
        levels = [levels[-3][::2, ::2]]
    return pyramid


@variant(scale_space_extrema)
def extrema_by_cubes(dog: np.ndarray, threshold: float) -> list[tuple[int, int, int]]:
    """Counts, in each 3 x 3 x 3 cube, the entries above and below its center."""
    points = []
    for s, r, c in product(*(range(1, size - 1) for size in dog.shape)):
        cube, value = dog[s - 1 : s + 2, r - 1 : r + 2, c - 1 : c + 2], dog[s, r, c]
        if abs(value) >= threshold and 26 in (np.sum(cube < value), np.sum(cube > value)):
            points.append((s, r, c))
    return points
