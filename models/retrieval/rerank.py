"""Put a query's candidates in order, by a weighted sum of their measures of similarity.

A sum keeps its order in a store far denser than the set that it was fitted on, where trees would give ties.
"""

from typing import Self

import numpy as np
from pydantic import BaseModel

from models.inference.manifest import SHIPPED, Manifest, digest
from models.numeric import Floats
from models.retrieval.features import Candidates

FILE = "ranker.json"
CANDIDATES, REGION_CANDIDATES = 50, 150
"""The search knows nothing of a region, so it must offer more."""
REGIONAL = "regional look", "regional findings"
ABSOLUTE = "patient", "time"
"""These mean the same among any candidates. The others count by how far a candidate stands out from the rest."""
FAINTEST_SPREAD = 0.01


class Reranker(BaseModel, frozen=True):
    networks: str
    """The versions whose outputs it was fitted on."""
    metric: list[list[float]]
    """The factor L of the Mahalanobis matrix L Lᵀ between semantic vectors."""
    usual: dict[str, float]
    thorough: dict[str, float]
    """The weights of the measures that are worth their time, and of all."""

    @classmethod
    def load(cls, manifest: Manifest) -> Self | None:
        """The model's own or the shipped one, but never one that was fitted for other networks."""
        content = manifest.read(FILE) if FILE in manifest.files else (SHIPPED / FILE).read_bytes()
        reranker = cls.model_validate_json(content)
        return reranker if reranker.networks == manifest.versions.retrieval else None

    def save(self, manifest: Manifest) -> None:
        """Into the model's folder, and its manifest, so that it goes wherever the model goes."""
        content = self.model_dump_json().encode() + b"\n"
        (manifest.folder / FILE).write_bytes(content)
        if manifest.folder != SHIPPED:
            manifest.model_copy(update={"calibration": manifest.calibration | {FILE: digest(content)}}).save()

    def scores(self, candidates: Candidates, thorough: bool = False) -> Floats:
        weights, metric = self.thorough if thorough else self.usual, np.array(self.metric)
        if candidates.region:
            weights = within_region(weights)
        used = {name: weight for name, weight in weights.items() if weight}
        parts = (weight * standardised(name, candidates.measure(name, metric)) for name, weight in used.items())
        return sum(parts, np.zeros(len(candidates.others)))


PLAIN = Reranker(networks="", metric=[], usual={"semantic": 1, "visual": 1}, thorough={"semantic": 1, "visual": 1})
"""For networks that have no reranker: it holds nothing that was fitted."""


def standardised(name: str, values: Floats) -> Floats:
    return values if name in ABSOLUTE else np.asarray((values - values.mean()) / max(values.std(), FAINTEST_SPREAD))


def within_region(weights: dict[str, float]) -> dict[str, float]:
    """The region's look, its findings and all the rest together count a third each. This is a rule, not a fit."""
    rest = sum(weight for name, weight in weights.items() if name not in (*REGIONAL, *ABSOLUTE))
    return weights | dict.fromkeys(REGIONAL, rest or 1)
