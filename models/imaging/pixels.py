"""Resizing and encoding of greyscale pixels."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.numeric import Floats

Pixels = NDArray[np.uint8]


def shrink(image: NDArray[Any], long_side: int) -> NDArray[Any]:
    scale = long_side / max(image.shape)
    if scale >= 1:
        return image
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), image.dtype)


def squash(pixels: Pixels, side: int) -> Pixels:
    how = cv2.INTER_AREA if max(pixels.shape) > side else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, (side, side), interpolation=how), np.uint8)


def as_batch(pictures: Sequence[Pixels], side: int) -> Floats:
    """As a network takes them."""
    return np.stack([squash(pixels, side) for pixels in pictures])[:, None] / np.float32(255)


def to_png(pixels: Pixels) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


def from_file(encoded: bytes) -> Pixels:
    """The greys of a PNG, JPEG or WebP file."""
    return np.asarray(cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
