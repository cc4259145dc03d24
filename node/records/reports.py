"""Reports into the store, and readings out of it."""

from collections.abc import Iterable, Sequence
from typing import Any

from node.checks.report_agreement import Agreement
from node.domain.alerts import AlertKind
from node.reports.parser import check_length
from node.reports.report import Report
from storage.alerts import AlertState, StoredAlert
from storage.images import Origin
from storage.store import Store


def keep_reports(store: Store, reports: Iterable[Report], origin: Origin, now: float) -> int:
    """All or none. Returns how many are new. One without a patient could never be forgotten, and is not kept."""
    kept = 0
    with store.transaction():
        for report in reports:
            check_length(report.text)
            if report.patients:
                kept += store.reports.add(report.digest, origin.value, now, report.model_dump_json(), report.patients)
    return kept


def with_patients(store: Store, reports: Sequence[Report]) -> list[Report]:
    """A file may name only the study. It is then of the patient who has that study, if only one has."""
    if all(report.patients for report in reports):
        return list(reports)
    owners: dict[str, set[str]] = {}
    for film in store.db.rows(
        """SELECT patient, study, header ->> 'accession_number' accession FROM images
        WHERE status = 'analysed' AND patient IS NOT NULL"""
    ):
        for name in filter(None, (film["study"], film["accession"])):
            owners.setdefault(name, set()).add(film["patient"])

    def owned(report: Report) -> Report:
        found = {patient for name in (report.study, *report.accessions) for patient in owners.get(name, ())}
        return report.model_copy(update={"patients": dict.fromkeys(found, "")}) if len(found) == 1 else report

    return [report if report.patients else owned(report) for report in reports]


def agreement_of(store: Store, image: int) -> Agreement | None:
    """The report of the film's study as it stands, with its disagreements. None until there is one."""
    stored = store.reports.reading(image)
    return Agreement.model_validate_json(stored.content) if stored else None


def reading_alerts(store: Store, image: int) -> list[StoredAlert]:
    """Those that are open or confirmed."""
    own = (alert for alert in store.alerts.of_image(image) if alert.kind == AlertKind.READING)
    return [alert for alert in own if alert.state != AlertState.DISMISSED]


def with_agreement(line: dict[str, Any], store: Store, image: int) -> dict[str, Any]:
    """A film's JSON line, with what its result never holds."""
    if reading := agreement_of(store, image):
        public = {"kind", "reason", "sentences"}
        found = [each.model_dump(mode="json", include=public) for each in reading.disagreements]
        line = line | {"reading": {"unread": reading.unread, "disagreements": found}}
        if reading.unread:
            line["notes"] = [*line["notes"], f"The report is unread: {reading.unread}."]
    if alerts := reading_alerts(store, image):
        reasons = {AlertKind.READING.value: " ".join(alert.reason for alert in alerts)}
        line = line | {"alerts": [*line["alerts"], *reasons], "alert_reasons": line["alert_reasons"] | reasons}
    return line
