"""A mark is something on one image that a fault could have left. Most are anatomy, and never come again."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Greys = NDArray[np.floating[Any]]
WAYS = 3


class Kind(IntEnum):
    COLUMN = 0
    ROW = 1
    STRIPES = 2
    BLOT = 3


class Mark(NamedTuple):
    """In pixels of the image as it is stored. A line has only `x` or `y`; for stripes they are cycles to a pixel."""

    kind: int
    x: float
    y: float
    reach: float
    """How far off, in the same unit, another mark may be and still be in the same place."""
    strength: float
    """Negative if it is dark."""
    scale: int = 0
    """For a blot, the long side to which the image was shrunk to show it."""


class Frame(NamedTuple):
    """A stored image's size."""

    columns: int
    rows: int

    def ways_to(self, others: Sequence["Frame"]) -> tuple[Greys, Greys]:
        """The factors and shifts that may take a place here to the same on `others`: by axis, way and frame.

        Images of one detector may be scaled, cut from the top left corner, or cut about the centre.
        """
        mine, theirs = np.array(self, np.float32)[:, None], np.array(others, np.float32).T
        one, zero = np.ones_like(theirs), np.zeros_like(theirs)
        return np.stack([theirs / mine, one, one], axis=1), np.stack([zero, zero, (theirs - mine) / 2], axis=1)


class FilmMarks:
    """The marks on one film, a row each in `table`."""

    def __init__(self, frame: Frame, marks: ArrayLike, film: int = 0) -> None:
        self.frame, self.film = frame, film
        self.table = np.asarray(marks, np.float32).reshape(-1, len(Mark._fields))

    @cached_property
    def marks(self) -> list[Mark]:
        return [Mark(int(row[0]), row[1], row[2], row[3], row[4], int(row[5])) for row in self.table.tolist()]

    def boxes(self) -> list[tuple[int, int, int, int]]:
        """Left, top, right and bottom round each mark. Stripes are everywhere, and have none."""
        size, band, boxes = np.array(self.frame), 0.015 * max(self.frame), []
        halves: dict[int, tuple[float, float]] = {Kind.COLUMN: (band, np.inf), Kind.ROW: (np.inf, band)}
        for mark in self.marks:
            if mark.kind != Kind.STRIPES:
                centre, half = np.array([mark.x, mark.y]), halves.get(mark.kind, 4 * mark.reach)
                boxes.append(tuple(np.clip([centre - half, centre + half], 0, size).astype(int).ravel().tolist()))
        return boxes

    def shown_by(self, others: Sequence["FilmMarks"], alike: bool = True) -> NDArray[np.bool_]:
        """Whether the others have these marks too: by mark, way of laying films over each other, and other film.

        Without `alike`, a mark of another sign or scale will do.
        """
        shown = np.zeros((len(self.table), WAYS, len(others)), bool)
        if not others:
            return shown
        table = np.concatenate([other.table for other in others])
        owners = np.repeat(np.arange(len(others)), [len(other.table) for other in others])
        mine, theirs = np.nonzero(_sorts(self.table, alike)[:, None] == _sorts(table, alike))
        kinds, films = self.table[mine, 0], owners[theirs]
        factors, shifts = self.frame.ways_to([other.frame for other in others])
        apart = np.zeros((WAYS, len(mine)), np.float32)
        # A row is in the same place at any x, and a column at any y.
        for axis, along in enumerate((Kind.ROW, Kind.COLUMN)):
            place, factor = self.table[mine, 1 + axis], factors[axis].take(films, axis=1)
            moved = np.where(kinds == Kind.STRIPES, place / factor, place * factor + shifts[axis].take(films, axis=1))
            apart += (moved - table[theirs, 1 + axis]) ** 2 * (kinds != along)
        ways, pairs = np.nonzero(apart <= table[theirs, 3] ** 2)
        shown[mine[pairs], ways, films[pairs]] = True
        return shown


def _sorts(table: Greys, alike: bool) -> Greys:
    kind, _, _, _, strength, scale = table.T
    return np.asarray(np.copysign(1 + kind + len(Kind) * scale, strength) if alike else kind)
