import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data, feature, filters, morphology

from reference import vision


@pytest.fixture(scope="module")
def photo():
    """A crop of the cameraman, dithered so that no two gradients tie."""
    crop = data.camera()[70:230, 160:340] / 255
    return crop + np.random.default_rng(0).normal(scale=1e-6, size=crop.shape)


@pytest.mark.parametrize("sigma", [0.1, 0.6, 0.625, 1.0, 2.3])
@pytest.mark.parametrize("shape", [(160, 180), (3, 5), (1, 1)])
def test_blur_matches_scipy(photo, sigma, shape):
    image = photo[: shape[0], : shape[1]]
    expected = ndimage.gaussian_filter(image, sigma, mode="nearest")
    assert_allclose(vision.gaussian_blur(image, sigma), expected, atol=1e-14, strict=True)


def test_sobel_matches_scipy(photo):
    expected = [ndimage.sobel(photo, axis, mode="nearest") for axis in (1, 0)]
    assert_allclose(vision.sobel_gradients(photo), expected, atol=1e-14)


def test_thinning_follows_the_documented_table(photo):
    gx, gy = vision.sobel_gradients(photo)
    magnitude = np.hypot(gx, gy)
    sector = (np.degrees(np.arctan2(gy, gx)) + 22.5) % 180 // 45
    lines = [[[1, 1, 1]], np.eye(3), [[1], [1], [1]], np.fliplr(np.eye(3))]
    best = [ndimage.maximum_filter(magnitude, footprint=line, mode="constant") for line in lines]
    expected = magnitude * (magnitude == np.choose(sector.astype(int), best))
    assert_array_equal(vision.thin_edges(gx, gy), expected)


def test_thinning_keeps_ties_and_border_pixels():
    gx = np.array([[3.0, 1, -2, 2, 1]])
    assert vision.thin_edges(gx, 0 * gx).tolist() == [[3, 0, 2, 2, 0]]


def test_hysteresis_matches_scipy(photo):
    strength = vision.thin_edges(*vision.sobel_gradients(photo))
    strong, candidates = strength >= 1.0, strength >= 0.2
    expected = ndimage.binary_propagation(strong, np.ones((3, 3)), mask=candidates)
    assert strong.sum() < expected.sum() < candidates.sum()
    assert_array_equal(vision.hysteresis(strength, 0.2, 1.0), expected, strict=True)


def test_hysteresis_thresholds_are_inclusive():
    edges = vision.hysteresis(np.array([[2.0, 1, 1, 0, 1]]), 1.0, 2.0)
    assert edges.tolist() == [[True, True, True, False, False]]


def test_canny_finds_the_edges_scikit_image_finds(photo):
    # scikit-image interpolates between directions and clears the border, so allow one pixel.
    ours = vision.canny_edges(photo, 1.5, 0.15, 0.4)[1:-1, 1:-1]
    theirs = feature.canny(photo, 1.5, 0.15, 0.4, mode="nearest")[1:-1, 1:-1]
    assert theirs.sum() > 1000
    for one, other in ((ours, theirs), (theirs, ours)):
        assert other[one].mean() > 0.85
        assert ndimage.binary_dilation(other, np.ones((3, 3)))[one].mean() > 0.97


def test_canny_turns_with_the_image(photo):
    edges = vision.canny_edges(photo, 1.0, 0.15, 0.4)
    assert edges.any()
    assert_array_equal(vision.canny_edges(np.rot90(photo), 1.0, 0.15, 0.4), np.rot90(edges))


def test_harris_response_matches_scikit_image(photo):
    ours = vision.harris_response(photo, 1.2, 0.06)
    rr, rc, cc = feature.structure_tensor(photo, 1.2, mode="nearest", order="rc")
    assert_allclose(ours, rr * cc - rc**2 - 0.06 * (rr + cc) ** 2, atol=1e-12)
    # corner_harris pads with zeros, which reaches six pixels in.
    theirs = feature.corner_harris(photo, k=0.06, sigma=1.2)
    assert_allclose(ours[6:-6, 6:-6], theirs[6:-6, 6:-6], atol=1e-12)


def test_corners_match_scikit_image(photo):
    response = vision.harris_response(photo, 1.0, 0.05)
    peaks = feature.peak_local_max(response, threshold_abs=0.01, exclude_border=False)
    assert len(peaks) > 20
    assert vision.harris_corners(response, 0.01) == sorted(map(tuple, peaks.tolist()))


def test_corners_are_strict_peaks_that_reach_the_threshold():
    assert vision.harris_corners(np.array([[2.0, 0, 3, 3, 0, 1, 0, 4]]), 2.0) == [(0, 0), (0, 7)]


@pytest.mark.parametrize("scales", [1, 2, 3])
def test_layers_are_differences_of_the_total_blurs(photo, scales):
    # A flat frame makes repeated blurs add up at the border as they do inside.
    image = np.pad(photo[:61, :75], 48)
    pyramid = vision.difference_of_gaussians(image, 1.2, scales, 2)
    assert [octave.shape for octave in pyramid] == [(scales + 2, 157, 171), (scales + 2, 79, 86)]
    for o, octave in enumerate(pyramid):
        for s, layer in enumerate(octave):
            sigma = 1.2 * 2 ** (o + s / scales)
            expected = -filters.difference_of_gaussians(image, sigma, sigma * 2 ** (1 / scales))
            assert_allclose(layer, expected[:: 2**o, :: 2**o], atol=2e-4)


def test_extrema_match_scikit_image(photo):
    (dog,) = vision.difference_of_gaussians(photo, 1.0, 3, 1)
    peaks = [morphology.local_maxima(sign * dog, allow_borders=False) for sign in (1, -1)]
    expected = np.argwhere((peaks[0] | peaks[1]) & (np.abs(dog) >= 0.01))
    assert len(expected) > 20
    assert vision.scale_space_extrema(dog, 0.01) == list(map(tuple, expected.tolist()))


@pytest.mark.parametrize("sign", [1, -1])
def test_extrema_are_strict_interior_and_reach_the_threshold(sign):
    dog = np.zeros((3, 3, 10))
    dog[1, 1] = sign * np.array([0, 2, 0, 3, 3, 0, 1, 0, 0, 5])
    assert vision.scale_space_extrema(dog, 2.0) == [(1, 1, 1)]
