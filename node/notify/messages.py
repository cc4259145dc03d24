"""What a message says."""

import uuid
from datetime import datetime
from typing import Any
from urllib.parse import quote

from node.config.settings import Config, Notify
from node.domain.alerts import AlertKind
from node.domain.film import Header
from storage.alerts import StoredAlert

ADVICE = {
    "radiographer": "Check the patient's wristband against the worklist. Do not expose again.",
    "administrator": "An image needs review.",
}
# Whatever the role.
ADVICE_OF_KIND: dict[str, str] = {
    AlertKind.READING: "A report and its film may disagree. Please look at both again.",
    AlertKind.QUALITY: "An image is cut off, or its detector may have a fault. Look at it before the next exposure.",
}


def new_message(event: str, words: str, at: float, **more: Any) -> dict[str, Any]:
    """`id` stays the same over retries, so that a receiver can drop repeats."""
    when = datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")
    return {"id": str(uuid.uuid4()), "event": event, "time": when, "message": words, **more}


def alert_message(config: Config, target: Notify, alert: StoredAlert, header: Header) -> dict[str, Any]:
    link = config.alert_link and config.alert_link.replace("{number}", str(alert.number))
    link = link and link.replace("{study}", quote(header.study_instance_uid, safe=""))
    details = header.model_dump(include={"patient_id", "accession_number", "study_instance_uid"}) | {"kind": alert.kind}
    return new_message(
        "alert",
        ADVICE_OF_KIND.get(alert.kind) or ADVICE[target.role],
        alert.opened_at,
        number=alert.number,
        station=alert.station,
        link=link,
        **(details if target.patient_details else {}),
    )
