"""What was fitted on real films to turn the networks' outputs into verdicts. It lies beside the weights.

Where a field has two aliases, the second is its name in the files that 0.1.0 wrote.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, model_validator

from models.calibration.population import Population
from models.errors import ModelError
from models.inference.gate import Gate
from models.inference.manifest import Manifest, read_json
from models.numeric import Floats, log_odds, probability

THRESHOLDS, ARRAYS = "calibration.json", "calibration.npz"


class Linear(BaseModel, frozen=True):
    weights: list[float]
    intercept: float

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(values @ self.weights + self.intercept)


class Imputer(BaseModel, frozen=True):
    """Standardises evidence, fills what is missing, and appends a flag for each of the `optional` columns."""

    method: Literal["mean", "autoencoder"]
    optional: list[int]
    mean: list[float]
    """That of rightly filed films, so that filling with it adds no conflict."""
    scale: list[float]
    layers: list[tuple[list[list[float]], list[float]]] = []

    def __call__(self, evidence: Floats) -> Floats:
        missing = np.isnan(evidence)
        values = np.where(missing, 0, (evidence - self.mean) / self.scale)
        flags = missing[..., self.optional]
        if self.layers:
            guess = np.concatenate([values, flags], axis=-1)
            for depth, (weights, bias) in enumerate(self.layers):
                guess = (guess.clip(0) if depth else guess) @ weights + bias
            # An imputed value may lower the misfile score, but never raise it.
            values = np.where(missing, guess.clip(max=0), values)
        return np.concatenate([values, flags], axis=-1)


class IdentityCalibration(BaseModel, frozen=True):
    """A score is the log likelihood ratio of misfiled against rightly filed."""

    evidence: list[str]
    imputer: Imputer = Field(validation_alias=AliasChoices("imputer", "filler"))
    regression: Linear
    match_below: float
    tail_start: float
    tail_share: float
    tail_scale: float
    """Rightly filed films' scores fall off exponentially, at this scale, past the start of their tail."""

    @model_validator(mode="after")
    def _fits_the_evidence(self) -> Self:
        names = tuple(name.replace("rival", "nearest_other") for name in self.evidence)
        if names != Evidence._fields or len(self.regression.weights) != len(names) + len(self.imputer.optional):
            raise ValueError(f"must have a weight for each of {', '.join(Evidence._fields)}, in that order")
        return self

    def score(self, evidence: Floats) -> Floats:
        return self.regression(self.imputer(evidence))

    def threshold(self, false_alerts: float) -> float:
        """The score that this share of rightly filed follow-ups exceeds."""
        return max(self.tail_start + self.tail_scale * float(np.log(self.tail_share / false_alerts)), self.match_below)


class NearestOtherCalibration(BaseModel, frozen=True):
    """For a film that matches another patient's."""

    background: float
    """How alike a film's nearest strangers usually are."""
    named: float
    """How far past them another patient must lead to be named as the likely owner of a mismatch."""
    sure: float
    """How far, to count as evidence where the priors give none."""


class HeaderCalibration(BaseModel, frozen=True):
    """How strongly the picture must disagree: log odds for sex and view, years for age."""

    sex: float
    age: float
    view: float
    sex_doubt: float
    age_doubt: float
    """The doubts raise no alert by themselves, but do beside a match to another patient."""
    child: float
    """The apparent age below which a film without an age is taken for a child's."""


class CopyCalibration(BaseModel, frozen=True):
    similarity: float
    agreement: float


class FindingCalibration(BaseModel, frozen=True):
    column: int
    labels: list[int]
    regression: Linear
    threshold: float

    def probability(self, odds: Floats) -> float:
        """A box that the detector itself doubts gets none, however sure the film-level label is."""
        return probability(float(self.regression(odds))) if odds[0] > 0 else 0


class LabelCalibration(BaseModel, frozen=True):
    """For a finding of the film as a whole."""

    column: int
    regression: Linear

    def probability(self, labels: Floats) -> float:
        return probability(float(self.regression(log_odds(labels[[self.column]]))))


class Thresholds(BaseModel, frozen=True):
    model: str
    identity: IdentityCalibration
    nearest_other: NearestOtherCalibration = Field(validation_alias=AliasChoices("nearest_other", "stranger"))
    header: HeaderCalibration
    copies: CopyCalibration
    findings: dict[str, FindingCalibration]
    labels: dict[str, LabelCalibration]
    opacity_label: int

    def suit(self, manifest: Manifest) -> bool:
        """Whether each column that is read here is the one that the manifest gives that name."""
        boxes = {(each.column, name) for name, each in self.findings.items()}
        labels = {(each.column, name) for name, each in self.labels.items()} | {(self.opacity_label, "opacity")}
        return boxes <= set(enumerate(manifest.box_classes)) and labels <= set(enumerate(manifest.labels))


@dataclass(frozen=True, eq=False)
class Calibration:
    thresholds: Thresholds
    gate: Gate
    population: Population
    """The identity vectors of the films that the thresholds were fitted on."""

    @classmethod
    def load(cls, manifest: Manifest) -> Self:
        thresholds = read_json(Thresholds, manifest.folder / THRESHOLDS)
        if thresholds.model != manifest.version or not thresholds.suit(manifest):
            raise ModelError(f"the calibration in {manifest.folder} is for other weights. Install priorcheck again.")
        with np.load(manifest.folder / ARRAYS) as stored:
            arrays = {name: stored[name].astype(np.float32) for name in stored}
        gate = Gate(arrays["mean"], arrays["whitener"], arrays["kinds"], *arrays["limits"].tolist())
        return cls(thresholds, gate, Population(arrays["cohort_mean"], arrays["cohort_covariance"]))

    def save(self, folder: Path) -> None:
        (folder / THRESHOLDS).write_text(self.thresholds.model_dump_json(indent=1) + "\n", "utf-8")
        gate, mean, covariance = self.gate, self.population.mean, self.population.covariance.astype(np.float32)
        arrays: dict[str, Any] = {"mean": gate.mean, "whitener": gate.whitener.astype(np.float16), "kinds": gate.kinds}
        limits = [gate.usual, gate.strange, gate.limit]
        np.savez_compressed(folder / ARRAYS, **arrays, limits=limits, cohort_mean=mean, cohort_covariance=covariance)


class Evidence(NamedTuple):
    """What the header does not give is NaN."""

    similarity: float
    """To the mean of the priors."""
    best_similarity: float
    prior_count: float
    view_change: float
    """From the pictures, which tell AP from PA better than headers do."""
    unusual: float
    priors_unusual: float
    crowding: float
    priors_crowding: float
    opacity: float
    """Disease hides the anatomy that identifies a person."""
    nearest_other_lead: float
    sex_conflict: float
    age_conflict: float
    age_drift: float
    """The age conflict, allowing for how much older or younger the priors looked."""
    years_apart: float
