"""Does the header fit the picture?"""

from collections.abc import Sequence

from models.calibration.parameters import Calibration
from node.checks.evidence import age_offset, sex_conflict, view_conflict
from node.domain.alerts import Alert, AlertKind
from node.domain.film import Film, View

ADULT = 18
SURE_OF_VIEW = 3.0
"""Log odds."""


def is_child(film: Film, calibration: Calibration) -> bool:
    if film.header.age is not None:
        return film.header.age < ADULT
    return film.analysis.identity.age < calibration.thresholds.header.child


def check_person(film: Film, matched: Sequence[Film], calibration: Calibration) -> list[Alert]:
    """Where the picture surely contradicts the header's sex or age.

    `matched` are priors known to show the same person. One that fits the same header settles the matter.
    """
    if not _is_legible(film, calibration):
        return []
    limits, header, conflicts = calibration.thresholds.header, film.header, []
    same_sex = [film, *(prior for prior in matched if prior.header.sex == header.sex)]
    if not is_child(film, calibration) and all(sex_conflict(each) > limits.sex for each in same_sex):
        conflicts.append(AlertKind.HEADER.alert("sex", sex=header.sex))
    if header.age is not None:
        ages = [(prior, prior.header.age) for prior in matched if prior.header.age is not None]
        same_age = [film, *(prior for prior, age in ages if abs(age - header.age) < 10)]
        if all(abs(age_offset(each)) > limits.age for each in same_age):
            conflicts.append(AlertKind.HEADER.alert("age", age=int(header.age)))
    return conflicts


def check_view(film: Film, calibration: Calibration) -> list[Alert]:
    sure = view_conflict(film) > calibration.thresholds.header.view
    # Mistaking AP for PA mirrors the film, and that has its own alert.
    if not sure or is_child(film, calibration) or film.analysis.pose.mirrored or not _is_legible(film, calibration):
        return []
    return [AlertKind.HEADER.alert("view", view=film.header.view, seen="PA" if film.header.view == "AP" else "AP")]


def _is_legible(film: Film, calibration: Calibration) -> bool:
    """False for a picture unlike the training films, where the network is confident and wrong."""
    return film.analysis.distance <= calibration.gate.usual


def view_of(film: Film) -> View | None:
    """The header's view unless the picture doubts it, or the picture's where it is sure and the header has none."""
    odds = film.analysis.identity.ap
    seen: View = "AP" if odds > 0 else "PA"
    return seen if seen == film.header.view or (film.header.view is None and abs(odds) > SURE_OF_VIEW) else None
