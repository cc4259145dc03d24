"""Is this the right patient?"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from models.calibration.parameters import Evidence
from models.calibration.population import lead
from models.numeric import probability
from node.checks.context import Context
from node.checks.evidence import age_offset, gather_evidence, sex_conflict, similarity
from node.checks.header import is_child
from node.domain.alerts import Alert, AlertKind
from node.domain.film import Film
from node.domain.result import Identity, Reference, Verdict

MISFILE_RATE = 0.001
"""The share of films taken to be misfiled, for `misfile_probability`."""
UNMEASURED_BIAS = 0.25
"""A margin of safety, not a fit: the similarity that two strangers' unusual films are allowed to share."""


def check_identity(film: Film, priors: Sequence[Film], context: Context, copies: Collection[int] = ()) -> Identity:
    """Weigh whether `film` shows the person in `priors`, of which those in `copies` are the same exposure."""
    if not priors and not is_child(film, context.calibration):
        if context.priors_missing:
            return Identity(verdict=Verdict.INCONCLUSIVE, reason="The PACS could not be asked for priors.")
        return Identity(verdict=Verdict.NO_PRIOR)
    reason: str | None
    objections = [_objection(film, prior, context, copies) for prior in priors]
    usable = [prior for prior, objection in zip(priors, objections, strict=True) if not objection]
    # A film whose ID is disputed may be another patient's, so nothing is said of it.
    each = {
        prior.header.sop_instance_uid: round(similarity(film, prior, context.population), 4)
        for prior in usable or [prior for prior in priors if not film.header.conflict(prior.header)]
    }
    if is_child(film, context.calibration):
        reason = "The patient is under 18, where the check is untested."
        return Identity(verdict=Verdict.INCONCLUSIVE, priors=each, reason=reason)
    if not usable:
        best = max(each.values(), default=None)
        return Identity(verdict=Verdict.INCONCLUSIVE, similarity=best, priors=each, reason=objections[0])

    thresholds = context.calibration.thresholds
    ahead = nearest_other_lead(film, context)
    evidence = gather_evidence(film, usable, context.population, thresholds.opacity_label, ahead)
    score, without_other = _score(evidence, context), _score(evidence._replace(nearest_other_lead=0), context)
    reason = None
    if without_other < thresholds.identity.match_below:
        # A match to another patient never decides alone: it may be a twin, or one person with two records.
        score = without_other
    if _score(_discounted(evidence, context), context) < thresholds.identity.match_below:
        verdict = Verdict.MATCH
    elif score < context.threshold:
        verdict, reason = Verdict.INCONCLUSIVE, "The films are neither alike nor unlike enough to tell."
    elif all(bool(prior.header.issuer) != bool(film.header.issuer) and _same_id(film, prior) for prior in usable):
        reason = "The priors have this ID from an issuer that may be another hospital."
        return Identity(verdict=Verdict.INCONCLUSIVE, reason=reason)
    else:
        verdict = Verdict.MISMATCH
    return Identity(
        verdict=verdict,
        similarity=round(evidence.similarity, 4),
        misfile_probability=round(probability(score + math.log(MISFILE_RATE / (1 - MISFILE_RATE))), 6),
        priors=each,
        reason=reason,
        score=score,
        impostor_score=_impostor_score(film, evidence, context),
    )


def check_wrong_patient(film: Film, identity: Identity, context: Context) -> list[Alert]:
    if identity.verdict == Verdict.MISMATCH:
        return [AlertKind.WRONG_PATIENT.alert("anatomy")]
    # Where the priors give no evidence, another patient's film may.
    unproven = identity.score is None and not is_child(film, context.calibration)
    if unproven and likely_owner(film, context) and fits_nearest_other_better(film, context):
        return [AlertKind.WRONG_PATIENT.alert("fits_another")]
    return []


def nearest_other_lead(film: Film, context: Context) -> float:
    if context.nearest_other is None:
        return 0
    usual = context.calibration.thresholds.nearest_other.background
    return lead(similarity(film, context.nearest_other, context.population), context.background, usual)


def reference_to(other: Film, film: Film, context: Context) -> Reference:
    return Reference(film=other.id, similarity=round(similarity(film, other, context.population), 4))


def likely_owner(film: Film, context: Context) -> Reference | None:
    """The other patient's film that `film` clearly matches, if there is one."""
    needed = context.calibration.thresholds.nearest_other.named
    if context.nearest_other is None or nearest_other_lead(film, context) < needed:
        return None
    return reference_to(context.nearest_other, film, context)


def fits_nearest_other_better(film: Film, context: Context) -> bool:
    """Whether the picture surely matches the nearest other patient, and fits their sex or age and not its own."""
    needed = context.calibration.thresholds.nearest_other.sure
    if context.nearest_other is None or nearest_other_lead(film, context) < needed:
        return False
    limits, own, theirs = context.calibration.thresholds.header, film.header, context.nearest_other.header
    if sex_conflict(film) > limits.sex_doubt and theirs.sex not in (None, own.sex):
        return True
    if own.age is None or theirs.age is None:
        return False
    elapsed = (own.acquired - theirs.acquired).days / 365.25 if own.acquired and theirs.acquired else 0
    as_theirs = replace(film, header=own.model_copy(update={"age": theirs.age + elapsed}))
    # Two records of one person give one age, so the picture cannot suit one of them much better.
    suits = min(abs(age_offset(as_theirs)), abs(film.analysis.identity.age - theirs.age))
    apart = min(abs(own.age - theirs.age - elapsed), abs(own.age - theirs.age))
    return abs(age_offset(film)) > limits.age_doubt > suits and apart > limits.age_doubt / 2


def _objection(film: Film, prior: Film, context: Context, copies: Collection[int]) -> str | None:
    if conflict := film.header.conflict(prior.header):
        return f"Earlier films with this patient ID have another {conflict}."
    if prior.id in copies:
        return "The only prior is the same exposure, which proves nothing."
    if is_child(prior, context.calibration):
        return "The priors were taken under the age of 18, and bodies change."
    return None


def _discounted(evidence: Evidence, context: Context) -> Evidence:
    """For the claim of a match. Unusual films look alike for being unusual, until the site's own mean is known."""
    usual = context.calibration.gate.usual
    shared = min(evidence.unusual, evidence.priors_unusual) / usual
    unmeasured = 1 - context.population.foreignness(context.calibration.population)
    bias = UNMEASURED_BIAS * unmeasured * float(np.clip((shared - 0.7) / 0.2, 0, 1))
    mean, best = ((each - bias) / (1 - bias) for each in (evidence.similarity, evidence.best_similarity))
    return evidence._replace(similarity=mean, best_similarity=best, nearest_other_lead=0)


def _same_id(film: Film, prior: Film) -> bool:
    return film.header.patient_id == prior.header.patient_id


def _score(evidence: Evidence, context: Context) -> float:
    return float(context.calibration.thresholds.identity.score(np.array(evidence)))


def _impostor_score(film: Film, evidence: Evidence, context: Context) -> float | None:
    if context.impostor is None:
        return None
    centre = context.population.centre
    chance = float(centre(film.analysis.identity.vector) @ centre(context.impostor))
    spread = evidence.best_similarity - evidence.similarity
    planted = evidence._replace(similarity=chance, best_similarity=chance + abs(spread), nearest_other_lead=0)
    return _score(planted, context)
