"""Match reports to studies, whichever came first, and keep the reading alerts in step with both."""

import hashlib
import logging
import time
from collections.abc import Sequence
from typing import NamedTuple

from node.checks.report_agreement import Agreement, check_agreement, sure_enough
from node.config.settings import PACS, Reports
from node.domain.alerts import AlertKind
from node.domain.result import CheckedFilm
from node.records.alerts import Alerts
from node.records.films import Films
from node.records.reports import keep_reports, with_patient
from node.reports.parser import parse
from node.reports.report import Report, standing
from node.reports.vocabulary import load_vocabulary
from node.support.logs import locate_error, log
from storage.errors import StoreError
from storage.images import Image, Origin
from storage.reports import StoredAgreement, StoredReport

REVIEWS_REMEMBERED = 2000
PATIENTS_AT_ONCE, REPORTS_AT_ONCE = 20, 200


class Imported(NamedTuple):
    """Counts of reports."""

    new: int
    matched: int
    without_patient: int


def report_of(films: Films, stored: StoredReport) -> Report:
    """With one name for each issuer, as a film's header has."""
    report = Report.model_validate_json(stored.content)
    named = {patient: issuer and films.issuer_of(issuer, PACS) for patient, issuer in report.patients.items()}
    return report.model_copy(update={"patients": named})


class ReportMatcher:
    """A patient's reports are pending from when one comes, or a film's result changes, until they are compared."""

    def __init__(self, films: Films, settings: Reports) -> None:
        self._films, self._store, self._alerts = films, films.store, Alerts(films)
        self._vocabulary, self._budget = load_vocabulary(settings.vocabulary), settings.false_alerts_per_thousand / 1000

    def step(self) -> bool:
        """Returns whether any were pending."""
        table, sure = self._store.reports, None
        for _ in range(PATIENTS_AT_ONCE):
            if (patient := table.next_pending()) is None:
                break
            sure = sure or sure_enough(self._budget, *table.dismissed_doubts(AlertKind.READING, REVIEWS_REMEMBERED))
            with self._store.records_lock:
                stored = table.of_patient(patient)
                try:
                    self._match_patient(patient, stored, sure)
                except StoreError:
                    raise
                except Exception as error:  # noqa: BLE001 - it must not block other patients, and is tried at the next film
                    log("report not weighed", logging.ERROR, error=locate_error(error))
                table.clear_pending(patient, max((report.id for report in stored), default=0))
        return sure is not None

    def import_reports(self, reports: Sequence[Report]) -> Imported:
        """Keep reports from files, and compare all that are pending. Nobody gets a message about these."""
        reports = [with_patient(self._store, report) for report in reports]
        # In small transactions, so that a running node is not kept from its store.
        lots = (reports[start : start + REPORTS_AT_ONCE] for start in range(0, len(reports), REPORTS_AT_ONCE))
        new = sum(keep_reports(self._store, lot, Origin.AUDITED, time.time()) for lot in lots)
        while self.step():
            pass
        matched = sum(self._store.reports.is_matched(report.digest) for report in reports)
        return Imported(new, matched, sum(not report.patients for report in reports))

    def _match_patient(self, patient: str, stored: Sequence[StoredReport], sure: float) -> None:
        reports = [(each, report_of(self._films, each)) for each in stored]
        studies: dict[tuple[str, str], list[Image]] = {}
        for image in self._store.images.of_patient(patient):
            # A prior that was only fetched has no result to compare.
            if image.is_film and (image.origin != Origin.FETCHED or image.result):
                studies.setdefault((image.study, self._films.header(image).issuer), []).append(image)
        for images in studies.values():
            headers = [self._films.header(image) for image in images]
            own = [(each, report) for each, report in reports if any(map(report.is_about, headers))]
            for each, _ in own:
                if each.image is None:
                    self._store.reports.match(each.id, images[0].id)
            films = [film for image in images if own and (film := self._films.checked(image))]
            # The check of a film that is still waiting will bring the study here again.
            if len(films) == len(images):
                self._compare(own, films, sure)

    def _compare(
        self, reports: Sequence[tuple[StoredReport, Report]], films: Sequence[CheckedFilm], sure: float
    ) -> None:
        inputs = [[stored.id for stored, _ in reports], [(each.id, each.header, each.result) for each in films]]
        basis, before = hashlib.sha256(repr(inputs).encode()).hexdigest(), self._store.reports.agreement(films[0].id)
        if before and before.basis == basis:
            return
        agreement = Agreement(text="", unread="it has been withdrawn")
        if report := standing([report for _, report in reports], self._vocabulary):
            agreement = check_agreement(report, parse(report.text, self._vocabulary), films, sure)
        amended = before is not None and Agreement.model_validate_json(before.content).text != agreement.text
        doubts = [each.doubt for each in agreement.disagreements if each.doubt is not None]
        doubt = max(doubts) if doubts and len(doubts) == len(agreement.disagreements) else None
        found = [(each.film, each.alert) for each in agreement.disagreements]
        # Nobody is called about what an audit finds.
        audited = all(stored.origin == Origin.AUDITED for stored, _ in reports)
        with self._store.transaction():
            stations = {film.id: film.header.station for film in films}
            self._alerts.follow_report(stations, found, amended, time.time(), notified=audited)
            for film in films:
                self._store.reports.save_agreement(StoredAgreement(film.id, basis, doubt, agreement.model_dump_json()))
