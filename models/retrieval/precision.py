"""How often the first few cases share a finding with the query, cross-validated by patient."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.datasets.labelled import Labelled
from models.errors import ModelError
from models.imaging.geometry import Box, overlap
from models.numeric import Floats
from models.retrieval.features import MEASURES, Features
from models.retrieval.fit import USUAL, Collection, Places, Trial
from models.retrieval.rerank import REGION_CANDIDATES, REGIONAL, Reranker

TOP, HALVINGS, FEWEST_PATIENTS = 5, 3, 40
SAME_PLACE = 0.2
"""The intersection over union from which two drawn boxes are in one place."""
PARTS = {
    "whole film": ("semantic", "labels", "visual"),
    "metric": ("metric",),
    "regions": REGIONAL,
    "diffusion": ("diffusion",),
    "keypoints": ("keypoints",),
    "time": ("time",),
}


@dataclass(frozen=True)
class Estimate:
    """A mean over queries, with a 95% interval from resampling their patients."""

    value: float
    low: float
    high: float
    queries: int


class Precisions:
    """For each way of ordering, each query's precision in each halving."""

    def __init__(self) -> None:
        self._found: dict[str, dict[Labelled, list[float]]] = defaultdict(lambda: defaultdict(list))

    def __contains__(self, way: str) -> bool:
        return way in self._found

    def add(self, way: str, row: Labelled, hits: Floats) -> None:
        self._found[way][row].append(float(hits.mean()))

    def count(self, way: str, films: Collection, query: int, ordered: Places, top: int | None = TOP) -> None:
        """A case is right if it has one of the query's findings, so a query with none is left out."""
        if films.truth[query].any():
            self.add(way, films.rows[query], films.truth[ordered[:top]] @ films.truth[query] > 0)

    def estimate(self, way: str, less: str | None = None) -> Estimate:
        """Of one way, or of what it gains over another on the same queries."""
        patients: dict[str, list[float]] = defaultdict(list)
        for row, found in self._found[way].items():
            gain = np.mean(found) - (np.mean(self._found[less][row]) if less else 0)
            patients[row.owner].append(float(gain))
        sums, counts = np.array([(sum(each), len(each)) for each in patients.values()]).T
        drawn = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
        low, high = np.quantile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [0.025, 0.975]).tolist()
        return Estimate(float(sums.sum() / counts.sum()), low, high, int(counts.sum()))


def fit_reranker(films: Collection, networks: str) -> Reranker:
    weights = {"usual": films.fit_weights(USUAL), "thorough": films.fit_weights(MEASURES)}
    return Reranker(networks=networks, metric=films.fit_metric().round(4).tolist(), **weights)


def halvings(
    films: dict[Labelled, Features], names: Sequence[str] = MEASURES
) -> Iterator[tuple[Collection, Collection]]:
    """Half of the patients to fit on, and the other half as both the queries and the store.

    A store that held the fitted films would flatter the metric, which has seen their labels.
    """
    patients = sorted({row.owner for row in films})
    if len(patients) < FEWEST_PATIENTS:
        raise ModelError(
            f"the ranker needs {FEWEST_PATIENTS} patients in `dev` with labelled films of 512 px or more, "
            f"and there are {len(patients)}.\nSee docs/similar.md."
        )
    for seed in range(HALVINGS):
        chosen = set(np.random.default_rng(seed).permutation(patients)[::2])
        halves = ({row: each for row, each in films.items() if (row.owner in chosen) == side} for side in (True, False))
        one, other = (Collection(half, names) for half in halves)
        yield from ((one, other), (other, one))


def count_searches(found: Precisions, store: Collection, peers: Mapping[str, Mapping[Labelled, Floats]]) -> None:
    """Chance, and a plain search by each of our vectors and of the `peers`."""
    visual = np.stack([each.analysis.visual.vector for each in store.features])
    searches = {"semantic": store.semantic, "visual": visual, "both": store.retrieval_vectors}
    searches |= {name: np.stack([vectors[row] for row in store.rows]) for name, vectors in peers.items()}
    for query, owner in enumerate(store.owners):
        found.count("chance", store, query, np.flatnonzero(store.owners != owner), top=None)
        for way, vectors in searches.items():
            found.count(way, store, query, store.nearest(query, vectors, most=TOP))


def count_rerankers(
    found: Precisions, fitted: Collection, store: Collection, parts: Mapping[str, Sequence[str]]
) -> None:
    """The reranker, and the same fitted again with each of `parts` taken away or added."""
    ways = {"ranker": fitted.fit_weights(USUAL)} | {
        part: fitted.fit_weights([name for name in MEASURES if (name in USUAL) != (name in names)])
        for part, names in parts.items()
    }
    for own in (False, True):
        for trial in store.trials(own, fitted.fit_metric()):
            for way, weights in ways.items():
                found.count("own " * own + way, store, trial.query, _ordered(trial, weights))


def count_regions(found: Precisions, reranker: Reranker, store: Collection, drawn: dict[str, list[Box]]) -> None:
    """Each drawn opacity as a region: a case is right if it has one drawn in the same place."""
    searched = np.array([row.rsna_class is not None for row in store.rows])
    for query, row in enumerate(store.rows):
        for box in drawn.get(row.film, []):
            # Only films that radiologists searched for opacities can be judged.
            others = store.nearest(query, store.retrieval_vectors, most=len(store.rows))
            others = others[searched[others]][:REGION_CANDIDATES]
            theirs = [np.reshape(drawn.get(store.rows[each].film, []), (-1, 4)) for each in others]
            right = np.array([(overlap(np.array([box]), each) >= SAME_PLACE).any() for each in theirs], float)
            if len(others):
                found.add("region chance", row, right)
                for way, region in (("no region", None), ("region", store.features[query].analysis.upright_box(box))):
                    scores = reranker.scores(replace(store.candidates(query, others), region=region))
                    found.add(way, row, right[np.argsort(-scores)[:TOP]])


def costs(films: Collection, metric: Floats, queries: int = 10) -> dict[str, float]:
    """The processor's seconds for each part of one query, with nothing worked out beforehand."""
    seconds = dict.fromkeys(PARTS, 0.0)
    for query in range(queries):
        candidates = films.candidates(query, films.nearest(query, films.retrieval_vectors))
        for part, names in PARTS.items():
            first, *others = (Features(each.analysis) for each in (candidates.query, *candidates.others))
            fresh, started = replace(candidates, query=first, others=others), time.process_time()
            for name in names:
                fresh.measure(name, metric)
            seconds[part] += (time.process_time() - started) / queries
    return seconds


def _ordered(trial: Trial, weights: dict[str, float]) -> Places:
    return trial.others[np.argsort(-trial.scores(weights), kind="stable")]
