"""Whether two pictures are one exposure.

No two exposures of a chest agree in detail: ribs, vessels and cables all move against each other. So the pictures are
laid over each other by their keypoints, and what is left of their fine detail is compared, tile by tile.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.imaging.pixels import Pixels
from models.numeric import Floats

SIDE = 320
TILE = 32
FEWEST_KEYPOINTS = 8
FEWEST_TILES = 15


def detail_agreement(one: Pixels, other: Pixels) -> float:
    """From 0, when no fit lays one on the other, to 1 for the same pixels."""
    # The sharper picture is brought down to the other, whose lost detail cannot be compared.
    finest = min(max(one.shape), max(other.shape), SIDE)
    one, other = (_sized(_sized(pixels, finest), SIDE) for pixels in (one, other))
    fit = _fit(one, other)
    if fit is None:
        return 0.0
    try:
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
        fit = cv2.findTransformECC(_detail(one, 2.5), _detail(other, 2.5), fit, cv2.MOTION_AFFINE, stop)[1]
    except cv2.error:  # it did not converge
        return 0.0

    def laid_over(image: NDArray[Any]) -> NDArray[Any]:
        return cv2.warpAffine(image, fit, one.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    usable = _tiles(_exposed(one) * laid_over(_exposed(other))).mean(axis=1) > 0.9
    a, b = _tiles(_detail(one, 1.6))[usable], _tiles(laid_over(_detail(other, 1.6)))[usable]
    if len(a) < FEWEST_TILES:
        return 0.0
    strength = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1)) + 1e-9
    # Flat tiles hold only the noise of compression. Of the rest the worst decide: a follow-up may agree in most.
    return float(np.quantile(((a * b).sum(axis=1) / strength)[strength >= np.quantile(strength, 0.4)], 0.1))


def _sized(pixels: Pixels, long_side: int) -> Pixels:
    scale = long_side / max(pixels.shape)
    size = max(round(pixels.shape[1] * scale), TILE), max(round(pixels.shape[0] * scale), TILE)
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def _fit(one: Pixels, other: Pixels) -> NDArray[Any] | None:
    """The affine map from `one` to `other` that most of their SIFT keypoints agree on."""
    sift, equalise = cv2.SIFT.create(400, contrastThreshold=0.02), cv2.createCLAHE(3.0, (6, 6))
    (points, described), (other_points, other_described) = (
        sift.detectAndCompute(equalise.apply(pixels), None) for pixels in (one, other)
    )
    if min(len(points), len(other_points)) < FEWEST_KEYPOINTS:
        return None
    pairs = cv2.BFMatcher().knnMatch(described, other_described, k=2)
    matches = [best for best, second in pairs if best.distance < 0.8 * second.distance]
    if len(matches) < FEWEST_KEYPOINTS:
        return None
    these = np.array([points[match.queryIdx].pt for match in matches], np.float32)
    those = np.array([other_points[match.trainIdx].pt for match in matches], np.float32)
    fit, agreeing = cv2.estimateAffine2D(these, those, ransacReprojThreshold=2.0)
    return None if fit is None or agreeing.sum() < FEWEST_KEYPOINTS else fit.astype(np.float32)


def _detail(pixels: Pixels, coarsest: float) -> Floats:
    image = pixels.astype(np.float32)
    band = cv2.GaussianBlur(image, (0, 0), 1.0) - cv2.GaussianBlur(image, (0, 0), coarsest)
    # Evened out, so that a marker or a strong edge counts for no more than the lung markings.
    return np.asarray(band / np.sqrt(cv2.GaussianBlur(band * band, (0, 0), 5) + 0.007 * coarsest**4), np.float32)


def _exposed(pixels: Pixels) -> Floats:
    """1 where a window has clipped nothing away."""
    return ((pixels > 2) & (pixels < 253)).astype(np.float32)


def _tiles(image: NDArray[Any]) -> NDArray[Any]:
    rows, columns = (side // TILE for side in image.shape)
    grid = image[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE)
    return grid.swapaxes(1, 2).reshape(-1, TILE * TILE)
