"""The JSON line that `check`, `audit` and `show` print for each image. Scripts depend on its names."""

from typing import Any

from node.domain.film import Header
from node.domain.result import Result
from node.records.films import Films
from node.records.reports import agreement_of, with_report_alerts
from storage.images import Image

PUBLIC_IDENTITY = {"verdict", "similarity", "misfile_probability", "priors", "reason"}


def stored_line(films: Films, image: Image, file: str | None = None) -> dict[str, Any]:
    """With what a result never holds: how the study's report agrees."""
    header, result = films.header(image) if image.uid else None, with_report_alerts(films.store, image)
    others = (films.header_of(result.likely_owner), films.header_of(result.copy_of)) if result else (None, None)
    line = image_line(header, file, image.status, image.reason, result, *others)
    if agreement := agreement_of(films.store, image.id):
        shown = ((each.kind, each.reason, list(each.sentences)) for each in agreement.disagreements)
        found = [{"kind": kind, "reason": reason, "sentences": sentences} for kind, reason, sentences in shown]
        line["reading"] = {"unread": agreement.unread, "disagreements": found}
        line["notes"] += [f"The report is unread: {agreement.unread}."] * bool(agreement.unread)
    return line


def image_line(
    header: Header | None,
    file: str | None,
    status: str,
    reason: str | None = None,
    result: Result | None = None,
    likely_owner: Header | None = None,
    copy_of: Header | None = None,
) -> dict[str, Any]:
    return {
        **names_of(header),
        "file": file,
        "status": status,
        "reason": reason,
        "alerts": [kind.value for kind in result.reasons] if result else [],
        "identity": result.identity.model_dump(mode="json", include=PUBLIC_IDENTITY) if result else None,
        "findings": [finding.model_dump(mode="json") for finding in result.findings] if result else [],
        "resolved": [finding.model_dump(mode="json") for finding in result.resolved] if result else [],
        "compared_with": result.baseline and result.baseline.sop_instance_uid if result else None,
        "probabilities": result.probabilities if result else {},
        "cardiothoracic": result.heart.model_dump(mode="json") if result and result.heart else None,
        "answers": result.model_dump(mode="json", include={"answers"})["answers"] if result else {},
        "alert_reasons": {kind.value: words for kind, words in result.reasons.items()} if result else {},
        "notes": list(result.notes) if result else [],
        "likely_patient": names_of(likely_owner) if likely_owner else None,
        "copy_of": names_of(copy_of) if copy_of else None,
    }


def names_of(header: Header | None, *more: str) -> dict[str, str | None]:
    fields = "sop_instance_uid", "study_instance_uid", "patient_id", *more
    return {name: getattr(header, name, None) or None for name in fields}
