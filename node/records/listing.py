"""Alerts, studies and reports as the JSON lines that the commands print."""

from typing import Any

from node.records.alert_groups import AlertGroup, group_of
from node.records.films import Films
from node.records.lines import names_of, stored_line
from node.records.reports import agreement_of
from node.reports.report import Report
from node.support.wording import moment
from storage.alerts import AlertState
from storage.reports import StoredReport
from storage.store import Store


def alert_lines(films: Films, state: AlertState | None) -> list[dict[str, Any]]:
    numbers = sorted({part.number for part in films.store.alerts.in_state(state)})
    groups = filter(None, (group_of(films.store, number) for number in numbers))
    return [_alert_line(films, group) for group in groups if state in (None, group.first.state)]


def _alert_line(films: Films, group: AlertGroup) -> dict[str, Any]:
    first, images = group.first, filter(None, map(films.store.images.get, group.images))
    lines = [stored_line(films, each) | names_of(films.header(each), "accession_number") for each in images]
    return {
        "number": first.number,
        "kind": first.kind,
        "state": first.state,
        "reason": group.reason,
        "swap": len({line["patient_id"] for line in lines}) > 1,
        "station": first.station or None,
        "opened": moment(first.opened_at),
        "closed": moment(first.closed_at),
        "reviewer": first.reviewer,
        "note": first.note,
        **{name: lines[0][name] for name in ("patient_id", "study_instance_uid", "sop_instance_uid")},
        "films": lines,
    }


def report_line(store: Store, stored: StoredReport) -> dict[str, Any]:
    """Its state is that of its study's report as it now stands, with any addenda."""
    report = Report.model_validate_json(stored.content)
    image = store.images.get(stored.image) if stored.image else None
    agreement = agreement_of(store, image.id) if image else None
    if agreement is None:
        state, reason = ("waiting", None) if image else ("unmatched", "no film has this patient and study")
    elif agreement.disagreements:
        state, reason = "disagrees", " ".join(each.reason for each in agreement.disagreements)
    else:
        state, reason = "unread" if agreement.unread else "weighed", agreement.unread
    return {
        "patient_ids": report.patients,
        "accession_numbers": report.accessions,
        "study_instance_uid": image.study if image else report.study or None,
        "state": state,
        "reason": reason,
        "received": moment(stored.received_at),
    }
