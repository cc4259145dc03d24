"""Alerts as the administrator sees them, one for each mistake with its films; and reports likewise."""

from typing import Any

from node.domain.alerts import AlertKind
from node.records.films import Films
from node.records.reports import agreement_of
from node.reports.report import Report
from storage.alerts import AlertState, StoredAlert
from storage.reports import StoredReport
from storage.store import Store


def alert_lines(films: Films, state: AlertState | None) -> list[dict[str, Any]]:
    numbers: dict[int, list[StoredAlert]] = {}
    for part in films.store.alerts.in_state(state):
        numbers.setdefault(part.number, []).append(part)
    return [alert_line(films, parts) for _, parts in sorted(numbers.items())]


def alert_line(films: Films, parts: list[StoredAlert]) -> dict[str, Any]:
    # Where an alert has moved, it is about the film that it moved to.
    parts = [part for part in parts if part.state != AlertState.WITHDRAWN] or parts
    first = min(parts, key=lambda part: list(AlertKind).index(AlertKind(part.kind)))
    images = filter(None, map(films.store.images.get, dict.fromkeys(part.image for part in [first, *parts])))
    listed = [
        films.line(image) | {"accession_number": films.header(image).accession_number or None} for image in images
    ]
    return {
        "number": first.number,
        "kind": first.kind,
        "state": first.state,
        "reason": " ".join(dict.fromkeys(part.reason for part in parts)),
        "swap": len({film["patient_id"] for film in listed}) > 1,
        "station": first.station or None,
        "opened": first.opened_at,
        "closed": first.closed_at,
        "reviewer": first.reviewer,
        "note": first.note,
        **{name: listed[0][name] for name in ("patient_id", "study_instance_uid", "sop_instance_uid")},
        "films": listed,
    }


def report_line(store: Store, stored: StoredReport) -> dict[str, Any]:
    """Its state is that of its study's report as it now stands, with any addenda."""
    report = Report.model_validate_json(stored.content)
    image = store.images.get(stored.image) if stored.image else None
    reading = agreement_of(store, image.id) if image else None
    if reading is None:
        state, reason = ("waiting", None) if image else ("unmatched", "no film has this patient and study")
    elif reading.disagreements:
        state, reason = "disagrees", " ".join(each.reason for each in reading.disagreements)
    else:
        state, reason = "unread" if reading.unread else "weighed", reading.unread
    return {
        "patient_ids": report.patients,
        "accession_numbers": report.accessions,
        "study_instance_uid": image.study if image else report.study or None,
        "state": state,
        "reason": reason,
    }
