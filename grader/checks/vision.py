"""Checks of the image features.

Ties occur only between whole numbers that are handed straight to the function that compares them.
Whatever is filtered first is noisy, so that rounding never decides a pixel.
"""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader import Numbers, arguments, close, compare, growing, holds, seeded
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

from .strategies import Array, Case

# No blur, the steps of a scale space included, has 4 sigma + 0.5 near a whole number.
SIGMAS = [0.6, 0.8, 0.5, 0.7, 1.3]
SCALE_SPACES = [(0.6, 2), (0.8, 2), (0.7, 3), (0.6, 1), (1.1, 3)]


def _image(numbers: Numbers, h: int, w: int) -> Case:
    return {"image": numbers.reals((h, w), 0, 4)}


def _gradients(numbers: Numbers, h: int, w: int) -> Case:
    """On the grid, equal magnitudes have equal components, so they tie under any formula."""
    return {"gx": numbers.reals((h, w)), "gy": numbers.reals((h, w))}


def _strengths(numbers: Numbers, h: int, w: int, low: int, gap: int) -> Case:
    high = low + gap
    levels = [0, low - 0.5, low, (low + high) / 2, high, high + 1]
    strength = numbers.choice(levels, (h, w), p=[0.45, 0.15, 0.2, 0.1, 0.05, 0.05])
    return {"strength": strength, "low": float(low), "high": float(high)}


def _scene(numbers: Numbers, h: int, w: int, sigma: float) -> Case:
    """A noisy bright block, with thresholds that leave strong, weak and faint edges."""
    image = numbers.reals((h, w), 0, 3)
    image[numbers.integers(1, h - 1) :, numbers.integers(1, w - 1) :] += 2
    thin = thin_edges(*sobel_gradients(gaussian_blur(image, sigma)))
    low, high = (np.quantile(thin[thin > 0], [0.3, 0.8]) * 0.98).round(3).tolist()
    return {"image": image.round(3), "sigma": sigma, "low": low, "high": high}


def _response(numbers: Numbers, h: int, w: int, threshold: int) -> Case:
    return {"response": numbers.reals((h, w), -1, 4), "threshold": float(threshold)}


def _pyramid(numbers: Numbers, h: int, w: int, space: tuple[float, int], octaves: int) -> Case:
    return {**_image(numbers, h, w), "sigma": space[0], "scales": space[1], "octaves": octaves}


def _octave(numbers: Numbers, s: int, h: int, w: int, threshold: int) -> Case:
    """Noise alone has few extrema, so some are planted inside and one anywhere."""
    dog = numbers.reals((s, h, w), -1, 1)
    for margin in (0, 1, 1, 1):
        at = tuple(numbers.integers(margin, size - margin) for size in dog.shape)
        dog[at] = numbers.choice([-3, -2, 2, 3])
    return {"dog": dog, "threshold": float(threshold)}


def _cube(around: float, center: float, corner: float, threshold: float) -> Case:
    dog = np.full((3, 3, 3), float(around))
    dog[1, 1, 1], dog[0, 0, 0] = center, corner
    return {"dog": dog, "threshold": float(threshold)}


def _drawn(*rows: str) -> Array:
    return np.array([list(row.replace(".", "0")) for row in rows], dtype=float)


def _sides(h: tuple[int, int], w: tuple[int, int]) -> dict[str, Any]:
    """Large images have about a thousand pixels, over which four nested loops are still quick."""
    return {
        "h": growing(h, tall=(65, 69), wide=(11, 15)),
        "w": growing(w, tall=(17, 19), wide=(65, 69)),
    }


sigmas = st.sampled_from(SIGMAS)
images = seeded(_image, **_sides((2, 5), (2, 6)))
blurs = arguments(images, sigma=sigmas)
harris_problems = arguments(blurs, k=st.sampled_from([0.05, 0.04, 0.15]))
scenes = seeded(_scene, grid=False, **_sides((4, 6), (5, 7)), sigma=st.sampled_from(SIGMAS[:4]))
# A chain that winds against every order of scanning, and candidates that only wrapping joins.
winding = _drawn(".1111..", "1....1.", "1.21.1.", "1...1..", ".......", "11....1")

checks = [
    compare(gaussian_blur, blurs, count=14),
    compare(sobel_gradients, images, count=14),
    compare(
        thin_edges,
        seeded(_gradients, **_sides((2, 5), (2, 6))),
        examples=[
            {"gx": _drawn("122.", "1..2") / 4, "gy": _drawn("....", ".11.") / 4},
            _gradients(Numbers(0, on_grid=False), 5, 6),
        ],
        count=14,
    ),
    compare(
        hysteresis,
        seeded(_strengths, grid=False, **_sides((2, 5), (3, 6)), low=(1, 2), gap=(0, 2)),
        examples=[
            {"strength": strength, "low": 1.0, "high": 2.0}
            for strength in (winding, _drawn("2.1", "...", "1.1"))
        ],
        count=14,
    ),
    compare(canny_edges, scenes, count=8),
    compare(harris_response, harris_problems, count=8),
    compare(
        harris_corners,
        seeded(_response, **_sides((2, 5), (3, 6)), threshold=(1, 3)),
        examples=[
            {"response": _drawn("..3.1", "2....", "..33."), "threshold": threshold}
            for threshold in (2.0, 4.0)
        ],
        count=14,
    ),
    compare(
        difference_of_gaussians,
        seeded(
            _pyramid,
            **_sides((3, 5), (3, 6)),
            space=st.sampled_from(SCALE_SPACES),
            octaves=growing((1, 2), tall=4),
        ),
        examples=[_pyramid(Numbers(0, on_grid=True), 5, 6, SCALE_SPACES[0], octaves=3)],
        count=5,
    ),
    compare(
        scale_space_extrema,
        seeded(_octave, s=growing((3, 4), wide=7), **_sides((3, 4), (3, 5)), threshold=(0, 3)),
        examples=[
            *(_cube(0, sign * 2, 0, threshold) for sign in (1, -1) for threshold in (2, 3)),
            *(_cube(0, sign * 2, sign * 2, 1) for sign in (1, -1)),  # a tie
            *(_cube(sign * 3, sign * 2, sign * 3, 1) for sign in (1, -1)),  # against its sign
        ],
        count=12,
    ),
]


@holds(gaussian_blur, blurs, count=3)
def blur_follows_the_image(student: Any, image: Array, sigma: float) -> None:
    """gaussian_blur follows a shift or a quarter turn of the image."""
    blurred = student.gaussian_blur(image, sigma)
    shifted = student.gaussian_blur(np.pad(image, ((1, 0), (2, 0)), "edge"), sigma)
    assert close(shifted[1:, 2:], blurred), "Moving the image down 1 and right 2 changed its blur."
    turned = student.gaussian_blur(np.rot90(image), sigma)
    assert close(turned, np.rot90(blurred)), "The turned image's blur is not the turned blur."


@holds(sobel_gradients, images, count=3)
def gradients_turn(student: Any, image: Array) -> None:
    """sobel_gradients turn with a quarter turn of the image."""
    gx, gy = map(np.squeeze, student.sobel_gradients(image))
    turned_x, turned_y = map(np.squeeze, student.sobel_gradients(np.rot90(image)))
    assert close(turned_x, np.rot90(gy)), "The turned image's gx is not the turned gy."
    assert close(turned_y, -np.rot90(gx)), "The turned image's gy is not minus the turned gx."


@holds(canny_edges, scenes, count=3)
def edges_turn(student: Any, image: Array, sigma: float, low: float, high: float) -> None:
    """canny_edges follows a quarter turn of the image."""
    edges = np.rot90(student.canny_edges(image, sigma, low, high))
    turned = student.canny_edges(np.rot90(image), sigma, low, high)
    assert np.array_equal(turned, edges), "The turned image's edges are not the turned edges."


@holds(harris_response, harris_problems, count=3)
def response_follows_the_image(student: Any, image: Array, sigma: float, k: float) -> None:
    """harris_response follows a shift or a quarter turn of the image."""
    framed = np.pad(image, 2)  # keeps the border out of it
    response = student.harris_response(framed, sigma, k)
    shifted = student.harris_response(np.pad(framed, ((1, 0), (2, 0))), sigma, k)
    assert close(shifted[1:, 2:], response), "Moving the image down 1 and right 2 changed it."
    turned = student.harris_response(np.rot90(framed), sigma, k)
    assert close(turned, np.rot90(response)), "The turned image's response is not the turned one."
