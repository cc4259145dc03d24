"""Which patients are learned from, which are fitted on, and which are kept for judging."""

import hashlib
from collections.abc import Iterable, Sequence

from models.datasets.labelled import DEV, TEST, TRAIN, Labelled, by_patient
from models.errors import ModelError

HELD_OUT = 0.1
"""The share of patients in `dev`, and again in `test`."""


def lot(patient: str) -> float:
    """From 0 to 1, and the same in every source and on every day, so that no patient ever changes sides."""
    return int.from_bytes(hashlib.sha256(patient.encode()).digest()[:6]) / 2**48


def split_of(patient: str) -> str:
    drawn = lot(patient)
    return TEST if drawn < HELD_OUT else DEV if drawn < 2 * HELD_OUT else TRAIN


def with_splits(films: Sequence[Labelled]) -> list[Labelled]:
    """A film without a split goes where its patient's others are, or else by lot."""
    given: dict[str, str] = {}
    for film in films:
        if film.split and given.setdefault(film.owner, film.split) != film.split:
            raise ModelError(
                f"the patient of {film.film!r} is in the splits {given[film.owner]!r} and {film.split!r}.\n"
                "Put each patient in one, or leave the splits out."
            )
    splits = (film.split or given.get(film.owner) or split_of(film.owner) for film in films)
    return [film.model_copy(update={"split": split}) for film, split in zip(films, splits, strict=True)]


def held_out(films: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """The films to fit a calibration on, and those to judge by. Where only one split is held out, it is halved."""
    unseen = [film for film in films if film.split != TRAIN]
    fitting = {film.owner for film in unseen if film.split == DEV}
    if len(fitting) in (0, len({film.owner for film in unseen})):
        fitting = {film.owner for film in unseen if lot(f"half {film.owner}") < 0.5}
    return [film for film in unseen if film.owner in fitting], [film for film in unseen if film.owner not in fitting]


def some_patients(films: Iterable[Labelled], most: int, each: int = 8) -> list[Labelled]:
    """About `most` films: up to `each` of a patient, and those who came back first."""
    chosen: list[Labelled] = []
    for history in sorted(by_patient(films), key=lambda history: (len(history) < 2, lot(f"turn {history[0].owner}"))):
        if len(chosen) >= most:
            break
        chosen += history[:each]
    return chosen
