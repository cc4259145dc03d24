"""A labelled set's pictures into films, by the way that a received file takes."""

import itertools
from collections.abc import Callable, Iterable
from datetime import date, timedelta

from models.datasets.labelled import Labelled
from models.imaging.pixels import Pixels
from models.inference.analyser import Analyser
from node.checks.header import ADULT
from node.dicom.files.reader import Refusal, read_contents
from node.dicom.files.synthetic import radiograph
from node.dicom.files.values import encode
from node.domain.film import Film

FIRST_DAY = date(2015, 1, 1)
Progress = Callable[[list[Labelled], str], Iterable[Labelled]]
_ids = itertools.count(1)


def as_film(analyser: Analyser, row: Labelled, pixels: Pixels) -> Film | None:
    """None if it is skipped. A film without a day is dated a week after the one before it."""
    patient, day = row.patient or row.film, row.day or FIRST_DAY + timedelta(weeks=row.order)
    age = None if row.age is None else f"{min(int(row.age), 999):03}Y"
    dataset = radiograph(pixels, patient, day, PatientSex=row.sex, PatientAge=age, ViewPosition=row.view)
    contents = read_contents(encode(dataset))
    if contents.header is None or isinstance(contents.image, Refusal):
        return None
    (analysis,) = analyser.analyse([contents.image])
    return None if isinstance(analysis, str) else Film(next(_ids), contents.header, analysis)


def refiled(film: Film, slot: Film) -> Film:
    """The picture of `film` under the patient and study of `slot`, as a wrong worklist entry would leave it."""
    own = film.header.model_dump(include={"view", "rows", "columns"})
    return Film(next(_ids), slot.header.model_copy(update=own), film.analysis)


def histories_of(films: Iterable[Film]) -> list[list[Film]]:
    """Each patient's films, keeping their order."""
    found: dict[str, list[Film]] = {}
    for film in films:
        found.setdefault(film.header.patient_id, []).append(film)
    return list(found.values())


def is_adult(film: Film) -> bool:
    return (film.header.age or ADULT) >= ADULT


def look_alike_on_paper(one: Film, other: Film) -> bool:
    """The same sex, and within three years of age where ages are known."""
    ages = one.header.age, other.header.age
    return one.header.sex == other.header.sex and (ages[0] is None or ages[1] is None or abs(ages[0] - ages[1]) <= 3)
