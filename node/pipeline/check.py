"""Check a study's films against their priors, and confirm each alert's films with the PACS before anybody is told."""

import contextlib
import time

from node.config.settings import Config
from node.dicom.net.connect import connect
from node.domain.alerts import MISFILING
from node.pipeline.corrections import follow_corrections
from node.pipeline.notify import notify
from node.pipeline.outages import Outage
from node.pipeline.worker import attempt
from node.records.films import result_of
from node.records.records import Records
from node.support.errors import PeerError
from node.support.logs import log
from storage.alerts import AlertPart
from storage.images import Image, Origin
from storage.studies import State, Study


class CheckStage:
    def __init__(self, config: Config, records: Records) -> None:
        self._config, self._records, self._store = config, records, records.store

    def step(self) -> bool:
        if attempt(self._store, self._store.studies.next_due(State.ANALYSING, time.time()), self._check):
            return True
        # A review, or a correction, can raise an alert on a film that has no study here.
        return self._records.recheck() or self._vet_alerts() or self._records.questions.prepare()

    def _check(self, study: Study) -> None:
        films = [film for film in self._store.images.films_of_study(study.uid) if film.origin == Origin.FORWARDED]
        self._records.questions.fit_heads(wait=False)
        for film in films:
            result = result_of(film)
            self._records.file(film.id, again=result is None or result.priors_missing != bool(study.priors_error))
        self._vet_alerts()
        if study.held:
            self._store.studies.move(study, State.WAITING, due_at=study.priors_due_at or 0)
        else:
            self._store.studies.move_to_composing(study)

    def _vet_alerts(self) -> bool:
        worked, asked = False, set[int]()
        while alert := self._next_alert():
            worked = True
            involved = [image for image in self._involved(alert) if image.id not in asked]
            asked.update(image.id for image in involved)
            # After a correction the alert may be gone, or have moved.
            if not [image for image in involved if self._corrected(image.id)]:
                notify(self._config, self._records.films, alert)
                log("alert", number=alert.number, kind=alert.kind, station=alert.station)
        return worked

    def _next_alert(self) -> AlertPart | None:
        # A correction that is still being followed may take it back.
        self._records.recheck()
        return self._store.alerts.next_to_notify()

    def _involved(self, alert: AlertPart) -> list[Image]:
        image = self._store.images.get(alert.image)
        if alert.kind not in MISFILING or image is None or not (result := result_of(image)):
            return []
        found = (self._store.images.get(film) for film in dict.fromkeys((image.id, *result.compared, *result.others)))
        return [each for each in found if each and each.is_film]

    def _corrected(self, image_id: int) -> bool:
        """A PACS that cannot be asked does not hold an alert back: the patient may still be in the room."""
        image = self._store.images.get(image_id)
        if image is None:
            return False
        home = self._config.home_of(image.source)
        peer = self._config.all_peers[home]
        with contextlib.suppress(PeerError):
            if peer.has_priors:
                outage = Outage(self._store.node_state, home, "priors", peer.timeout)
                with outage.watch(), connect(self._config, home) as archive:
                    return follow_corrections(self._records, archive, image)
        return False
