"""What a result says, in words that a patient may see in a portal: no diagnosis, and no accusation."""

from collections.abc import Sequence

from node.checks.values import AlertKind, Finding, Identity, Result, Verdict
from node.dicom.selection import SERIES_PREFIX

NOT_ASSESSED = "Not assessed: pneumothorax, small nodules, tubes and lines"
INTENDED_USE = (
    "An unverified quality-assurance aid, not a diagnosis. A film with nothing marked is not thereby normal. "
    "Only opacity, effusion and mass are looked for, and many are missed."
)
VERDICTS = {
    Verdict.MATCH: "Match",
    Verdict.MISMATCH: "Mismatch",
    Verdict.INCONCLUSIVE: "Inconclusive",
    Verdict.NO_PRIOR: "No prior",
}
REQUESTS = {
    AlertKind.WRONG_PATIENT: "verify identity",
    AlertKind.DUPLICATE: "verify image",
    AlertKind.ORIENTATION: "verify orientation",
    AlertKind.HEADER: "verify details",
    AlertKind.QUALITY: "verify image quality",
}


def series_description(results: Sequence[Result], version: int = 1) -> str:
    """Whether to look, in a few calm words."""
    verdicts = {result.identity.verdict for result in results}
    if asked := [request for kind, request in REQUESTS.items() if any(result.alert(kind) for result in results)]:
        words = asked[0]
    elif any(result.findings for result in results):
        words = "regions marked"
    elif Verdict.INCONCLUSIVE in verdicts:
        words = "no alerts, inconclusive"
    else:
        words = "no alerts" if Verdict.MATCH in verdicts else "no alerts, no prior"
    return SERIES_PREFIX + words + (f" (replaces result {version - 1})" if version > 1 else "")


def identity_line(identity: Identity) -> str:
    count = len(identity.priors)
    priors = f" ({count} prior{'s' * (count > 1)})" if count else ""
    return f"Identity: {VERDICTS[identity.verdict].lower()}{priors}"


def finding_line(finding: Finding) -> str:
    return f"{finding.label.capitalize()}, {finding.side + ' ' if finding.side else ''}{finding.zone} zone"
