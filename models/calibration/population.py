"""What a site's own films show, without labels: how alike its strangers look, and how often it would alert."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from models.numeric import Floats, unit

FEWEST_PATIENTS = 20
# The reference covariance counts for this many of the site's patients.
REFERENCE_WEIGHT = 300
FOREIGN = 0.2
"""The shift of the mean vector from which a site counts as unlike the reference."""


@dataclass(frozen=True, eq=False)
class Population:
    """How different patients' identity vectors lie. At a hospital unlike the training one, their mean is shifted."""

    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        mean = vectors.mean(axis=0)
        return cls(mean, np.cov(unit(vectors - mean).T))

    def adapted(self, vectors: Floats) -> "Population":
        """This population, moved towards a site's `vectors` (one for each patient) as far as their number warrants."""
        count = len(vectors)
        if count < FEWEST_PATIENTS:
            return self
        site = Population.of(vectors)
        shift = site.mean - self.mean
        # James-Stein: by chance alone, the mean of n unit vectors lies 1/sqrt(n) from the true one.
        trust = max(1 - 1 / (count * float(shift @ shift) + 1e-9), 0)
        weight = count / (count + REFERENCE_WEIGHT)
        return Population(self.mean + trust * shift, weight * site.covariance + (1 - weight) * self.covariance)

    def foreignness(self, reference: "Population") -> float:
        """From 0 for a site like the reference one, to 1 for one that is plainly another hospital."""
        return min(float(np.linalg.norm(self.mean - reference.mean)) / FOREIGN, 1) ** 2

    def centre(self, vectors: Floats) -> Floats:
        return unit(vectors - self.mean)

    def crowding(self, centred: Floats) -> float:
        """How widely strangers' similarities to a vector scatter, as a multiple of what is usual at the site."""
        return float(np.sqrt(centred @ self.covariance @ centred / self._usual_variance))

    @cached_property
    def _usual_variance(self) -> float:
        return float((self.covariance**2).sum())


def raised_threshold(scores: Floats, impostor_scores: Floats, threshold: float, budget: float) -> float:
    """The lowest threshold from `threshold` up at which the site's false alerts are not clearly over `budget`.

    `impostor_scores` are what the same films would have scored in a stranger's record. They show how true misfiles
    score here, so that those can be estimated and left out. Otherwise many misfiles would raise the threshold.
    """
    if not len(scores):
        return threshold
    deep = max(float(np.median(impostor_scores)), threshold)
    deep_count, deep_share = int((scores > deep).sum()), max(float((impostor_scores > deep).mean()), 0.05)
    for candidate in np.arange(threshold, deep, 0.1):
        shallow = int(((scores > candidate) & (scores <= deep)).sum())
        ratio = float(((impostor_scores > candidate) & (impostor_scores <= deep)).mean()) / deep_share
        doubt = 2 * np.sqrt(shallow + ratio**2 * deep_count)
        if shallow - ratio * deep_count - doubt <= budget * len(scores):
            return float(candidate)
    return deep


def lead(best: float, background: float | None, usual: float) -> float:
    """How much more alike the nearest other patient is than the next few, whatever the size of the store."""
    return best - max(background or usual, usual)


def nearest_owners(owners: Sequence[str], similarities: Floats) -> tuple[list[int], float | None]:
    """The index of each owner's most similar film, best first, and the similarity of the runners-up."""
    best: dict[str, int] = {}
    for index in np.argsort(-similarities).tolist():
        best.setdefault(owners[index], index)
        if len(best) == 9:
            break
    order = list(best.values())
    return order, float(similarities[order[4:]].mean()) if len(order) > 4 else None
