"""Boxes: where they lie on an image that may be turned or mirrored, and how they overlap."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from models.imaging.pixels import Pixels
from models.numeric import Floats


class Box(NamedTuple):
    """A rectangle, as fractions of an image."""

    left: float
    top: float
    right: float
    bottom: float

    def within(self, outer: "Box") -> "Box":
        """This box in the whole image, given that it was measured inside `outer`."""
        width, height = outer.right - outer.left, outer.bottom - outer.top
        corner, size = outer[:2] * 2, (width, height) * 2
        return Box(*(start + edge * side for edge, start, side in zip(self, corner, size, strict=True)))

    def inside(self, outer: "Box") -> "Box":
        """The inverse of `within`."""
        corner, size = outer[:2] * 2, (outer.right - outer.left, outer.bottom - outer.top) * 2
        return Box(*((edge - start) / side for edge, start, side in zip(self, corner, size, strict=True)))

    def in_pixels(self, columns: int, rows: int) -> tuple[int, int, int, int]:
        left, top, right, bottom = self
        return round(left * columns), round(top * rows), round(right * columns), round(bottom * rows)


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


FAINTEST = 0.1


def overlap(these: Floats, those: Floats) -> Floats:
    """Intersection over union of each of `these` with each of `those`."""
    shared = _intersection(these, those)
    return np.asarray(shared / np.maximum(area(these)[:, None] + area(those) - shared, 1e-9))


def covered(these: Floats, those: Floats) -> Floats:
    """For each of `these` with each of `those`, the share of the smaller that lies in the other."""
    return np.asarray(_intersection(these, those) / np.maximum(np.minimum.outer(area(these), area(those)), 1e-9))


def area(boxes: Floats) -> Floats:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def _intersection(these: Floats, those: Floats) -> Floats:
    a, b = these[:, None], those[None]
    return np.asarray((np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1))


def merge(boxes: Floats, scores: Floats) -> list[tuple[float, Box]]:
    """Best first, each box averaged with its close neighbours by score, and suppressing whatever it overlaps."""
    overlaps, covers, merged = overlap(boxes, boxes), covered(boxes, boxes), []
    free = (scores > FAINTEST) & (overlaps.diagonal() > 0.5)
    for best in np.argsort(-scores):
        if free[best]:
            mean = np.average(boxes, axis=0, weights=scores * (overlaps[best] > 0.5))
            merged.append((float(scores[best]), Box(*mean.clip(0, 1).tolist())))
            # Sharing most of the smaller box counts too, or one large box would be drawn round many small ones.
            free &= (overlaps[best] <= 0.2) & (covers[best] <= 0.7)
    return merged
