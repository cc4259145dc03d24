"""Fit the reranker, and its metric, to put first the films that share the query's findings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict

from models.datasets.labelled import Labelled
from models.numeric import Floats
from models.retrieval.features import MEASURES, Candidates, Features, shortlist
from models.retrieval.rerank import ABSOLUTE, CANDIDATES, standardised

DAYS_A_STEP = 7
"""Where a labelled set has an order and no dates, a patient's films are taken to be a week apart."""
METRIC_PENALTY, WEIGHT_PENALTY = 1.0, 0.02
USUAL = "semantic", "labels", "visual", "diffusion", "patient", "time"
"""The others added no precision that could be measured."""
Places = NDArray[np.intp]


def findings_of(row: Labelled) -> frozenset[str] | None:
    """None for a film that cannot be judged: one without labels, or a small one, whose size would give it away."""
    if not row.full_size or not row.labels:
        return None
    named = row.label_names - {"no finding"}
    return frozenset(named | ({"opacity"} if row.rsna_class == "Lung Opacity" else set()))


@dataclass(frozen=True, eq=False)
class Trial:
    """A query and its candidates, as places in a `Collection`, with the standardised measures of each."""

    query: int
    others: Places
    measures: dict[str, Floats]

    def scores(self, weights: dict[str, float]) -> Floats:
        return np.asarray(sum(weight * self.measures[name] for name, weight in weights.items()))


class Collection:
    """Labelled films, as if they were a store. Its trials take the measures in `names`."""

    def __init__(self, films: dict[Labelled, Features], names: Sequence[str] = MEASURES) -> None:
        self.rows, self.features, self._names = list(films), list(films.values()), names
        self.owners = np.array([row.owner for row in self.rows])
        findings = [findings_of(row) or frozenset() for row in self.rows]
        labels = sorted(frozenset().union(*findings))
        self.truth = np.array([[label in each for label in labels] for each in findings], float)
        self.semantic = np.stack([each.analysis.detections.semantic for each in self.features])
        self.retrieval_vectors = np.stack([each.analysis.retrieval_vector for each in self.features])

    def nearest(self, query: int, vectors: Floats, own: bool = False, most: int = CANDIDATES) -> Places:
        """As a search of the store would give them, if it searched by `vectors`."""
        order = np.argsort(-vectors @ vectors[query], kind="stable")
        order = order[order != query]
        return np.array(shortlist(zip(self.owners[order], order, strict=True), self.owners[query], own, most), np.intp)

    def candidates(self, query: int, others: Places) -> Candidates:
        days = np.array([_days_apart(self.rows[query], self.rows[each]) for each in others])
        return Candidates(self.features[query], [self.features[each] for each in others], days)

    def trials(self, own: bool, metric: Floats) -> list[Trial]:
        """One for each film. With `own`, for each that has a film of its own patient among its candidates."""
        return self._with_metric(self._with_own if own else self._of_others, self.semantic @ metric)

    def overlap(self, trial: Trial) -> Floats:
        """The Jaccard index of the query's findings and each candidate's. Two films with none agree."""
        query, others = self.truth[trial.query], self.truth[trial.others]
        either = np.maximum(query, others).sum(axis=1)
        return np.where(either > 0, others @ query / either.clip(1), 1)

    def fit_metric(self) -> Floats:
        """Distances count along the directions of the semantic vector that tell findings apart."""
        return np.asarray(Ridge(METRIC_PENALTY).fit(self.semantic, self.truth).coef_.T)

    def fit_weights(self, names: Sequence[str]) -> dict[str, float]:
        """By ListNet's loss. No weight is negative, so being more alike in one way never lowers a film."""
        values, wanted, present = self._lists
        values = values[..., [self._names.index(name) for name in names]]

        def loss(weights: Floats) -> tuple[Any, Floats]:
            logs = log_softmax(np.where(present, values @ weights, -1e9), axis=1)
            slope = np.einsum("ij,ijk->k", np.exp(logs) - wanted, values) / len(values)
            penalty = WEIGHT_PENALTY * weights
            return -(wanted * logs).sum() / len(values) + penalty @ weights / 2, slope + penalty

        fitted = minimize(loss, np.zeros(len(names)), jac=True, bounds=[(0, None)] * len(names)).x
        weights: dict[str, float] = dict(zip(names, fitted.round(4).tolist(), strict=True))
        if "visual" in weights:
            # Findings give the look little weight, and then a copy of the query would often not come first.
            weights["visual"] = max(weight for name, weight in weights.items() if name not in ABSOLUTE)
        return weights

    @cached_property
    def _lists(self) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Every trial's measures and the share of the top place that each candidate deserves, padded to one length."""
        # A metric flatters the films that it was fitted on, and would get too much weight.
        ridge = Ridge(METRIC_PENALTY)
        unseen = cross_val_predict(ridge, self.semantic, self.truth, groups=self.owners, cv=GroupKFold())
        trials = self._with_metric([*self._of_others, *self._with_own], unseen.reshape(len(self.rows), -1))
        trials = [trial for trial in trials if self.overlap(trial).any()]
        values, wanted = np.zeros((len(trials), CANDIDATES, len(self._names))), np.zeros((len(trials), CANDIDATES))
        for row, trial in enumerate(trials):
            values[row, : len(trial.others)] = np.transpose([trial.measures[name] for name in self._names])
            wanted[row, : len(trial.others)] = (overlap := self.overlap(trial)) / overlap.sum()
        return values, wanted, np.arange(CANDIDATES) < np.array([len(trial.others) for trial in trials])[:, None]

    @cached_property
    def _of_others(self) -> list[Trial]:
        return [self._trial(query, self.nearest(query, self.retrieval_vectors)) for query in range(len(self.rows))]

    @cached_property
    def _with_own(self) -> list[Trial]:
        found = {query: self.nearest(query, self.retrieval_vectors, own=True) for query in range(len(self.rows))}
        return [self._trial(query, each) for query, each in found.items() if self.owners[query] in self.owners[each]]

    def _trial(self, query: int, others: Places) -> Trial:
        candidates, names = self.candidates(query, others), [name for name in self._names if name != "metric"]
        return Trial(query, others, {name: standardised(name, candidates.measure(name, np.empty(0))) for name in names})

    @staticmethod
    def _with_metric(trials: Iterable[Trial], placed: Floats) -> list[Trial]:
        def near(trial: Trial) -> Floats:
            return standardised("metric", -np.linalg.norm(placed[trial.others] - placed[trial.query], axis=1))

        return [replace(trial, measures=trial.measures | {"metric": near(trial)}) for trial in trials]


def _days_apart(one: Labelled, other: Labelled) -> float:
    if one.owner != other.owner:
        return np.nan
    return abs((one.day - other.day).days if one.day and other.day else DAYS_A_STEP * (one.order - other.order))
