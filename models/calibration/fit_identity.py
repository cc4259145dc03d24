"""Fit the identity regression, its imputer and its thresholds on trials with known answers."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPRegressor

from models.calibration.parameters import IdentityCalibration, Imputer, Linear
from models.numeric import Floats

Method = Literal["mean", "autoencoder"]
METHODS: tuple[Method, ...] = "mean", "autoencoder"
MISSING_RATES = 0.1, 0.2, 0.3, 0.4, 0.5
FOLDS = 5
TAIL = 0.03
EARLIER_TRIALS = 1000
"""An earlier fit counts for this many rightly filed trials, as many as the shipped one had."""
MISFILES_CALLED_MATCH = 0.002
# A false alert is the worse fault, so the fit attends more to the rightly filed.
RIGHT_WEIGHT = 4


@dataclass(frozen=True)
class Trials:
    """A row for each trial. `absences` gives, for each fact that a header may lack, the columns that go with it."""

    names: list[str]
    evidence: Floats
    misfiled: NDArray[np.bool_]
    natural: NDArray[np.bool_]
    """Whether its films are as they were taken, and not altered."""
    patient: NDArray[Any]
    absences: Sequence[Sequence[int]]
    earlier: IdentityCalibration | None = None
    """A fit to start from. A few patients, or a column that hardly varies among them, would give wild weights."""

    def masked(self, rate: float, seed: int = 0) -> Floats:
        random, evidence = np.random.default_rng(seed), self.evidence.copy()
        for columns in self.absences:
            evidence[np.ix_(np.flatnonzero(random.random(len(evidence)) < rate), np.array(columns))] = np.nan
        return evidence

    def loss(self, scores: Floats) -> float:
        """The log loss, with the weights that the fit uses."""
        right, wrong = np.logaddexp(0, scores[~self.misfiled]), np.logaddexp(0, -scores[self.misfiled])
        return float((RIGHT_WEIGHT * right.mean() + wrong.mean()) / (RIGHT_WEIGHT + 1))


Scorer = Callable[[Floats], Floats]


def fit_identity(trials: Trials) -> IdentityCalibration:
    """Uses the imputer that does better on patients left out, and reads the thresholds off their scores."""
    scorers = {method: cross_validated(trials, method) for method in METHODS}
    method = min(METHODS, key=lambda name: np.mean(list(losses_when_missing(trials, scorers[name]).values())))
    scores = scorers[method](trials.evidence)
    right = scores[~trials.misfiled & trials.natural]
    start = float(np.quantile(right, 1 - TAIL))
    imputer, regression = _fit(trials, np.ones(len(scores), bool), method)
    return IdentityCalibration(
        evidence=trials.names,
        imputer=imputer,
        regression=regression,
        match_below=float(np.quantile(scores[trials.misfiled & trials.natural], MISFILES_CALLED_MATCH)),
        tail_start=start,
        tail_share=TAIL,
        tail_scale=float((right[right > start] - start).mean()),
    )


def cross_validated(trials: Trials, method: Method) -> Scorer:
    """Scores each trial's evidence with a fit that left its patient out."""
    fold = np.unique(trials.patient, return_inverse=True)[1] % FOLDS
    fits = [_fit(trials, fold != left_out, method) for left_out in range(FOLDS)]
    return lambda evidence: np.choose(fold, [regression(imputer(evidence)) for imputer, regression in fits])


def losses_when_missing(trials: Trials, scorer: Scorer) -> dict[float, float]:
    return {rate: trials.loss(scorer(trials.masked(rate, seed=1))) for rate in MISSING_RATES}


def _fit(trials: Trials, rows: NDArray[np.bool_], method: Method) -> tuple[Imputer, Linear]:
    whole, misfiled = trials.evidence[rows], np.tile(trials.misfiled[rows], 2)
    evidence = np.vstack([whole, trials.masked(0.4)[rows]])
    right = np.ma.masked_invalid(whole[~trials.misfiled[rows]])
    imputer = Imputer(
        method="mean",
        optional=[column for columns in trials.absences for column in columns],
        mean=right.mean(axis=0).filled(0).tolist(),
        scale=(np.ma.masked_invalid(whole).std(axis=0).filled(1) + 1e-6).tolist(),
    )
    if trials.earlier:
        imputer = imputer.model_copy(update=trials.earlier.imputer.model_dump(include={"mean", "scale"}))
    if method == "autoencoder":
        imputer = _denoising(imputer, evidence, np.vstack([whole, whole]))
    weights = np.where(misfiled, 1 / misfiled.sum(), RIGHT_WEIGHT / (~misfiled).sum()) * 1000
    fitted = LogisticRegression(C=1.0, max_iter=1000).fit(imputer(evidence), misfiled, sample_weight=weights)
    terms = np.append(fitted.coef_[0], fitted.intercept_[0] + np.log(RIGHT_WEIGHT))
    if trials.earlier:
        before, count = trials.earlier.regression, (rows & trials.natural & ~trials.misfiled).sum()
        terms = np.average([terms, [*before.weights, before.intercept]], axis=0, weights=[count, EARLIER_TRIALS])
    return imputer, Linear(weights=terms[:-1].tolist(), intercept=float(terms[-1]))


def _denoising(plain: Imputer, damaged: Floats, whole: Floats) -> Imputer:
    network = MLPRegressor(
        hidden_layer_sizes=(24,), max_iter=15, batch_size=512, learning_rate_init=0.01, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(plain(damaged), plain(whole)[:, : whole.shape[1]])
    layers = [(each.tolist(), bias.tolist()) for each, bias in zip(network.coefs_, network.intercepts_, strict=True)]
    return plain.model_copy(update={"method": "autoencoder", "layers": layers})
