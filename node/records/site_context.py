"""What the store knows beyond a film's record: the nearest other films, and how the site's patients and scores vary."""

import zlib

import numpy as np

from models.calibration.parameters import Calibration
from models.calibration.population import nearest_owners, raised_threshold
from node.checks.context import Context
from node.domain.film import Film
from node.domain.result import Identity
from node.records.films import Films, owner_of
from storage.images import Image
from storage.vectors import Hit

SEARCHED = 96
LOOKALIKES = 6
POPULATION_PATIENTS = 2000
SCORES_WATCHED = 20_000


class SiteContext:
    def __init__(self, films: Films, calibration: Calibration, budget: float) -> None:
        self._films, self.calibration, self._budget = films, calibration, budget
        self.index = films.identity_index()
        self._population, self._patients = calibration.population, 0
        self._sample: list[Hit] = []
        self._threshold, self._checks, self._next_look = 0.0, 0, 0

    def without_films(self) -> Context:
        """The site's population and threshold alone."""
        self._adapt()
        return Context(self.calibration, self._population, self._threshold)

    def context(self, film: Film, arrival_order: int, priors_missing: bool = False) -> Context:
        self._adapt()
        hits = [hit for hit in self.index.nearest(film.analysis.vectors, SEARCHED) if hit.image != film.id]
        owner = owner_of(film.id, film.header.patient_key)
        nearest_other, background = self._nearest_other(film, [hit for hit in hits if hit.owner != owner])
        impostors = [hit for hit in self._sample if hit.owner != owner]
        draw = zlib.crc32(film.analysis.identity.vector.tobytes())
        return Context(
            calibration=self.calibration,
            population=self._population,
            threshold=self._threshold,
            lookalikes=self._lookalikes(film, arrival_order, hits),
            nearest_other=nearest_other,
            background=background,
            impostor=impostors[draw % len(impostors)].vector if impostors else None,
            priors_missing=priors_missing,
        )

    def save_score(self, film: Film, identity: Identity | None) -> None:
        """The site's threshold and its stations' drift are learned from these."""
        scores = self._films.store.scores
        if identity is None or identity.score is None or identity.similarity is None:
            scores.delete(film.id)
        else:
            scores.save(film.id, film.header.station, identity.score, identity.impostor_score, identity.similarity)

    def threshold(self) -> float:
        """The shipped one, raised if the site's own scores show that it would overspend the budget."""
        scores, impostor_scores = np.array(self._films.store.scores.latest(SCORES_WATCHED)).reshape(-1, 2).T
        # The tail was fitted at one hospital. At a different one it is a guess, so only half the budget is spent.
        aim = self._budget / (1 + self._population.foreignness(self.calibration.population))
        shipped = self.calibration.thresholds.identity.threshold(aim)
        return raised_threshold(scores, impostor_scores, shipped, self._budget)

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
        images = filter(None, map(self._image, near))
        earlier = [image for image in images if image.arrival_order and image.arrival_order < arrival_order]
        # Among many copies the first one is the original.
        chosen = sorted(earlier[:LOOKALIKES], key=lambda image: image.arrival_order or 0)
        return tuple(filter(None, (self._films.load(image.id) for image in chosen)))

    def _nearest_other(self, film: Film, hits: list[Hit]) -> tuple[Film | None, float | None]:
        centre = self._population.centre
        while hits:
            similarities = centre(np.array([hit.vector for hit in hits])) @ centre(film.analysis.identity.vector)
            order, background = nearest_owners([hit.owner for hit in hits], similarities)
            image = self._image(hits[order[0]])
            # A misfiled film, or one without an ID, says nothing of whose this one is.
            if image and image.patient and self._films.entry(image).trusted:
                return self._films.load(image.id), background
            hits.pop(order[0])
        return None, None

    def _image(self, hit: Hit) -> Image | None:
        return self._films.store.images.get(hit.image)
