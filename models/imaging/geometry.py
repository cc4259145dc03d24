"""Where a box lies on an image, and which way round the image is."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from models.imaging.pixels import Pixels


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
