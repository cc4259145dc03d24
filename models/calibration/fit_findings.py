"""Fit each class's probability, and the threshold from which its boxes are sent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from models.calibration.figures import Share
from models.calibration.parameters import FindingCalibration, LabelCalibration, Linear
from models.imaging.geometry import Box, overlap
from models.numeric import Floats, log_odds

PRECISION = 0.6
NORMALS_MARKED = 0.02
ENOUGH_OVERLAP = 0.25
# The threshold is chosen where precision is likely to hold on new films, not merely where it held on these.
CONFIDENCE = 0.8
LEAST_AUC, FEWEST_CASES = 0.85, 20


@dataclass(frozen=True)
class Judged:
    odds: Floats
    right: bool
    film: str
    normal: bool


def match_boxes(found: Sequence[Box], drawn: Sequence[Box]) -> list[bool]:
    """For each of `found`, taken in order, whether it hits a drawn box that no earlier one has taken."""
    free, hits = list(drawn), []
    for box in found:
        overlaps = overlap(np.array([box]), np.array(free))[0] if free else np.zeros(1)
        hits.append(bool(overlaps.max() >= ENOUGH_OVERLAP))
        if hits[-1]:
            free.pop(int(overlaps.argmax()))
    return hits


def fit_finding(
    judged: Sequence[Judged], normals: int, column: int, labels: list[int], by_box: bool
) -> FindingCalibration | None:
    """None where no threshold is precise enough; such a class is never sent."""
    if len({box.right for box in judged}) < 2:
        return None
    regression = _logistic(np.array([box.odds for box in judged]), [box.right for box in judged])
    calibration = FindingCalibration(column=column, labels=labels, regression=regression, threshold=1)
    ranked = sorted(((calibration.probability(box.odds), box) for box in judged), key=lambda pair: -pair[0])
    # However good the rest, no box is sent that is likelier wrong than right. Classes that are judged by the film's
    # label have too few cases for a confidence bound, so there each box must reach the precision by itself.
    likely = [(chance, box) for chance, box in ranked if chance >= (0.5 if by_box else PRECISION)]
    for count in range(len(likely), 0, -1):
        sent = [box for _, box in likely[:count]]
        right = Share.of(box.right for box in sent)
        precise = (right.interval(CONFIDENCE)[0] if by_box else right.value) >= PRECISION
        if precise and len({box.film for box in sent if box.normal}) <= NORMALS_MARKED * normals:
            return calibration.model_copy(update={"threshold": likely[count - 1][0]})
    return None


def fit_label(outputs: Floats, present: Sequence[bool], column: int) -> LabelCalibration | None:
    """Platt scaling. None where the network ranks films too poorly for a probability, or there are too few to tell."""
    if not FEWEST_CASES <= sum(present) <= len(present) - FEWEST_CASES or roc_auc_score(present, outputs) < LEAST_AUC:
        return None
    return LabelCalibration(column=column, regression=_logistic(log_odds(outputs)[:, None], present))


def _logistic(odds: Floats, outcomes: Sequence[bool]) -> Linear:
    fitted = LogisticRegression().fit(odds, outcomes)
    return Linear(weights=fitted.coef_[0].tolist(), intercept=float(fitted.intercept_[0]))
