"""Who is told of an alert, and what they are told."""

import json
import logging
import time
import uuid
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote

from node.checks.values import AlertKind
from node.film import Header
from node.logs import log
from node.records.shelf import Shelf
from node.settings import Config, Notify
from node.status import PAUSED
from storage.alerts import StoredAlert
from storage.images import Origin
from storage.store import Store

ADVICE = {
    "radiographer": "Check the patient's wristband against the worklist. Do not expose again.",
    "administrator": "An image needs review.",
}
# Whatever the role.
ADVICE_OF_KIND: dict[str, str] = {
    AlertKind.READING: "A report and its film may disagree. Please look at both again.",
    AlertKind.QUALITY: "An image is cut off, or its detector may have a fault. Look at it before the next exposure.",
}


def withheld(config: Config, header: Header, received_at: float) -> str | None:
    """Why nothing may be sent about a film, if that is so."""
    if config.silent:
        return "nothing was sent: silent mode"
    age = datetime.fromtimestamp(received_at).date() - header.acquired.date() if header.acquired else None
    if config.max_age_days and age and age.days > config.max_age_days:
        return f"nothing was sent: it is older than {config.max_age_days:g} days"
    return None


def announce(config: Config, shelf: Shelf, alert: StoredAlert) -> None:
    """Put the alert's messages into the outbox, once."""
    store, now = shelf.store, time.time()
    with store.transaction():
        image = store.images.get(alert.image)
        heard = any(part.told and part.image == alert.image for part in store.alerts.numbered(alert.number))
        if image and not heard and not withheld(config, header := shelf.header(image), image.received_at):
            live = image.origin == Origin.FORWARDED
            reading = alert.kind == AlertKind.READING
            # A station is not to blame for its reports.
            paused = live and not reading and _paused(config, store, alert.station, now)
            # The radiographer can help only with a film that was just taken.
            roles = {"administrator", "radiologist" if reading else "radiographer" if live else None}
            for name, target in config.notify.items():
                concerned = not paused and target.role in roles
                if concerned and any(fnmatchcase(alert.station.upper(), each.upper()) for each in target.stations):
                    store.outbox.add(
                        name, now, image=image.id, message=json.dumps(_of_alert(config, target, alert, header))
                    )
        store.alerts.update(alert.id, told=True)


def resume_quiet_stations(config: Config, store: Store, now: float) -> None:
    for station in store.facts.under(PAUSED):
        if not store.alerts.count_from(station, now - 60 * config.burst.minutes):
            store.facts.set(PAUSED + station, None)
            log("station resumed", station=station)


def _paused(config: Config, store: Store, station: str, now: float) -> bool:
    if store.facts.get(PAUSED + station):
        return True
    if store.alerts.count_from(station, now - 60 * config.burst.minutes) < config.burst.alerts:
        return False
    store.facts.set(PAUSED + station, now)
    log("station paused", logging.WARNING, station=station)
    words = (
        f"This station raised over {config.burst.alerts} alerts in {config.burst.minutes:g} minutes. Its messages are "
        "paused until it has been quiet for as long. Check its worklist and its image processing."
    )
    for name, target in config.notify.items():
        if target.role == "administrator":
            store.outbox.add(name, now, message=json.dumps(new_message("burst", words, now, station=station)))
    return True


def new_message(event: str, words: str, at: float, **more: Any) -> dict[str, Any]:
    """`id` stays the same over retries, so that a receiver can drop repeats."""
    when = datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")
    return {"id": str(uuid.uuid4()), "event": event, "time": when, "message": words, **more}


def _of_alert(config: Config, target: Notify, alert: StoredAlert, header: Header) -> dict[str, Any]:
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
