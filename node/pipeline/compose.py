"""Once a study is quiet, make its result, unless the last one says the same."""

import itertools
import json
import time
from collections.abc import Collection, Sequence

from pydicom import Dataset

from models.inference.manifest import Manifest
from node.config.settings import Config
from node.dicom.files.values import encode
from node.domain.result import CheckedFilm, outcome_of
from node.pipeline.analyse import outcome_of_images
from node.pipeline.notify import withheld
from node.pipeline.worker import attempt
from node.records.films import Films
from node.results.attachments import KINDS, attachments
from node.results.structured_report import Predecessor, build_report
from storage.images import Origin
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
        images, results = self._store.images.of_study(study.uid), self._store.results
        patients: dict[str, list[CheckedFilm]] = {}
        routes: dict[str, set[str]] = {}
        for image in images:
            if image.origin == Origin.FORWARDED and (film := self._films.checked(image)) and not film.result.repeats:
                patients.setdefault(film.header.patient_id, []).append(film)
                routes.setdefault(film.header.patient_id, set()).update(json.loads(image.route or "[]"))
        state, reason = outcome_of_images(images)
        if not patients and state == State.WAITING:
            state, reason = State.SKIPPED, "its films were analysed by another model, or are repeats"
        earlier, drafts = results.of_study(study.uid), {}
        offered = self._offered(earlier)
        for patient, films in patients.items():
            if why := withheld(self._config, films[0].header, study.first_at):
                routes[patient], reason = set(), reason or why
            if not any(old.current and (old.patient, old.outcome) == (patient, outcome_of(films)) for old in earlier):
                drafts[patient] = self._draft(films, offered, patients, bool(routes[patient]))
        with self._store.transaction():
            if self._store.studies.get(study.uid) != study or self._offered(earlier) != offered:
                return
            for old in earlier:
                if old.current and (old.patient not in patients or old.patient in drafts):
                    results.drop_unoffered(old.id)
                    results.supersede(old.id)
            for result, content in itertools.chain(*drafts.values()):
                added = results.add(result, content)
                for destination in sorted(routes[result.patient]):
                    self._store.outbox.add_result(destination, result.created_at, added)
            self._store.studies.move_after_composing(study, State.SENDING if patients else state, reason)
            finish(self._store, study.uid)

    def _draft(
        self, films: Sequence[CheckedFilm], offered: Sequence[StoredResult], patients: Collection[str], sent: bool
    ) -> list[tuple[StoredResult, bytes]]:
        """The report, and the attachments of one that is to be sent."""
        config, patient, outcome = self._config, films[0].header.patient_id, outcome_of(films)
        # After a re-filing, the result to supersede is the one that was filed under the former patient.
        line = [old for old in offered if old.patient == patient or old.patient not in patients]
        predecessor = Predecessor(line[-1].uid, line[-1].series, len(line)) if line else None
        report = build_report(films, self._manifest, predecessor, config.sr_class == "comprehensive-3d")
        more = attachments(report, films if sent else (), self._films.load, config.picture, config.presentation_state)
        return [(_described(each, patient, outcome), encode(each)) for each in (report, *more)]

    def _offered(self, results: Sequence[StoredResult]) -> list[StoredResult]:
        """The reports that may have reached a PACS."""
        reports = (old for old in results if old.kind == "report")
        return [old for old in reports if any(each.offered for each in self._store.outbox.of_result(old.id))]


def _described(dataset: Dataset, patient: str, outcome: str) -> StoredResult:
    uid, series, study = map(str, (dataset.SOPInstanceUID, dataset.SeriesInstanceUID, dataset.StudyInstanceUID))
    kind, description = KINDS[dataset.Modality], dataset.SeriesDescription
    return StoredResult(0, uid, kind, series, study, patient, outcome, description, time.time(), current=True)


def finish(store: Store, uid: str) -> None:
    """A study is done once every destination has every result."""
    study = store.studies.get(uid)
    if study and study.state == State.SENDING and study.composed == study.revision and not store.outbox.owes(uid):
        store.studies.move(study, State.DONE, reason=study.reason)
        store.results.drop_pictures(uid)
