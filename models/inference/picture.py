"""From a full-size image to the small copy that the networks see and the store keeps."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from models.artifacts.marks import Kind, Mark
from models.artifacts.patterns import find_patterns
from models.imaging.geometry import WHOLE, Box
from models.imaging.pixels import Pixels, shrink
from models.numeric import Floats

LONG_SIDE = 512
FLAT = 0.02  # share of the grey range within which a line of pixels shows nothing
MARKED = 0.08  # share of a border line that side markers and labels may cover
NARROW = 0.1  # the networks trained with borders of this width, so these stay


@dataclass(frozen=True, eq=False)
class Picture:
    """An image at no more than 512 px, bone bright, and the part of the original that it shows."""

    pixels: Pixels
    crop: Box = WHOLE
    marks: tuple[Mark, ...] = ()
    """Lines and stripes on the original, which may be too fine to show in `pixels`."""

    @classmethod
    def of(cls, image: NDArray[Any], stored_rows: int | None = None) -> Self:
        """Trim the wide borders of a greyscale image of any depth, shrink it and spread its greys over 8 bits.

        `stored_rows` is the original's height, if `image` is already smaller.
        """
        full = image.astype(np.float32, copy=False)
        image = shrink(full, 2 * LONG_SIDE)
        rows, columns = image.shape
        crop = _content(small := shrink(image, 256))
        left, top, right, bottom = crop.in_pixels(columns, rows)
        factor = round((stored_rows or len(full)) / len(full))
        marks = tuple(_enlarged(mark, factor) for mark in find_patterns(full, small))
        return cls(_spread(shrink(image[top:bottom, left:right], LONG_SIDE)), crop, marks)


def _enlarged(mark: Mark, factor: int) -> Mark:
    by = 1 / factor if mark.kind == Kind.STRIPES else factor
    return mark._replace(x=mark.x * by, y=mark.y * by, reach=mark.reach * by)


def _spread(image: Floats) -> Pixels:
    low, high = float(image.min()), float(image.max())
    return np.rint((image - low) * (255 / (high - low) if high > low else 0)).astype(np.uint8)


def _content(image: Floats) -> Box:
    tolerance = FLAT * float(np.ptp(image))
    rows, columns = image.shape
    top, bottom, left, right = 0, rows, 0, columns
    # Twice, since the border of one axis makes the lines of the other look flatter than they are.
    for _ in range(2):
        left, right = _busy_span(image[top:bottom].T, tolerance)
        top, bottom = _busy_span(image[:, left:right], tolerance)
    return Box(left / columns, top / rows, right / columns, bottom / rows)


def _busy_span(lines: Floats, tolerance: float) -> tuple[int, int]:
    """The lines between the borders, or all of them if the borders are narrow or there is next to nothing else."""
    count = len(lines)
    busy = (np.abs(lines - np.median(lines, axis=1, keepdims=True)) > tolerance).mean(axis=1) > MARKED
    # A label in the border is a few busy lines; anatomy is a long run of them.
    run = max(count // 10, 1)
    starts = np.flatnonzero(np.convolve(busy, np.ones(run), "valid") == run)
    first, last = (int(starts[0]), int(starts[-1]) + run) if len(starts) else (0, count)
    return (first, last) if 0.2 <= (last - first) / count <= 1 - NARROW else (0, count)
