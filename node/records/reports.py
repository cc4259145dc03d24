"""Reports into the store, and their agreement with the films out of it."""

from collections.abc import Iterable

from node.checks.report_agreement import Agreement
from node.domain.alerts import IN_RESULTS
from node.domain.result import Result
from node.records.alerts import causes_of
from node.records.films import result_of
from node.reports.parser import check_length
from node.reports.report import Report
from storage.alerts import AlertState
from storage.images import Image, Origin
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


def with_patient(store: Store, report: Report) -> Report:
    """A file may name only the study. It is then of the patient who has that study, if only one has."""
    names = () if report.patients else filter(None, (report.study, *report.accessions))
    found = {film.patient for name in names for film in store.images.named(name) if film.patient}
    return report.model_copy(update={"patients": dict.fromkeys(found, "")}) if len(found) == 1 else report


def agreement_of(store: Store, image: int) -> Agreement | None:
    """The report of the film's study as it stands, with its disagreements. None until there is one."""
    stored = store.reports.agreement(image)
    return Agreement.model_validate_json(stored.content) if stored else None


def with_report_alerts(store: Store, image: Image) -> Result | None:
    """The film's result, with the open and confirmed alerts about its report. It is for people, never for the PACS."""
    parts = (part for part in store.alerts.of_image(image.id) if part.kind not in IN_RESULTS)
    alerts, result = causes_of(*(part for part in parts if part.state != AlertState.DISMISSED)), result_of(image)
    return result and result.model_copy(update={"alerts": (*result.alerts, *alerts)})
