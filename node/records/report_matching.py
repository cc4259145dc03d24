"""Match reports to studies, whichever came first, and keep the reading alerts in step with both."""

import hashlib
import logging
import time
from collections.abc import Sequence

from node.checks.report_agreement import Agreement, Seen, check_agreement, sure_enough
from node.config.settings import PACS, Reports
from node.domain.alerts import AlertKind
from node.records.films import Films
from node.records.reports import agreement_of
from node.reports.parser import parse
from node.reports.report import Report, standing
from node.reports.vocabulary import load_vocabulary
from node.support.logs import locate_error, log
from storage.alerts import AlertState
from storage.errors import StoreError
from storage.images import Image, Origin, Status
from storage.reports import StoredAgreement, StoredReport

REVIEWS_REMEMBERED = 2000
PATIENTS_AT_ONCE = 20


def report_of(films: Films, stored: StoredReport) -> Report:
    """With one name for each issuer, as a film's header has."""
    report = Report.model_validate_json(stored.content)
    named = {patient: issuer and films.issuer_of(issuer, PACS) for patient, issuer in report.patients.items()}
    return report.model_copy(update={"patients": named})


class ReportMatcher:
    """A patient's reports are pending from when one comes, or a film's result changes, until they are weighed."""

    def __init__(self, films: Films, settings: Reports) -> None:
        self._films, self._store = films, films.store
        self._vocabulary, self._budget = load_vocabulary(settings.vocabulary), settings.false_alerts_per_thousand / 1000

    def step(self) -> bool:
        """Returns whether there was anything to weigh."""
        reports, sure = self._store.reports, None
        for _ in range(PATIENTS_AT_ONCE):
            if (patient := reports.next_pending()) is None:
                break
            sure = sure or sure_enough(self._budget, *reports.dismissed_doubts(REVIEWS_REMEMBERED))
            try:
                with self._store.records_lock, self._store.transaction():
                    reports.set_pending(patient, False)
                    self._weigh_patient(patient, sure)
            except StoreError:
                raise
            except Exception as error:  # noqa: BLE001 - or this patient would block all behind; it is tried at their next film
                reports.set_pending(patient, False)
                log("report not weighed", logging.ERROR, error=locate_error(error))
        return sure is not None

    def finish(self) -> None:
        while self.step():
            pass

    def _weigh_patient(self, patient: str, sure: float) -> None:
        reports = [(each, report_of(self._films, each)) for each in self._store.reports.of_patient(patient)]
        studies: dict[tuple[str, str], list[Image]] = {}
        for image in self._store.images.of_patient(patient):
            # A prior that was only fetched has no result to weigh.
            if image.status == Status.ANALYSED and (image.origin != Origin.FETCHED or image.result):
                studies.setdefault((image.study, self._films.header(image).issuer), []).append(image)
        for images in studies.values():
            headers = [self._films.header(image) for image in images]
            own = [(stored, report) for stored, report in reports if any(map(report.is_about, headers))]
            for stored, _ in own:
                if stored.image is None:
                    self._store.reports.match(stored.id, images[0].id)
            films = [film for image in images if (film := self._seen(image))]
            # The check of a film that is still waiting will bring the study here again.
            if own and len(films) == len(images):
                self._weigh_study(own, films, sure)

    def _seen(self, image: Image) -> Seen | None:
        if not (film := self._films.checked(image)):
            return None
        earlier = [prior for prior in film.named_priors if not prior.same_study(film.header)]
        day = film.header.acquired
        # Later films may have vouched for it, and the radiologist could not have seen those.
        has_priors = any(day and prior.acquired and prior.acquired < day for prior in earlier)
        return Seen(image.id, film.header, film.result, has_priors)

    def _weigh_study(self, reports: Sequence[tuple[StoredReport, Report]], films: Sequence[Seen], sure: float) -> None:
        weighed = [[stored.id for stored, _ in reports], [(each.id, each.header, each.result) for each in films]]
        basis, before = hashlib.sha256(repr(weighed).encode()).hexdigest(), self._store.reports.reading(films[0].id)
        if before and before.basis == basis:
            return
        report = standing([report for _, report in reports], self._vocabulary)
        reading = Agreement(text="", unread="it has been withdrawn")
        if report:
            reading = check_agreement(report, parse(report.text, self._vocabulary), films, sure)
        earlier = agreement_of(self._store, films[0].id)
        # Nobody is called about what an audit finds.
        told = all(stored.origin == Origin.AUDITED for stored, _ in reports)
        self._enter(films, reading, amended=earlier is not None and earlier.text != reading.text, told=told)
        doubts = [each.doubt for each in reading.disagreements if each.doubt is not None]
        doubt = max(doubts) if doubts and len(doubts) == len(reading.disagreements) else None
        for film in films:
            self._store.reports.save_agreement(StoredAgreement(film.id, basis, doubt, reading.model_dump_json()))

    def _enter(self, films: Sequence[Seen], reading: Agreement, amended: bool, told: bool) -> None:
        """A study has one open alert at most, and what a reviewer has settled is not raised again."""
        alerts, now = self._store.alerts, time.time()
        own = [alert for film in films for alert in alerts.of_image(film.id) if alert.kind == AlertKind.READING]
        settled = " ".join(alert.reason for alert in own if alert.state != AlertState.OPEN)
        fresh = [each for each in reading.disagreements if each.reason not in settled]
        reason = " ".join(each.reason + "".join(f' "{words}"' for words in each.sentences[:2]) for each in fresh)
        for alert in own:
            stands = any(each.reason in alert.reason for each in reading.disagreements)
            if alert.state == AlertState.OPEN and fresh:
                alerts.update(alert.id, reason=reason, image=fresh[0].film)
                fresh = []
            elif alert.state == AlertState.OPEN or (alert.state == AlertState.CONFIRMED and amended and not stands):
                alerts.close(alert, AlertState.CORRECTED if amended else AlertState.WITHDRAWN, now)
        if fresh:
            station = next(film.header.station for film in films if film.id == fresh[0].film)
            alerts.open(fresh[0].film, AlertKind.READING.value, reason, station, now, None, told)
