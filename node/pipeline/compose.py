"""Once a study is quiet, make its result, unless the last one says the same."""

import json
import time
from collections.abc import Collection, Sequence

from pydicom import Dataset

from models.inference.manifest import Manifest
from node.config.settings import Config
from node.dicom.files.writer import encode
from node.domain.checked import CheckedFilm, outcome_of
from node.pipeline.analyse import outcome_of_images
from node.pipeline.notify import withheld
from node.pipeline.worker import attempt
from node.records.films import Films
from node.results.attachments import KINDS, attachments
from node.results.structured_report import Predecessor, build_report
from storage.images import Image, Origin
from storage.outbox import StoredResult
from storage.store import Store
from storage.studies import State, Study


class ComposeStage:
    def __init__(self, config: Config, films: Films, manifest: Manifest) -> None:
        self._config, self._films, self._store, self._manifest = config, films, films.store, manifest

    def step(self) -> bool:
        now = time.time()
        quiet = self._store.studies.uncomposed(now, quiet_since=now - self._config.quiet_seconds)
        return attempt(self._store, quiet, self._compose)

    def _compose(self, study: Study) -> None:
        images = self._store.images.of_study(study.uid)
        patients: dict[str, list[tuple[Image, CheckedFilm]]] = {}
        for image in images:
            if image.origin == Origin.FORWARDED and (film := self._films.checked(image)) and not film.result.repeats:
                patients.setdefault(film.header.patient_id, []).append((image, film))
        earlier = self._store.results.of_study(study.uid)
        left = self._left(earlier)
        withholding = {
            patient: withheld(self._config, own[0][1].header, study.first_at) for patient, own in patients.items()
        }
        routes = {
            patient: []
            if withholding[patient]
            else sorted({name for image, _ in own for name in json.loads(image.route or "[]")})
            for patient, own in patients.items()
        }
        drafts = {
            patient: self._draft(own, left, patients, bool(routes[patient]))
            for patient, own in patients.items()
            if not any(
                old.current and (old.patient, old.outcome) == (patient, outcome_of([film for _, film in own]))
                for old in earlier
            )
        }
        state, reason = outcome_of_images(images)
        if not patients and state == State.WAITING:
            state, reason = State.SKIPPED, "its films were analysed by another model, or are repeats"
        with self._store.transaction():
            if self._store.studies.get(study.uid) != study or self._left(earlier) != left:
                return
            for old in earlier:
                if old.current and (old.patient not in patients or old.patient in drafts):
                    self._store.results.drop_unoffered(old.id)
                    self._store.results.set_current(old.id, False)
            for patient, own in patients.items():
                for draft in drafts.get(patient, ()):
                    self._keep(patient, draft, outcome_of([film for _, film in own]), routes[patient])
                reason = reason or withholding[patient]
            self._store.studies.move(
                study, State.SENDING if patients else state, reason=reason, composed=study.revision
            )
            finish(self._store, study.uid)

    def _draft(
        self,
        own: Sequence[tuple[Image, CheckedFilm]],
        left: Sequence[StoredResult],
        patients: Collection[str],
        sent: bool,
    ) -> list[Dataset]:
        """The report, and what goes with one that is to be sent."""
        config, films = self._config, [film for _, film in own]
        # After a re-filing, the result to supersede is the one that was filed under the former patient.
        line = [old for old in left if old.patient == films[0].header.patient_id or old.patient not in patients]
        predecessor = Predecessor(line[-1].uid, line[-1].series, len(line)) if line else None
        report = build_report(films, self._manifest, predecessor, config.sr_class == "comprehensive-3d")
        shown = [(image.id, film) for image, film in own if sent]
        return [report, *attachments(report, shown, self._films.film, config.picture, config.presentation_state)]

    def _left(self, results: Sequence[StoredResult]) -> list[StoredResult]:
        """The reports that may have reached a PACS."""
        return [
            old
            for old in results
            if old.kind == "report" and any(each.offered for each in self._store.outbox.of_result(old.id))
        ]

    def _keep(self, patient: str, report: Dataset, outcome: str, route: Sequence[str]) -> None:
        now = time.time()
        result = self._store.results.add(
            uid=str(report.SOPInstanceUID),
            kind=KINDS[report.Modality],
            series=str(report.SeriesInstanceUID),
            study=str(report.StudyInstanceUID),
            patient=patient,
            outcome=outcome,
            description=report.SeriesDescription,
            created_at=now,
            content=encode(report),
        )
        for destination in route:
            self._store.outbox.add(destination, now, result=result)


def finish(store: Store, uid: str) -> None:
    """A study is done once every destination has every result."""
    study = store.studies.get(uid)
    if study and study.state == State.SENDING and study.composed == study.revision and not store.outbox.owes(uid):
        store.studies.move(study, State.DONE, reason=study.reason)
        store.results.drop_pictures(uid)
