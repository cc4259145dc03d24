"""Fit a head in each of a few ways, and keep the one that does best on patients left out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

from models.classifiers.inputs import Example, TrainingSet, View, whole_film_sets
from models.classifiers.sliding import SlidingScorer, SlidingTrainer
from models.errors import ModelError
from models.imaging.geometry import Box
from models.inference.analysis import Analysis
from models.numeric import Floats, probability

FOLDS, FEWEST_PATIENTS = 5, 8
# Standard errors by which the AUC must beat chance. Many, since it is the best of several heads.
BEYOND_CHANCE = 3.2
METHODS: dict[str, Callable[[], Any]] = {
    "logistic regression": lambda: LogisticRegression(C=3, class_weight="balanced", max_iter=500),
    "SVM": lambda: SVC(C=3, class_weight="balanced"),
    "nearest neighbours": lambda: KNeighborsRegressor(5, weights="distance", algorithm="brute"),
}


class Classifier:
    def __init__(self, method: str, yes: Floats, no: Floats) -> None:
        vectors = np.concatenate([yes, no])
        self._centre, self._spread = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0).sum()) + 1e-9
        self._model = METHODS[method]().fit(self._scaled(vectors), np.arange(len(vectors)) < len(yes))

    def scores(self, vectors: Floats) -> Floats:
        return np.asarray(getattr(self._model, "decision_function", self._model.predict)(self._scaled(vectors)))

    def _scaled(self, vectors: Floats) -> Floats:
        return np.asarray((vectors - self._centre) / self._spread)


@dataclass(frozen=True, eq=False)
class Scorer:
    method: str
    view: View
    classifier: Classifier

    def score(self, analysis: Analysis) -> tuple[float, Box | None]:
        """That of the likeliest part of the film."""
        vectors, boxes = self.view.parts(analysis)
        scores = self.classifier.scores(vectors)
        return float(scores.max()), boxes[int(scores.argmax())]


@dataclass(frozen=True, eq=False)
class Head:
    """The figures are from patients left out. They are a little optimistic, since the head was chosen by them."""

    scorer: Scorer
    auc: float
    sensitivity: float
    specificity: float
    slope: float
    offset: float

    def ask(self, analysis: Analysis) -> tuple[float, Box | None]:
        """The probability of yes, among films mixed as the labelled ones were, and where if the head knows."""
        score, box = self.scorer.score(analysis)
        return probability(self.slope * score + self.offset), box


def fit_head(examples: Sequence[Example]) -> Head:
    """The same examples give the same head. Raises if they are too few, or no head beats chance."""
    answers = np.array([each.answer for each in examples], bool)
    patients = np.array([each.patient for each in examples])
    yes, no = len(set(patients[answers])), len(set(patients[~answers]))
    if min(yes, no) < FEWEST_PATIENTS:
        raise ModelError(
            f"the labels say yes of {yes} patients and no of {no}.\nLabel at least {FEWEST_PATIENTS} of each."
        )
    boxes = [box for each in examples for box, answer in each.regions if answer]
    trainer = SlidingTrainer(SlidingScorer.fitting(boxes)) if boxes else whole_film_sets
    scores: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(len(examples)))
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    for fitted_on, left_out in folds.split(answers, answers, patients):
        for scorer in _scorers(trainer([examples[each] for each in fitted_on])):
            scores[scorer.method, scorer.view.name][left_out] = [
                scorer.score(examples[at].analysis)[0] for at in left_out
            ]
    # A patient with many films counts once.
    weights = np.array([1 / np.sum((patients == each.patient) & (answers == each.answer)) for each in examples])
    aucs = {way: float(roc_auc_score(answers, found, sample_weight=weights)) for way, found in scores.items()}
    best = max(aucs, key=aucs.__getitem__)
    least = 0.5 + BEYOND_CHANCE * np.sqrt((yes + no + 1) / (12 * yes * no))
    if aucs[best] < least:
        raise ModelError(
            f"no head is surely better than chance: the best has an AUC of {aucs[best]:.2f} on patients left out, "
            f"and with so many labels it takes {least:.2f}.\nLabel more films, or draw regions."
        )
    platt = LogisticRegression(C=100).fit(scores[best][:, None], answers, sample_weight=weights)
    said = platt.predict(scores[best][:, None])
    return Head(
        scorer=next(each for each in _scorers(trainer(examples)) if (each.method, each.view.name) == best),
        auc=aucs[best],
        sensitivity=float(np.average(said[answers], weights=weights[answers])),
        specificity=float(np.average(~said[~answers], weights=weights[~answers])),
        slope=float(platt.coef_[0, 0]),
        offset=float(platt.intercept_[0]),
    )


def _scorers(training_sets: Iterable[TrainingSet]) -> Iterator[Scorer]:
    for view, yes, no in training_sets:
        for method in METHODS:
            yield Scorer(method, view, Classifier(method, yes, no))
