"""What the checks make of one film."""

import datetime
import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

from node.domain.alerts import Alert, AlertKind, reasons
from node.domain.film import Header

Change = Literal["new", "larger", "stable", "smaller"]


class Verdict(StrEnum):
    MATCH = "match"
    MISMATCH = "mismatch"
    INCONCLUSIVE = "inconclusive"
    NO_PRIOR = "no_prior"


class Identity(BaseModel, frozen=True):
    verdict: Verdict
    similarity: float | None = None
    misfile_probability: float | None = None
    priors: dict[str, float] = {}
    reason: str | None = None
    score: float | None = None
    impostor_score: float | None = None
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
    """To one of the site's own questions. `box` is where, if the answer is yes and the labels had regions."""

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

    @property
    def reasons(self) -> dict[AlertKind, str]:
        return reasons(self.alerts)

    def alert(self, kind: AlertKind) -> Alert | None:
        return next((alert for alert in self.alerts if alert.kind == kind), None)


@dataclass(frozen=True)
class CheckedFilm:
    """A film's result, with the headers of the priors that were offered to it."""

    id: int
    header: Header
    result: Result
    priors: Sequence[Header]

    @property
    def named_priors(self) -> list[Header]:
        """Those that were used, and that are filed under the same patient: a result refers to nobody else's."""
        used = self.result.identity.priors
        return [prior for prior in self.priors if prior.sop_instance_uid in used and self.header.same_patient(prior)]


def outcome_of(films: Sequence[CheckedFilm]) -> str:
    """What a reader would act on. A new result is sent only when this changes; similarities are not part of it."""
    outcomes = []
    for header, result in ((film.header, film.result) for film in films):
        findings = sorted(f"{each.label} {each.side} {each.zone} {each.change}" for each in result.findings)
        resolved = sorted(f"{each.label} {each.side} {each.zone}" for each in result.resolved)
        said = result.identity.verdict, sorted(result.reasons), findings, resolved
        outcomes.append([header.sop_instance_uid, header.issuer, *said])
    return json.dumps(sorted(outcomes))
