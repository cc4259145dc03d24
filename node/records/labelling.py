"""A CSV file of answers into labels on the store's films."""

import itertools
import json
from pathlib import Path

from pydantic import BaseModel, FiniteFloat

from models.datasets.tables import read_rows
from node.domain.film import Film
from node.records.films import Films
from node.support.errors import NodeError
from storage.questions import Label

MOST_ROWS = 1000


class Row(BaseModel, frozen=True):
    """`study` is a Study Instance UID, an accession number, or a film's SOP Instance UID."""

    study: str
    answer: bool
    left: FiniteFloat | None = None
    top: FiniteFloat | None = None
    right: FiniteFloat | None = None
    bottom: FiniteFloat | None = None

    @property
    def corners(self) -> list[float]:
        return [each for each in (self.left, self.top, self.right, self.bottom) if each is not None]


def read_labels(films: Films, path: Path) -> tuple[list[Label], list[str]]:
    """With the studies of which the store holds no film."""
    rows = list(itertools.islice(read_rows(path, Row), MOST_ROWS + 1))
    if len(rows) > MOST_ROWS:
        raise NodeError(f"{path} has more than {MOST_ROWS:,} rows.\nWith so many labels, train a network.")
    drawn = {bool(row.corners) for row in rows if row.answer}
    if len(drawn) > 1 or (True not in drawn and any(row.corners for row in rows)):
        bare = next((f" but {row.study!r} has none" for row in rows if row.answer and not row.corners), "")
        raise NodeError(f"some rows of {path} have a region{bare}.\nGive one for every yes, or for no row.")
    labels: dict[Label, str] = {}
    missing = []
    for row in rows:
        matching = _films(films, row)
        for film in matching:
            labels[Label(film.id, row.answer, _region(film, row) if row.corners else None)] = row.study
        missing += [row.study] * (not matching)
    denied = {(label.image, label.box) for label in labels if not label.answer}
    for label, study in labels.items():
        if label.answer and denied & {(label.image, None), (label.image, label.box)}:
            raise NodeError(f"{path} says both yes and no of {study!r}.\nKeep one.")
    return list(labels), missing


def _films(films: Films, row: Row) -> list[Film]:
    matching = [film for image in films.store.images.named(row.study) if (film := films.load(image.id))]
    if len({film.header.patient_id for film in matching}) > 1:
        raise NodeError(f"{row.study!r} names films of several patients.\nGive the film's SOP Instance UID.")
    if row.corners and len(matching) > 1:
        raise NodeError(
            f"{row.study!r} has {len(matching)} films, and a region lies on one.\n"
            "Give its SOP Instance UID, which `priorcheck show` prints."
        )
    return matching


def _region(film: Film, row: Row) -> str:
    """As shares of the stored image."""
    columns, rows = film.header.columns, film.header.rows
    if len(row.corners) == 4:
        left, top, right, bottom = row.corners
        box = film.header.as_fractions(row.corners)
        # A box of under two pixels was given in shares of the image.
        fits = 0 <= left <= right - 2 <= columns - 2 and 0 <= top <= bottom - 2 <= rows - 2
        if fits and film.analysis.upright_box(box):
            return json.dumps(box)
    raise NodeError(
        f"the region {', '.join(f'{each:g}' for each in row.corners)} of {row.study!r} is not a box on its picture.\n"
        f"Give left, top, right and bottom in pixels of the image, which has {columns} x {rows}."
    )
