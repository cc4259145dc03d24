"""Stored images as the node's values. Nothing here runs a network, and only the `save` methods write."""

import json
from collections.abc import Callable

from models.inference.analysis import Analysis
from models.inference.manifest import Versions
from node.checks.record import Entry, in_order
from node.domain.film import Film, Header
from node.domain.result import CheckedFilm, Reference, Result
from storage.images import Image
from storage.store import Store
from storage.vectors import VectorIndex


def result_of(image: Image | None) -> Result | None:
    return Result.model_validate_json(image.result) if image and image.result else None


def owner_of(image_id: int, patient_key: str | None) -> str:
    """Whose a vector is. A film without a patient ID is its own owner."""
    return f"patient {patient_key}" if patient_key else f"film {image_id}"


class Films:
    """`versions` are those of the networks in use. `issuer_of` gives one name for an issuer as a sender wrote it."""

    def __init__(
        self, store: Store, versions: Versions, issuer_of: Callable[[str, str], str] = lambda issuer, source: issuer
    ) -> None:
        self.store, self.versions, self.issuer_of = store, versions, issuer_of

    def header(self, image: Image) -> Header:
        if image.header is None:
            return Header(sop_instance_uid=image.uid, study_instance_uid=image.study)
        header = Header.model_validate_json(image.header)
        return header.model_copy(update={"issuer": self.issuer_of(header.issuer, image.source)})

    def header_of(self, film: int | Reference | None) -> Header | None:
        image = film and self.store.images.get(film.film if isinstance(film, Reference) else film)
        return self.header(image) if image else None

    def load(self, image_id: int) -> Film | None:
        """With its analysis as it is stored, which may be by earlier networks. None unless it is a film."""
        header, stored = self.header_of(image_id), self.store.images.analysis(image_id)
        return Film(image_id, header, Analysis.from_bytes(*stored)) if header and stored else None

    def current(self, image_id: int) -> Film | None:
        """None too where other networks than those in use analysed it."""
        film = self.load(image_id)
        return film if film and film.analysis.versions == self.versions else None

    def entry(self, image: Image) -> Entry:
        appeal = tuple(json.loads(image.appeal or "[]"))
        return Entry(image.id, self.header(image), image.arrival_order or 0, result_of(image), appeal)

    def filed_with(self, image: Image) -> list[Image]:
        """The checked and fetched films with the same patient ID. Without an ID, those of the study."""
        images = self.store.images
        near = images.films_of_study(image.study) if image.patient is None else images.of_patient(image.patient)
        return [each for each in near if each.patient == image.patient and each.is_film and each.arrival_order]

    def record(self, image: Image) -> list[Entry]:
        return in_order(map(self.entry, self.filed_with(image)))

    def checked(self, image: Image) -> CheckedFilm | None:
        if not (result := result_of(image)):
            return None
        priors = [prior for each in result.compared if (prior := self.header_of(each))]
        return CheckedFilm(image.id, self.header(image), result, priors)

    def identity_index(self) -> VectorIndex:
        """A new one, which reads the vectors at its first search. So is the next."""
        return self.store.vector_index("identity_vectors", self.versions.identity)

    def retrieval_index(self) -> VectorIndex:
        return self.store.vector_index("retrieval_vectors", self.versions.retrieval)

    def save_owner(self, image_id: int, header: Header) -> None:
        for index in (self.identity_index(), self.retrieval_index()):
            index.change_owner(image_id, owner_of(image_id, header.patient_key))

    def save_analysis(
        self, image_id: int, patient: str | None, analysis: Analysis, was: Versions | None = None
    ) -> None:
        """`was` names the networks of an analysis that this one updates. Their vectors stay where they still hold."""
        now, owner = analysis.versions, owner_of(image_id, patient)
        self.store.images.save_analysis(image_id, str(now), analysis.to_bytes())
        if was is None or was.identity != now.identity:
            self.store.vector_index("identity_vectors", now.identity).save(image_id, owner, analysis.identity.vector)
        if was is None or was.retrieval != now.retrieval:
            self.store.vector_index("retrieval_vectors", now.retrieval).save(image_id, owner, analysis.retrieval_vector)
