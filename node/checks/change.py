"""What has changed since the prior?

Every rule here treats the two films alike, so that swapping them reverses each change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from models.calibration.parameters import Calibration
from models.imaging.geometry import WHOLE, area, covered
from models.imaging.registration import Registration, register, subtraction
from models.numeric import Floats, log_odds
from node.checks.findings import Region, regions, surest_first
from node.checks.header import view_of
from node.domain.film import Film
from node.domain.result import Change, Finding

SAME_PLACE = 0.3
"""The share of the smaller box that two must have in common."""
NEAR, ONE_SIDE = 0.04, 0.22
"""As shares of the picture: how far a registration may be out, and how far apart two things on one side may lie."""
IN_VIEW = 0.8
"""The share of a box that the other film must show."""
TRACE = float(log_odds(np.array(0.2)))
"""A box that the detector scores higher than this is a trace of the finding, even though it is not sent."""
ODDS_NOISE = 2.5
"""The furthest that the detector's log odds move when nothing has changed."""
DENSER = 140
"""The grey of the subtraction, where 128 is no difference, from which a place counts as denser."""
BACKING = 0.25
"""How far the film's own log odds must move with a change of size."""
GROWTH, SLACK = 1.6, 0.01
"""By what factor the area must differ, once both are padded by a share of the picture: small boxes jitter most."""


@dataclass(frozen=True)
class Interval:
    findings: tuple[Finding, ...]
    resolved: tuple[Finding, ...] = ()


def check_change(film: Film, prior: Film, calibration: Calibration, reported: Sequence[Finding] = ()) -> Interval:
    """`reported` is what the prior's own result said, whose tracking UIDs are carried on."""
    now, before = regions(film, calibration), [_as_reported(each, reported) for each in regions(prior, calibration)]
    registration = register(film.analysis, prior.analysis) if any(each.finding for each in now + before) else None
    if registration is None:
        return Interval(surest_first(each.finding for each in now if each.finding))
    ways = registration, registration.inverse
    these = [replace(each, box=ways[0].halfway.place(each.box)) for each in now]
    those = [replace(each, box=ways[1].halfway.place(each.box)) for each in before]
    # An AP film magnifies what lies in front, and is taken lying down, where fluid spreads.
    sizes_compare = view_of(film) is not None and view_of(film) == view_of(prior)
    findings, free = [], [each for each in those if each.finding]
    for own, placed in zip(now, these, strict=True):
        if own.finding:
            could_be_new = partial(_could_be_new, own, film, prior, before, ways[0])
            change = _change(placed, these, those, sizes_compare, could_be_new)
            same = next((each for each in _at(placed, free) if each.label == own.label), own)
            free = [each for each in free if each is not same]
            track = (same.finding or own.finding).tracking_uid
            findings.append(own.finding.model_copy(update={"change": change, "tracking_uid": track}))
    gone = []
    for own, placed in zip(before, those, strict=True):
        could_be_new = partial(_could_be_new, own, prior, film, now, ways[1])
        if own.finding and _change(placed, those, these, sizes_compare, could_be_new) == "new":
            gone.append(own.finding)
    return Interval(surest_first(findings), surest_first(gone))


def _change(
    region: Region,
    own: Sequence[Region],
    other: Sequence[Region],
    sizes_compare: bool,
    could_be_new: Callable[[], bool],
) -> Change | None:
    """How `region`, one of `own`, stands to the other film. None where that cannot be told."""
    there = _at(region, other)
    same = [each for each in there if each.label == region.label]
    if any(each.finding for each in same):
        return _size(region, own, other) if sizes_compare else None
    gap = region.odds - max((each.odds for each in same), default=-np.inf)
    if gap < ODDS_NOISE:
        alike = sizes_compare and gap < ODDS_NOISE / 2 and _growth([region], same) == "stable"
        return "stable" if alike else None
    # What one film calls an opacity, the next may call a mass or an effusion.
    traced = any(each.finding for each in there) or any(
        each.label == region.label and each.odds > TRACE for each in _at(region, other, NEAR)
    )
    return "new" if not traced and could_be_new() else None


def _size(region: Region, own: Sequence[Region], other: Sequence[Region]) -> Change | None:
    """One box may be drawn as two on the next film, so all that touch each other are measured together."""
    sent = [[each for each in side if each.finding and each.label == region.label] for side in (own, other)]
    mine, count = [region], 0
    while len(mine) > count:
        theirs = [each for each in sent[1] if _at(each, mine)]
        mine, count = [each for each in sent[0] if _at(each, theirs)], len(mine)
    if (change := _growth(mine, theirs)) == "stable":
        return change
    # A part that has only just slipped under the threshold has not gone.
    faint = [
        [
            each
            for each in side
            if not each.finding and each.label == region.label and each.odds > TRACE and _at(each, opposite)
        ]
        for side, opposite in ((own, theirs), (other, mine))
    ]
    # Boxes are drawn loosely, above all round fluid, so the film as a whole must have moved the same way.
    backed = (region.film_odds - theirs[0].film_odds) * (1 if change == "larger" else -1) >= BACKING
    return change if backed and change == _growth(mine + faint[0], theirs + faint[1]) else None


def _growth(now: Sequence[Region], before: Sequence[Region]) -> Change:
    ratio = float((area(_boxes(now)).sum() + SLACK) / (area(_boxes(before)).sum() + SLACK))
    return "larger" if ratio > GROWTH else "smaller" if ratio < 1 / GROWTH else "stable"


def _at(region: Region, others: Sequence[Region], margin: float = 0) -> list[Region]:
    """Those in the same place, the nearest first."""
    wider = margin * np.array([-1, -1, 1, 1])
    shares = covered(_boxes([region]) + wider, _boxes(others) + wider)[0]
    # Fluid lies anywhere from the diaphragm up, and each side has one pleural space.
    fluid = [
        region.label == each.label == "effusion" and abs(_middle(region) - _middle(each)) < ONE_SIDE for each in others
    ]
    return [others[index] for index in np.argsort(-shares) if shares[index] >= SAME_PLACE or fluid[index]]


def _middle(region: Region) -> float:
    return (region.box.left + region.box.right) / 2


def _could_be_new(region: Region, film: Film, other: Film, theirs: Sequence[Region], way: Registration) -> bool:
    if covered(np.array([way.place(region.box)]), np.array([WHOLE]))[0, 0] < IN_VIEW:
        return False
    if not any(each.finding and each.label == region.label for each in theirs):
        return True
    # Among several findings the detector drops one now and then, so there the greys must agree.
    if (difference := subtraction(film.analysis, other.analysis)) is None:
        return False
    left, top, right, bottom = region.box.in_pixels(*difference.shape[::-1])
    return bool(difference[top : bottom + 1, left : right + 1].mean() > DENSER)


def _boxes(found: Sequence[Region]) -> Floats:
    return np.array([each.box for each in found]).reshape(-1, 4)


def _as_reported(region: Region, reported: Sequence[Finding]) -> Region:
    own = region.finding
    same = next((each for each in reported if own and (each.label, each.box) == (own.label, own.box)), None)
    return replace(region, finding=same.model_copy(update={"change": None})) if same else region
