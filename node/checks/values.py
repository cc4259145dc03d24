"""What the checks take and return."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

from models.calibration import Calibration
from models.picture import Floats
from models.site import Cohort
from node.film import Film

DEFAULT_BUDGET = 0.002
Change = Literal["new", "larger", "stable", "smaller"]


class Verdict(StrEnum):
    MATCH = "match"
    MISMATCH = "mismatch"
    INCONCLUSIVE = "inconclusive"
    NO_PRIOR = "no_prior"


class AlertKind(StrEnum):
    WRONG_PATIENT = "wrong_patient"
    DUPLICATE = "duplicate"
    HEADER = "header"
    ORIENTATION = "orientation"
    QUALITY = "quality"
    READING = "reading"


class Alert(BaseModel, frozen=True):
    """`reason` is filed under the patient, so it never names another."""

    kind: AlertKind
    reason: str


class Identity(BaseModel, frozen=True):
    verdict: Verdict
    similarity: float | None = None
    misfile_probability: float | None = None
    priors: dict[str, float] = {}
    reason: str | None = None
    score: float | None = None
    decoy: float | None = None
    """What the film would have scored had its priors been a stranger's."""


class Finding(BaseModel, frozen=True):
    label: str
    probability: float
    box: tuple[int, int, int, int]
    side: Literal["right", "left"] | None
    zone: Literal["upper", "middle", "lower"]
    change: Change | None = None
    tracking_uid: str = ""
    """Stays the same from study to study."""


class Earlier(BaseModel, frozen=True):
    """A prior that matches the film by itself."""

    sop_instance_uid: str
    date: datetime.date | None


class Ratio(Earlier, frozen=True):
    ratio: float


class Baseline(Earlier, frozen=True):
    """The prior against which change was judged, and its own findings."""

    film: int
    findings: tuple[Finding, ...]


class Heart(BaseModel, frozen=True):
    """The cardiothoracic ratio, and how it stands to the latest of the `earlier` ones, which come newest first."""

    ratio: float
    trend: Literal["larger", "stable", "smaller"] | None = None
    earlier: tuple[Ratio, ...] = ()


class Answer(BaseModel, frozen=True):
    """To one of the site's own questions. `box` is where, if the answer is yes and regions taught it."""

    answer: Literal["yes", "no"]
    probability: float
    box: tuple[int, int, int, int] | None = None


class Reference(BaseModel, frozen=True):
    """Another film, perhaps another patient's. Only the administrator may be shown it."""

    film: int
    similarity: float


class Result(BaseModel, frozen=True):
    identity: Identity
    findings: tuple[Finding, ...] = ()
    resolved: tuple[Finding, ...] = ()
    """The baseline's findings that are no longer detected, with their boxes on the baseline."""
    baseline: Baseline | None = None
    probabilities: dict[str, float] = {}
    """That the film as a whole shows each of these."""
    heart: Heart | None = None
    answers: dict[str, Answer] = {}
    alerts: tuple[Alert, ...] = ()
    notes: tuple[str, ...] = ()
    compared: tuple[int, ...] = ()
    """The films that were offered as priors."""
    likely_owner: Reference | None = None
    copy_of: Reference | None = None
    repeats: int | None = None
    """The film of the same study of which this is a second processing."""
    misfit: bool = False
    """Whether the picture surely disagrees with the header's sex or age."""
    dismissed: tuple[AlertKind, ...] = ()
    priors_missing: bool = False

    @property
    def others(self) -> list[int]:
        """The films beside its priors on which its alerts rest."""
        return [other.film for other in (self.copy_of, self.likely_owner) if other]

    def alert(self, kind: AlertKind) -> Alert | None:
        return next((alert for alert in self.alerts if alert.kind == kind), None)


@dataclass(frozen=True, eq=False)
class Context:
    """What a check may know beyond the film and its priors."""

    calibration: Calibration
    cohort: Cohort
    threshold: float
    """The identity score from which a film is a mismatch."""
    lookalikes: tuple[Film, ...] = ()
    """Earlier-filed films, anyone's, that are near enough to be the same exposure."""
    rival: Film | None = None
    """The nearest film of another patient."""
    background: float | None = None
    """The similarity of the next nearest patients."""
    stranger: Floats | None = None
    """The identity vector of another patient, taken at random."""
    priors_missing: bool = False
    """Whether the PACS may hold priors that it has not given."""
    earlier: Mapping[int, Sequence[Finding]] | None = None
    """The priors that were acquired before the film, with what was reported on each. With None, all count as such."""

    @classmethod
    def alone(cls, calibration: Calibration, budget: float = DEFAULT_BUDGET) -> "Context":
        """For a film checked with no store."""
        return cls(calibration, calibration.cohort, calibration.thresholds.identity.threshold(budget))
