"""Decide who is told of an alert, and put their messages into the outbox."""

import json
import logging
import time
from datetime import datetime
from fnmatch import fnmatchcase

from node.config.settings import Config
from node.domain.alerts import IN_RESULTS, AlertKind
from node.domain.film import Header
from node.notify.messages import alert_message, new_message
from node.records.films import Films
from node.records.status import PAUSED
from node.support.logs import log
from storage.alerts import AlertPart
from storage.images import Origin
from storage.store import Store


def withheld(config: Config, header: Header, received_at: float) -> str | None:
    """Why nothing may be sent about a film, if that is so."""
    if config.silent:
        return "nothing was sent: silent mode"
    age = datetime.fromtimestamp(received_at).date() - header.acquired.date() if header.acquired else None
    if config.max_age_days and age and age.days > config.max_age_days:
        return f"nothing was sent: it is older than {config.max_age_days:g} days"
    return None


def notify(config: Config, films: Films, alert: AlertPart) -> None:
    """Put the alert's messages into the outbox, once."""
    store, now = films.store, time.time()
    with store.transaction():
        image = store.images.get(alert.image)
        repeat = any(part.notified and part.image == alert.image for part in store.alerts.numbered(alert.number))
        if image and not repeat and not withheld(config, header := films.header(image), image.received_at):
            live = image.origin == Origin.FORWARDED
            # A station is not to blame for its reports.
            paused = live and alert.kind in IN_RESULTS and _paused(config, store, alert.station, now)
            # The radiographer can help only with a film that was just taken.
            roles = AlertKind(alert.kind).row.told.keys() - (() if live else {"radiographer"})
            for name, target in config.notify.items():
                concerned = not paused and target.role in roles
                if concerned and any(fnmatchcase(alert.station.upper(), each.upper()) for each in target.stations):
                    message = json.dumps(alert_message(config, target, alert, header))
                    store.outbox.add_message(name, now, message, image.id)
        store.alerts.mark_notified(alert.id)


def resume_quiet_stations(config: Config, store: Store, now: float) -> None:
    for station in store.node_state.under(PAUSED):
        if not store.alerts.count_from(station, now - 60 * config.burst.minutes, IN_RESULTS):
            store.node_state.set(PAUSED + station, None)
            log("station resumed", station=station)


def _paused(config: Config, store: Store, station: str, now: float) -> bool:
    if store.node_state.get(PAUSED + station):
        return True
    if store.alerts.count_from(station, now - 60 * config.burst.minutes, IN_RESULTS) < config.burst.alerts:
        return False
    store.node_state.set(PAUSED + station, now)
    log("station paused", logging.WARNING, station=station)
    words = (
        f"This station raised over {config.burst.alerts} alerts in {config.burst.minutes:g} minutes. Its messages are "
        "paused until it has been quiet for as long. Check its worklist and its image processing."
    )
    for name, target in config.notify.items():
        if target.role == "administrator":
            store.outbox.add_message(name, now, json.dumps(new_message("burst", words, now, station=station)))
    return True
