"""Alerts as the administrator sees them: one for each mistake, with its films."""

from typing import Any

from node.checks.values import AlertKind
from node.records.shelf import Shelf
from storage.alerts import AlertState, StoredAlert


def alert_lines(shelf: Shelf, state: AlertState | None) -> list[dict[str, Any]]:
    numbers: dict[int, list[StoredAlert]] = {}
    for part in shelf.store.alerts.in_state(state):
        numbers.setdefault(part.number, []).append(part)
    return [_line(shelf, parts) for _, parts in sorted(numbers.items())]


def _line(shelf: Shelf, parts: list[StoredAlert]) -> dict[str, Any]:
    # Where an alert has moved, it is about the film that it moved to.
    parts = [part for part in parts if part.state != AlertState.WITHDRAWN] or parts
    first = min(parts, key=lambda part: list(AlertKind).index(AlertKind(part.kind)))
    images = filter(None, map(shelf.store.images.get, dict.fromkeys(part.image for part in [first, *parts])))
    films = [shelf.line(image) | {"accession_number": shelf.header(image).accession_number or None} for image in images]
    return {
        "number": first.number,
        "kind": first.kind,
        "state": first.state,
        "reason": " ".join(dict.fromkeys(part.reason for part in parts)),
        "swap": len({film["patient_id"] for film in films}) > 1,
        "station": first.station or None,
        "opened": first.opened_at,
        "closed": first.closed_at,
        "reviewer": first.reviewer,
        "note": first.note,
        **{name: films[0][name] for name in ("patient_id", "study_instance_uid", "sop_instance_uid")},
        "films": films,
    }
