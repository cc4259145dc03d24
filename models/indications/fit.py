"""Fit predictors of likely findings in several ways, and compare them on patients that they have not seen."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from models.datasets.splits import lot
from models.errors import ModelError
from models.indications.predictor import Inputs, Method, Predictor, Request
from models.numeric import Floats

FEWEST_REPORTS, FEWEST_CASES, FEWEST_PATIENTS, MOST_KNOWN = 200, 10, 5, 3000
FOLDS, ENOUGH_FOR_ONE_FOLD = 5, 20_000
TOPS = 1, 3, 10

Fit = Callable[[Inputs, Floats], dict[str, Any]]
"""From inputs and which findings each had, to a Predictor's `weights` or `trees`."""


@dataclass(frozen=True)
class Example:
    patient: str
    request: Request
    findings: frozenset[str]


def fit_logistic(inputs: Inputs, truth: Floats) -> dict[str, Any]:
    table = inputs.table
    fitted = [LogisticRegression(C=0.5, max_iter=500).fit(table, column) for column in truth.T]
    out, bias = [each.coef_[0].tolist() for each in fitted], [[float(each.intercept_[0]) for each in fitted]]
    return {"weights": {"out": out, "out_bias": bias}}


def fit_dart(inputs: Inputs, truth: Floats) -> dict[str, Any]:
    import lightgbm

    settings = {"objective": "binary", "boosting": "dart", "num_leaves": 6, "learning_rate": 0.15, "drop_rate": 0.03}
    settings |= {"min_data_in_leaf": 10, "lambda_l2": 5, "seed": 0, "verbosity": -1}
    table = inputs.table
    boosters = (lightgbm.train(settings, lightgbm.Dataset(table, each), 60) for each in truth.T)
    return {"trees": [booster.model_to_string() for booster in boosters]}


FITS: dict[Method, Fit] = {"frequency": lambda inputs, truth: {}, "logistic": fit_logistic, "dart": fit_dart}


def common_findings(examples: Sequence[Example]) -> list[str]:
    counts = Counter(name for each in examples for name in each.findings)
    found = sorted(name for name, count in counts.items() if FEWEST_CASES <= count <= len(examples) - FEWEST_CASES)
    patients = len({each.patient for each in examples})
    if patients < FEWEST_REPORTS or len(found) < 2:
        raise ModelError(
            f"there are reports of {patients:,} patients, with {len(found)} findings in {FEWEST_CASES} or more.\n"
            f"At least {FEWEST_REPORTS} patients and 2 such findings are needed."
        )
    return found


def fit_predictor(examples: Sequence[Example], findings: list[str], method: Method, fit: Fit) -> Predictor:
    """A word that few patients' requests have, as a name would be, is not kept."""
    uses = Counter(word for _, word in {(each.patient, word) for each in examples for word in each.request.words})
    common = (word for word in uses if uses[word] >= FEWEST_PATIENTS)
    words = sorted(common, key=lambda word: (-uses[word], word))[:MOST_KNOWN]
    # Two blank requests, one with every finding and one with none, keep each chance off 0 and 1.
    truth = np.concatenate([_truth(examples, findings), [[0] * len(findings), [1] * len(findings)]])
    inputs = Inputs.of([*(each.request for each in examples), Request(()), Request(())], words)
    shares = truth.mean(axis=0).tolist()
    return Predictor(method=method, findings=findings, shares=shares, words=words, **fit(inputs, truth))


def cross_validated(examples: Sequence[Example], findings: list[str], method: Method, fit: Fit) -> dict[str, float]:
    judged, chances = list[Example](), []
    for fold in range(1 if len(examples) >= ENOUGH_FOR_ONE_FOLD else FOLDS):
        out = [int(FOLDS * lot(each.patient)) == fold for each in examples]
        kept = [each for each, left in zip(examples, out, strict=True) if not left]
        predictor = fit_predictor(kept, findings, method, fit)
        judged += (held := [each for each, left in zip(examples, out, strict=True) if left])
        chances.append(predictor.chances([each.request for each in held]))
    return figures(np.concatenate(chances), judged, findings)


def figures(chances: Floats, examples: Sequence[Example], findings: Sequence[str]) -> dict[str, float]:
    """Top-k is how often one of a report's findings is among the first k, of the reports that have any."""
    truth, clipped = _truth(examples, findings) > 0, chances.clip(1e-6, 1 - 1e-6)
    hits = np.take_along_axis(truth, np.argsort(-chances, kind="stable"), axis=1)[truth.any(axis=1)]
    tops = {f"top_{count}": float(hits[:, :count].any(axis=1).mean()) for count in TOPS}
    return tops | {"log_loss": float(-np.log(np.where(truth, clipped, 1 - clipped)).mean())}


def best_of(compared: Mapping[Method, Mapping[str, float]]) -> Method:
    """By log loss, which is steadier than the top-k, and is what joining with a film's odds relies on."""
    return min(compared, key=lambda method: compared[method]["log_loss"])


def _truth(examples: Sequence[Example], findings: Sequence[str]) -> Floats:
    return np.array([[name in each.findings for name in findings] for each in examples], np.float32)
