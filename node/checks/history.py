"""Set a film beside the patient's earlier ones: which to compare with, and how findings and heart have moved."""

from collections.abc import Sequence
from dataclasses import replace

from models.imaging.anatomy import breath, cardiothoracic_ratio
from node.checks.change import Interval, check_change
from node.checks.context import Context
from node.checks.findings import check_findings
from node.checks.header import view_of
from node.checks.identity import check_identity
from node.domain.film import Film
from node.domain.result import Baseline, Earlier, Heart, Ratio, Verdict

RATIO_NOISE = 0.07
"""Breath and heartbeat move the ratio by up to about this much between two normal films."""
OTHER_BREATH = 1.08


def comparable(film: Film, priors: Sequence[Film], context: Context) -> list[Film]:
    """The priors of other studies that match `film` each by itself: the baseline, then the rest, nearest in time first.

    The baseline is the nearest, unless one in the film's own view is no more than twice as long ago.
    """
    matched = [
        prior
        for prior in priors
        if (context.earlier is None or prior.id in context.earlier)
        and not prior.header.same_study(film.header)
        and min(film.analysis.identity.upright, prior.analysis.identity.upright) >= 0.5
        and check_identity(film, [prior], context).verdict == Verdict.MATCH
    ]
    matched.sort(key=lambda prior: _days_apart(film, prior))
    recent = (prior for prior in matched if _days_apart(film, prior) <= 2 * _days_apart(film, matched[0]))
    baseline = next((prior for prior in recent if view_of(prior) == view_of(film)), None)
    return sorted(matched, key=lambda prior: prior is not baseline)


def follow_findings(film: Film, history: Sequence[Film], context: Context) -> Interval:
    """Change since the first of `history`. A finding that was too faint there takes its track from an older film."""
    reported = context.earlier or {}
    interval = check_change(film, history[0], context.calibration, reported.get(history[0].id, ()))
    findings, fresh = list(interval.findings), check_findings(film, context.calibration)
    for prior in history[1:]:
        untracked = (index for index, each in enumerate(findings) if each.tracking_uid == fresh[index].tracking_uid)
        lost = [index for index in untracked if findings[index].change != "new"]
        older = check_change(film, prior, context.calibration, reported.get(prior.id, ())).findings if lost else ()
        for index in lost:
            if all(each.tracking_uid != older[index].tracking_uid for each in findings):
                findings[index] = findings[index].model_copy(update={"tracking_uid": older[index].tracking_uid})
    return replace(interval, findings=tuple(findings))


def measure_heart(film: Film, history: Sequence[Film]) -> Heart | None:
    if (ratio := _ratio(film)) is None:
        return None
    in_order = sorted(history, key=lambda prior: _days_apart(film, prior))
    before = {prior: measured for prior in in_order if (measured := _ratio(prior)) is not None}
    earlier = tuple(Ratio(**dict(_named(prior)), ratio=measured) for prior, measured in before.items())
    if not earlier:
        return Heart(ratio=ratio)
    if abs(moved := round(ratio - earlier[0].ratio, 2)) <= RATIO_NOISE:
        return Heart(ratio=ratio, trend="stable", earlier=earlier)
    # On a shallower breath the same heart lies flatter and looks wider.
    now, then = (breath(each.analysis.anatomy, *each.analysis.pixels.shape) or 1 for each in (film, next(iter(before))))
    explained = (then / now if moved > 0 else now / then) > OTHER_BREATH
    return Heart(ratio=ratio, trend=None if explained else "larger" if moved > 0 else "smaller", earlier=earlier)


def as_baseline(prior: Film, context: Context) -> Baseline:
    return Baseline(**dict(_named(prior)), film=prior.id, findings=check_findings(prior, context.calibration))


def _named(prior: Film) -> Earlier:
    header = prior.header
    return Earlier(sop_instance_uid=header.sop_instance_uid, date=header.acquired and header.acquired.date())


def _ratio(film: Film) -> float | None:
    """On PA films only: an AP film magnifies the heart."""
    ratio = cardiothoracic_ratio(film.analysis.anatomy) if view_of(film) == "PA" else None
    return ratio and round(ratio, 2)


def _days_apart(film: Film, prior: Film) -> float:
    one, other = film.header.acquired, prior.header.acquired
    return abs((one - other).total_seconds()) / 86_400 if one and other else float("inf")
