"""Stored images as the node's values."""

import json
from collections.abc import Callable
from typing import Any

from models.inference.analysis import Analysis
from node.checks.record import Entry, in_order
from node.domain.checked import CheckedFilm
from node.domain.film import Film, Header
from node.domain.result import Reference, Result
from node.records.lines import image_line
from node.records.reports import with_agreement
from storage.images import Image, Status
from storage.store import Store

IssuerOf = Callable[[str, str], str]


def as_written(issuer: str, source: str) -> str:
    return issuer


def result_of(image: Image) -> Result | None:
    return Result.model_validate_json(image.result) if image.result else None


class Films:
    """Gives only `model`'s analyses, since vectors of different versions are never compared.

    A film that another model analysed is passed through `renew`, or is not held at all if there is none.
    """

    def __init__(self, store: Store, model: str, issuer_of: IssuerOf = as_written) -> None:
        self.store, self.model, self.issuer_of = store, model, issuer_of
        self.renew: Callable[[int, bytes], Analysis] | None = None

    def header(self, image: Image) -> Header:
        if image.header is None:
            return Header(sop_instance_uid=image.uid, study_instance_uid=image.study)
        header = Header.model_validate_json(image.header)
        return header.model_copy(update={"issuer": self.issuer_of(header.issuer, image.source)})

    def header_of(self, film: int | Reference | None) -> Header | None:
        image = film and self.store.images.get(film.film if isinstance(film, Reference) else film)
        return self.header(image) if image else None

    def holds(self, image: Image) -> bool:
        return image.status == Status.ANALYSED and (image.model == self.model or self.renew is not None)

    def film(self, image: Image | int) -> Film | None:
        found = self.store.images.get(image) if isinstance(image, int) else image
        if not found or not self.holds(found) or not (stored := self.store.images.analysis_and_model(found.id)):
            return None
        content, model = stored
        if model == self.model:
            return Film(found.id, self.header(found), Analysis.from_bytes(content))
        return Film(found.id, self.header(found), self.renew(found.id, content)) if self.renew else None

    def entry(self, image: Image) -> Entry:
        return Entry(
            image.id, self.header(image), image.rank or 0, result_of(image), tuple(json.loads(image.appeal or "[]"))
        )

    def record(self, image: Image) -> list[Entry]:
        """The checked and fetched films with the same patient ID, in order. Without an ID, those of the study."""
        images = self.store.images
        if image.patient is None:
            same = [each for each in images.films_of_study(image.study) if each.patient is None]
        else:
            same = images.of_patient(image.patient)
        return in_order(self.entry(each) for each in same if self.holds(each) and each.rank)

    def checked(self, image: Image) -> CheckedFilm | None:
        if not (result := result_of(image)):
            return None
        return CheckedFilm(
            self.header(image), result, [prior for each in result.compared if (prior := self.header_of(each))]
        )

    def line(self, image: Image, file: str | None = None) -> dict[str, Any]:
        result = result_of(image)
        others = (self.header_of(result.likely_owner), self.header_of(result.copy_of)) if result else (None, None)
        header = self.header(image) if image.uid else None
        line = image_line(header, file, image.status, image.reason, result, *others)
        return with_agreement(line, self.store, image.id)
