"""Which of a film's marks have stayed in place from patient to patient."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from models.artifacts.blots import View, is_blot
from models.artifacts.marks import FilmMarks, Kind, Mark

PATIENTS = 20
"""How many of a station's latest patients are looked at, by one film each."""
NEEDED: dict[int, int] = {Kind.COLUMN: 9, Kind.ROW: 9, Kind.STRIPES: 6, Kind.BLOT: 10}
"""On how many of them a mark must be seen."""
LOOKED_AT = 13
SETTLED = 17  # a spot seen more often than this has been looked at many times, and is a label


@dataclass(frozen=True)
class RecurringMark:
    mark: Mark
    films: tuple[int, ...]
    """Those of the other patients that show it."""


def recurring(
    film_marks: FilmMarks,
    recent: Sequence[FilmMarks],
    known: Sequence[FilmMarks],
    view_of: Callable[[int], View | None],
) -> list[RecurringMark]:
    """The faults that `film_marks` shares with other patients' `recent` ones (latest first), but for the `known`."""
    shown = film_marks.shown_by(recent)
    ways, counts = shown.sum(axis=2).argmax(axis=1), shown.sum(axis=2).max(axis=1) + 1
    often = [index for index, mark in enumerate(film_marks.marks) if counts[index] >= NEEDED[mark.kind]]
    found: list[RecurringMark] = []
    for index in sorted(often, key=lambda index: (-counts[index], -abs(film_marks.marks[index].strength))):
        mark = film_marks.marks[index]
        alone = FilmMarks(film_marks.frame, [mark], film_marks.film)
        if alone.shown_by([*known, FilmMarks(film_marks.frame, [each.mark for each in found])], alike=False).any():
            continue
        witnesses = itertools.compress(recent, shown[index, ways[index]])
        if mark.kind != Kind.BLOT or (counts[index] <= SETTLED and _is_solid(alone, recent, ways[index], view_of)):
            found.append(RecurringMark(mark, tuple(each.film for each in witnesses)))
    return found


def has_gone(places: Sequence[FilmMarks], recent: Sequence[FilmMarks]) -> bool:
    """Whether a fault is now seen so seldom that it has been mended. Far fewer films keep a fault than raise one."""
    counts = (zip(place.marks, place.shown_by(recent).sum(axis=2).max(axis=1), strict=True) for place in places)
    return all(count < NEEDED[mark.kind] // 2 for mark, count in itertools.chain(*counts))


def _is_solid(spot: FilmMarks, latest: Sequence[FilmMarks], way: int, view_of: Callable[[int], View | None]) -> bool:
    """On the latest films whether they show the spot or not, since films chosen for a spot have one in common."""
    (mark,), films = spot.marks, [spot, *latest[: LOOKED_AT - 1]]
    factors, shifts = spot.frame.ways_to([each.frame for each in films])
    points = (factors[:, way].T * (mark.x, mark.y) + shifts[:, way].T).tolist()
    places = [(view, x, y) for each, (x, y) in zip(films, points, strict=True) if (view := view_of(each.film))]
    return len(places) >= NEEDED[Kind.BLOT] and is_blot(mark, places)
