"""Fetch the patient's latest priors from the PACS, each once."""

import time
from datetime import datetime

from node.checks.record import MOST_PRIORS, Entry
from node.config.settings import Config
from node.dicom.net import queries
from node.dicom.net.archive import Archive, Instance
from node.dicom.net.connect import connect
from node.domain.film import Header
from node.pipeline.corrections import follow_corrections
from node.pipeline.intake import Intake
from node.pipeline.outages import Outage
from node.pipeline.worker import Wakeup, attempt, backoff
from node.records.records import Records
from node.support.errors import PeerError, PeerUnavailable
from storage.images import Image, Origin
from storage.studies import PriorsFailure, State, Study

MOST_STUDIES, MOST_ELSEWHERE, MOST_IMAGES = 15, 2, 4
# A refusal may be temporary, so the result waits for this many tries. It then goes without, and says so.
TRIES_BEFORE_SENDING = 2
TRIES_IN_ALL, LONGEST_PAUSE = 36, 3600


class PriorsStage:
    def __init__(self, config: Config, records: Records, intake: Intake, wakeup: Wakeup, source: str) -> None:
        self._config, self._records, self._store = config, records, records.store
        self._intake, self._wakeup, self._source = intake, wakeup, source
        self._peer = config.all_peers[source]
        self._outage = Outage(self._store.node_state, source, "priors", self._peer.timeout)

    def step(self) -> bool:
        """There is one of these for each PACS, so that one which hangs holds up only its own studies."""
        studies, now = self._store.studies, time.time()
        senders = [name for name in self._config.all_peers if self._config.home_of(name) == self._source]
        others = [name for name in self._config.all_peers if name not in senders]
        for study in studies.owed_priors(now):
            studies.reopen(study.uid, State.WAITING)
        return attempt(self._store, studies.next_due(State.WAITING, now, not_from=others), self._fetch_for)

    def _fetch_for(self, study: Study) -> None:
        films = [film for film in self._store.images.films_of_study(study.uid) if film.origin == Origin.FORWARDED]
        wanting = [film for film in films if film.patient and not film.asked and self._peer.has_priors]
        try:
            if wanting:
                inbox = self._intake.inbox(self._source)
                with self._outage.watch(), connect(self._config, self._source, inbox) as archive:
                    for film in {film.patient: film for film in wanting}.values():
                        self._fetch(archive, film)
                    for film in wanting:
                        self._store.images.mark_asked(film.id, self._is_held(archive, film))
        except PeerError as error:
            self._go_on_without(study, error, checked=all(film.result for film in films))
        else:
            self._store.studies.move_after_priors(study, State.ANALYSING, PriorsFailure())

    def _go_on_without(self, study: Study, error: PeerError, checked: bool) -> None:
        away = isinstance(error, PeerUnavailable)
        tries = study.priors_attempts + (not away)
        # A PACS that is away could not take the result either, and once it is back its priors may change it.
        held = away or tries < TRIES_BEFORE_SENDING
        due_at = max(self._outage.retry_at(), time.time() + (0.5 if away else backoff(tries, LONGEST_PAUSE)))
        failure = PriorsFailure(str(error), tries, due_at if tries < TRIES_IN_ALL else None, held)
        if held and checked and study.held and study.due_at:
            self._store.studies.move_after_priors(study, State.WAITING, failure, due_at)
        else:
            self._store.studies.move_after_priors(study, State.ANALYSING, failure)

    def _fetch(self, archive: Archive, film: Image) -> None:
        header, found, refusal = self._records.films.header(film), 0, None
        own, disputed = self._candidates(archive, header)
        for study in (*own, *disputed):
            # A disputed film is fetched only so that the verdict can say why it was not used.
            if found >= (1 if study in disputed else MOST_PRIORS):
                break
            try:
                found += self._fetch_study(archive, study, header)
            except PeerUnavailable:
                raise
            except PeerError as error:
                if refusal:
                    raise
                refusal = error
        if refusal:
            raise refusal

    def _candidates(self, archive: Archive, film: Header) -> tuple[list[queries.Listed], list[queries.Listed]]:
        earlier = [
            study
            for study in queries.studies_of_patient(archive, film.patient_id)
            if study.may_hold_films
            and study.header.study_instance_uid != film.study_instance_uid
            and Entry(0, study.header, arrival_order=0).precedes(Entry(1, film, arrival_order=1))
        ]
        earlier.sort(key=lambda study: study.header.acquired or datetime.min, reverse=True)
        likely = [study for study in earlier if not study.elsewhere][:MOST_STUDIES]
        likely += [study for study in earlier if study.elsewhere][:MOST_ELSEWHERE]

        def conflict(listed: Header) -> str | None:
            # Many a PACS leaves the issuer out of its answers, so only one that it gives counts.
            issuer = listed.issuer and self._config.issuer_of(listed.issuer, self._source)
            return film.conflict(listed.model_copy(update={"issuer": issuer}))

        disputed = [each for each in likely if conflict(each.header)]
        return [each for each in likely if each not in disputed], disputed

    def _fetch_study(self, archive: Archive, study: queries.Listed, film: Header) -> bool:
        """Whether the store has a film of `study` once this returns."""
        images, uid = self._store.images, study.header.study_instance_uid

        def has_film() -> bool:
            self._wakeup.wait_until(lambda: not images.has_unread(uid), float("inf"))
            return any(each.patient == film.patient_id for each in images.films_of_study(uid))

        for image in images.films_of_study(uid):
            if image.patient != film.patient_id:
                follow_corrections(self._records, archive, image)
        if has_film():
            # It may still be on its own way through the stages, and must count already.
            for image in images.films_of_study(uid):
                images.join_record(image.id)
            return True
        for instance in queries.radiographs(archive, study)[:MOST_IMAGES]:
            if not self._seen(instance):
                archive.retrieve(instance)
                if not self._wakeup.wait_until(lambda: self._seen(instance), min(self._peer.timeout, 5)):  # noqa: B023
                    raise PeerError(
                        "a prior was retrieved, but did not come.\n"
                        f"Check that the PACS has the right address and port for {self._config.listen.ae_title}."
                    )
                if has_film():
                    return True
        return False

    def _seen(self, instance: Instance) -> bool:
        return bool(self._store.images.with_uid(instance.uid))

    def _is_held(self, archive: Archive, film: Image) -> bool:
        """Whether the PACS lists it. Only such a film is withdrawn if the PACS later does not."""
        try:
            return bool(film.archived) or queries.holds(archive, self._records.films.header(film))
        except PeerUnavailable:
            raise
        except PeerError:
            return False  # some answer no image-level query; the priors are in all the same
