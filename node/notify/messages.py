"""What a message says."""

import uuid
from typing import Any
from urllib.parse import quote

from node.config.settings import Config, Notify
from node.domain.alerts import AlertKind
from node.domain.film import Header
from node.support.wording import moment
from storage.alerts import AlertPart


def new_message(event: str, words: str, at: float, **more: Any) -> dict[str, Any]:
    """`id` stays the same over retries, so that a receiver can drop repeats."""
    return {"id": str(uuid.uuid4()), "event": event, "time": moment(at), "message": words, **more}


def alert_message(config: Config, target: Notify, alert: AlertPart, header: Header) -> dict[str, Any]:
    link = config.alert_link and config.alert_link.replace("{number}", str(alert.number))
    link = link and link.replace("{study}", quote(header.study_instance_uid, safe=""))
    details = header.model_dump(include={"patient_id", "accession_number", "study_instance_uid"}) | {"kind": alert.kind}
    about = {"number": alert.number, "station": alert.station, "link": link}
    about |= details if target.patient_details else {}
    return new_message("alert", AlertKind(alert.kind).row.told[target.role], alert.opened_at, **about)
