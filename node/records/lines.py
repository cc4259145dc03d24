"""The JSON line that `check`, `audit` and `show` print for each image. Scripts depend on its names."""

from typing import Any

from node.domain.film import Header
from node.domain.result import Result

PUBLIC_IDENTITY = {"verdict", "similarity", "misfile_probability", "priors", "reason"}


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
        **_names(header),
        "file": file,
        "status": status,
        "reason": reason,
        "alerts": [alert.kind.value for alert in result.alerts] if result else [],
        "identity": result.identity.model_dump(mode="json", include=PUBLIC_IDENTITY) if result else None,
        "findings": [finding.model_dump(mode="json") for finding in result.findings] if result else [],
        "resolved": [finding.model_dump(mode="json") for finding in result.resolved] if result else [],
        "compared_with": result.baseline and result.baseline.sop_instance_uid if result else None,
        "probabilities": result.probabilities if result else {},
        "cardiothoracic": result.heart.model_dump(mode="json") if result and result.heart else None,
        "answers": result.model_dump(mode="json", include={"answers"})["answers"] if result else {},
        "alert_reasons": {alert.kind.value: alert.reason for alert in result.alerts} if result else {},
        "notes": list(result.notes) if result else [],
        "likely_patient": _names(likely_owner) if likely_owner else None,
        "copy_of": _names(copy_of) if copy_of else None,
    }


def _names(header: Header | None) -> dict[str, str | None]:
    fields = "sop_instance_uid", "study_instance_uid", "patient_id"
    return {name: getattr(header, name, None) or None for name in fields}
