"""From a full-size image to the small copy that the networks see and the store keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from models.faults.marks import Kind, Mark
from models.faults.patterns import find_patterns

Pixels = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]

LONG_SIDE = 512
FLAT = 0.02  # share of the grey range within which a line of pixels shows nothing
MARKED = 0.08  # share of a border line that side markers and labels may cover
NARROW = 0.1  # the networks trained with borders of this width, so these stay


class Box(NamedTuple):
    """A rectangle, as fractions of an image."""

    left: float
    top: float
    right: float
    bottom: float

    def within(self, outer: "Box") -> "Box":
        """This box in the whole image, given that it was measured inside `outer`."""
        width, height = outer.right - outer.left, outer.bottom - outer.top
        return Box(
            outer.left + self.left * width,
            outer.top + self.top * height,
            outer.left + self.right * width,
            outer.top + self.bottom * height,
        )

    def inside(self, outer: "Box") -> "Box":
        """The inverse of `within`."""
        corner, size = outer[:2] * 2, (outer.right - outer.left, outer.bottom - outer.top) * 2
        return Box(*((edge - start) / side for edge, start, side in zip(self, corner, size, strict=True)))

    def in_pixels(self, columns: int, rows: int) -> tuple[int, int, int, int]:
        return (
            round(self.left * columns),
            round(self.top * rows),
            round(self.right * columns),
            round(self.bottom * rows),
        )


WHOLE = Box(0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Pose:
    """How a picture lies: mirrored left to right, then turned anticlockwise by quarters, its greys inverted."""

    mirrored: bool = False
    turns: int = 0
    inverted: bool = False

    @classmethod
    def numbered(cls, index: int, inverted: bool = False) -> Self:
        """The pose that the identity network calls `index`."""
        return cls(index >= 4, index % 4, inverted)

    def apply(self, pixels: Pixels) -> Pixels:
        posed = np.rot90(pixels[:, ::-1] if self.mirrored else pixels, self.turns)
        return np.ascontiguousarray(~posed if self.inverted else posed)

    def undo(self, pixels: Pixels) -> Pixels:
        upright = np.rot90(~pixels if self.inverted else pixels, -self.turns)
        return np.ascontiguousarray(upright[:, ::-1] if self.mirrored else upright)

    def place(self, box: Box) -> Box:
        """Where a box on the upright picture lies on the posed one."""
        if self.mirrored:
            box = Box(1 - box.right, box.top, 1 - box.left, box.bottom)
        for _ in range(self.turns):
            box = Box(box.top, 1 - box.right, box.bottom, 1 - box.left)
        return box

    def unplace(self, box: Box) -> Box:
        return Pose(self.mirrored).place(Pose(turns=-self.turns % 4).place(box))


UPRIGHT = Pose()
MIRROR = Pose(mirrored=True)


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
