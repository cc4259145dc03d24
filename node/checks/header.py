"""Does the header fit the picture?"""

from collections.abc import Sequence

from models.calibration.parameters import Calibration
from node.checks.evidence import age_offset, sex_conflict, view_conflict
from node.domain.film import Film, View

ADULT = 18
SURE_OF_VIEW = 3.0
"""Log odds."""


def is_child(film: Film, calibration: Calibration) -> bool:
    if film.header.age is not None:
        return film.header.age < ADULT
    return film.analysis.identity.age < calibration.thresholds.header.child


def check_person(film: Film, matched: Sequence[Film], calibration: Calibration) -> list[str]:
    """Where the picture surely belies the header's sex or age.

    `matched` are priors known to show the same person. One that fits the same header settles the matter.
    """
    if not _is_legible(film, calibration):
        return []
    limits, header, conflicts = calibration.thresholds.header, film.header, []
    same_sex = [film, *(prior for prior in matched if prior.header.sex == header.sex)]
    if not is_child(film, calibration) and all(sex_conflict(each) > limits.sex for each in same_sex):
        conflicts.append(f"The header's sex ({header.sex}) does not fit the picture.")
    if header.age is not None:
        ages = [(prior, prior.header.age) for prior in matched if prior.header.age is not None]
        same_age = [film, *(prior for prior, age in ages if abs(age - header.age) < 10)]
        if all(abs(age_offset(each)) > limits.age for each in same_age):
            conflicts.append(f"The header's age ({int(header.age)}) does not fit the picture.")
    return conflicts


def check_view(film: Film, calibration: Calibration) -> list[str]:
    sure = view_conflict(film) > calibration.thresholds.header.view
    # A mirrored film is what taking AP for PA leaves behind, and it has its own alert.
    if not sure or is_child(film, calibration) or film.analysis.pose.mirrored or not _is_legible(film, calibration):
        return []
    return [f"The header says {film.header.view}, but the picture looks {'PA' if film.header.view == 'AP' else 'AP'}."]


def _is_legible(film: Film, calibration: Calibration) -> bool:
    """The network stays sure of itself on pictures unlike any that it has seen."""
    return film.analysis.distance <= calibration.gate.usual


def view_of(film: Film) -> View | None:
    """The header's view unless the picture doubts it, or the picture's where it is sure and the header has none."""
    odds = film.analysis.identity.ap
    seen: View = "AP" if odds > 0 else "PA"
    return seen if seen == film.header.view or (film.header.view is None and abs(odds) > SURE_OF_VIEW) else None
