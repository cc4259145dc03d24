"""What the store knows beyond a film's own record: the nearest other films, and the ways of the site."""

import zlib

import numpy as np

from models.calibration.parameters import Calibration
from models.calibration.population import nearest_owners, raised_threshold
from models.inference.analysis import Analysis
from node.checks.context import Context
from node.domain.film import Film
from node.records.films import Films
from storage.images import Image
from storage.vectors import Hit, VectorIndex

SEARCHED = 96
LOOKALIKES = 6
POPULATION_PATIENTS = 2000
SCORES_WATCHED = 20_000


def owner_of(image_id: int, record: str | None) -> str:
    """A film without a patient ID is its own owner."""
    return f"patient {record}" if record else f"film {image_id}"


def retrieval_index(films: Films) -> VectorIndex:
    return VectorIndex(films.store.db, films.model, "likenesses")


class SiteContext:
    def __init__(self, films: Films, calibration: Calibration, budget: float) -> None:
        self._films, self.calibration, self._budget = films, calibration, budget
        self.index = VectorIndex(films.store.db, films.model)
        self._population, self._patients = calibration.population, 0
        self._sample: list[Hit] = []
        self._threshold, self._checks, self._next_look = 0.0, 0, 0

    def save(self, image_id: int, record: str | None, analysis: Analysis) -> None:
        """Let searches find a film. Its analysis must be in the store already."""
        owner = owner_of(image_id, record)
        self.index.save(image_id, owner, analysis.identity.vector)
        retrieval_index(self._films).save(image_id, owner, analysis.retrieval_vector)

    def site(self) -> Context:
        """With no other film in it."""
        self._adapt()
        return Context(self.calibration, self._population, self._threshold)

    def context(self, film: Film, arrival_order: int, priors_missing: bool = False) -> Context:
        self._adapt()
        hits = [hit for hit in self.index.nearest(film.analysis.vectors, SEARCHED) if hit.image != film.id]
        owner = owner_of(film.id, film.header.patient_key)
        nearest_other, background = self._nearest_other(film, [hit for hit in hits if hit.owner != owner])
        impostors = [hit for hit in self._sample if hit.owner != owner]
        lot = zlib.crc32(film.analysis.identity.vector.tobytes())
        return Context(
            calibration=self.calibration,
            population=self._population,
            threshold=self._threshold,
            lookalikes=self._lookalikes(film, arrival_order, hits),
            nearest_other=nearest_other,
            background=background,
            impostor=impostors[lot % len(impostors)].vector if impostors else None,
            priors_missing=priors_missing,
        )

    def threshold(self) -> float:
        """The shipped one, raised if the site's own scores show that it would overspend the budget."""
        scores, impostor_scores = np.array(self._films.store.scores.latest(SCORES_WATCHED)).reshape(-1, 2).T
        # The tail was fitted at one hospital. At a different one it is a guess, so only half the budget is spent.
        aim = self._budget / (1 + self._population.foreignness(self.calibration.population))
        return raised_threshold(
            scores, impostor_scores, self.calibration.thresholds.identity.threshold(aim), self._budget
        )

    def _adapt(self) -> None:
        patients = self.index.count_owners()
        if not 0 <= patients - self._patients <= min(self._patients * 0.05, 200):
            self._patients, self._sample = patients, self.index.one_for_each_owner(POPULATION_PATIENTS)
            self._population = self.calibration.population.adapted(np.array([hit.vector for hit in self._sample]))
            self._next_look = 0
        if self._checks >= self._next_look:
            self._threshold, self._next_look = self.threshold(), self._checks + min(20 + self._checks // 20, 500)
        self._checks += 1

    def _lookalikes(self, film: Film, arrival_order: int, hits: list[Hit]) -> tuple[Film, ...]:
        """Only films filed earlier, so that of two copies the later is the one that alerts."""
        least = self.calibration.thresholds.copies.similarity
        near = [hit for hit in hits if (film.analysis.vectors @ hit.vector).max() >= least]
        earlier = [image for hit in near if (image := self._image(hit)) and image.rank and image.rank < arrival_order]
        # Among many copies the first one is the original.
        chosen = sorted(earlier[:LOOKALIKES], key=lambda image: image.rank or 0)
        return tuple(filter(None, map(self._films.film, chosen)))

    def _nearest_other(self, film: Film, hits: list[Hit]) -> tuple[Film | None, float | None]:
        centre = self._population.centre
        while hits:
            similarities = centre(np.array([hit.vector for hit in hits])) @ centre(film.analysis.identity.vector)
            order, background = nearest_owners([hit.owner for hit in hits], similarities)
            image = self._image(hits[order[0]])
            # A misfiled film, or one without an ID, says nothing of whose this one is.
            if image and image.patient and self._films.entry(image).trusted:
                return self._films.film(image), background
            hits.pop(order[0])
        return None, None

    def _image(self, hit: Hit) -> Image | None:
        return self._films.store.images.get(hit.image)
