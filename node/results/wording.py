"""What a result says, in words that a patient may see in a portal: no diagnosis, and no accusation."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from node.dicom.files.selection import SERIES_PREFIX
from node.domain.result import Finding, Heart, Identity, Result, Verdict

NOT_ASSESSED = "Not assessed: pneumothorax, small nodules, tubes and lines"
INTENDED_USE = (
    "An unverified quality-assurance aid, not a diagnosis. A film with nothing marked is not thereby normal. "
    "Only opacity, effusion and mass are marked, and many are missed."
)
VERDICTS = {verdict: verdict.replace("_", " ").capitalize() for verdict in Verdict}


def series_description(results: Sequence[Result], version: int = 1) -> str:
    """Whether to look, in a few calm words."""
    verdicts = {result.identity.verdict for result in results}
    if rows := [alert.kind.row for result in results for alert in result.alerts]:
        words = max(rows, key=lambda row: row.urgency).request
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
    place = f"{finding.label.capitalize()}, {finding.side + ' ' if finding.side else ''}{finding.zone} zone"
    return f"{place}, {finding.change}" if finding.change else place


def resolved_line(finding: Finding) -> str:
    return f"No longer detected: {finding_line(finding).lower()}"


def comparison_line(result: Result) -> str:
    """It never says "no change": much that can change is not looked for."""
    assert result.baseline is not None
    counts = Counter[str](each.change or "not comparable" for each in result.findings)
    counts["no longer detected"] = len(result.resolved)
    changes = ", ".join(f"{count} {change}" for change, count in counts.items() if count)
    return f"Since the film {dated(result.baseline.date)}: {changes or 'nothing marked on this film'}"


def heart_line(heart: Heart) -> str:
    words = f"Cardiothoracic ratio {heart.ratio:.2f}"
    if not heart.trend:
        return words
    before = heart.earlier[0]
    return f"{words}, {heart.trend} ({before.ratio:.2f} on the film {dated(before.date)})"


def dated(day: date | None) -> str:
    return f"of {day:%Y-%m-%d}" if day else "without a date"
