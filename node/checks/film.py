"""Every check on one film. `serve`, `check`, `audit` and `demo` all come through here."""

from collections.abc import Sequence

from models.imaging.geometry import Pose
from node.checks.context import Context
from node.checks.duplicate import check_duplicate, find_copies
from node.checks.findings import check_findings, film_probabilities
from node.checks.header import check_person, check_view, is_child
from node.checks.history import as_baseline, comparable, follow_findings, measure_heart
from node.checks.identity import check_identity, check_wrong_patient, likely_owner, reference_to
from node.checks.orientation import check_orientation
from node.checks.quality import check_coverage
from node.domain.film import Film
from node.domain.result import Result, Verdict


def check_film(film: Film, priors: Sequence[Film], context: Context) -> Result:
    calibration = context.calibration
    copies = find_copies(film, [*priors, *context.lookalikes], calibration.thresholds.copies)
    identity = check_identity(film, priors, context, {copy.id for copy in copies})
    child = is_child(film, calibration)
    # A film that is not surely this patient's, or is an old one again, says nothing of how they are doing.
    history = comparable(film, priors, context) if identity.verdict == Verdict.MATCH and not copies else []
    interval = follow_findings(film, history, context) if history else None
    cut_off, clipped = check_coverage(film)
    result = Result(
        identity=identity,
        findings=interval.findings if interval else () if child else check_findings(film, calibration),
        resolved=interval.resolved if interval else (),
        baseline=as_baseline(history[0], context) if history else None,
        probabilities={} if child else film_probabilities(film, calibration),
        heart=None if child else measure_heart(film, history),
        notes=_notes(film.analysis.pose, child, context.priors_missing and bool(priors)) + clipped,
        compared=tuple(prior.id for prior in priors),
        priors_missing=context.priors_missing,
    )

    if twin := next((copy for copy in copies if copy.header.same_study(film.header)), None):
        # A second processing of one exposure: whatever is wrong with it has been said of the first.
        return result.model_copy(update={"repeats": twin.id})

    # The same instance under another patient has been re-filed, not copied.
    originals = [copy for copy in copies if copy.header.sop_instance_uid != film.header.sop_instance_uid]
    evidence = [prior for prior in priors if prior.header.sop_instance_uid in identity.priors]
    misfits = check_person(film, evidence if identity.verdict == Verdict.MATCH else [], calibration)
    wrong_patient = check_wrong_patient(film, identity, context)
    alerts = (
        *wrong_patient,
        *check_duplicate(originals),
        # Another person's picture explains a header that does not fit it.
        *([] if wrong_patient else misfits),
        *check_view(film, calibration),
        *check_orientation(film, [prior for prior in evidence if prior not in copies]),
        *cut_off,
    )
    owner = likely_owner(film, context) if wrong_patient else None
    copy = reference_to(originals[0], film, context) if originals else None
    return result.model_copy(update={"alerts": alerts, "likely_owner": owner, "copy_of": copy, "misfit": bool(misfits)})


def _notes(pose: Pose, child: bool, priors_missing: bool) -> tuple[str, ...]:
    notes = {
        "The image is stored turned, and was analysed upright.": bool(pose.turns),
        "The image is stored with inverted greys, and was analysed with bone bright.": pose.inverted,
        "The image looks mirrored, so findings are given no side.": pose.mirrored,
        "Findings were not assessed, because the patient is under 18.": child,
        "The PACS could not be asked for further priors.": priors_missing,
    }
    return tuple(note for note, applies in notes.items() if applies)
