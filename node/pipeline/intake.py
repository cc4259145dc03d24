"""The first stage: an object is acknowledged once its file and its row are synced."""

import contextlib
import logging
import time
from functools import partial

from pydicom import Dataset
from pydicom.uid import UID

from node.config.settings import Config
from node.dicom.files.header import read_issuer
from node.dicom.files.reader import Refusal
from node.dicom.files.selection import FILM_CLASSES, is_ours, why_not_a_film
from node.dicom.files.values import text
from node.dicom.net.archive import Inbox
from node.dicom.net.arrival import MEGABYTE, Arrival, NoRoom
from node.domain.film import Header
from node.pipeline import commitment
from node.pipeline.worker import Wakeup
from node.records.admission import note_arrival, refuse
from node.records.status import REFUSED
from node.support.logs import Throttle, log
from storage.errors import StoreError
from storage.images import Origin
from storage.store import Store

# A PACS may fetch from slow storage long after it was asked.
MOVE_PATIENCE = 3600
SLICE_GAP = 0.2
"""Seconds after a scan's slice in which the next is expected, so that its study is not closed after each."""


class Intake:
    def __init__(self, config: Config, store: Store, wakeup: Wakeup) -> None:
        self._config, self._store, self._wakeup = config, store, wakeup
        self._throttle = Throttle()

    def new_arrival(self, sop_class: str, uid: str, syntax: str) -> Arrival:
        limits = self._config.limits
        largest, reserve = limits.object_mb * MEGABYTE, limits.free_disk_mb * MEGABYTE
        return Arrival(self._store.spool, sop_class, uid, syntax, largest, reserve)

    def take(self, arrival: Arrival, source: str, moved_for_us: bool = False, origin: Origin | None = None) -> None:
        """`origin` is given where the caller knows it; an object at the listener may be forwarded or asked for."""
        peek = arrival.peek()
        if is_ours(peek):
            arrival.discard()
            return
        scan = _other_modality(arrival, peek)
        try:
            name = arrival.finish()
            self._record(arrival, name, peek, source, moved_for_us, origin, scan)
        except (NoRoom, StoreError) as error:
            self.note_refusal(f"an object from {source} was refused: {error}", record=isinstance(error, NoRoom))
            raise
        # Nothing waits on a scan's slices, and waking every stage for each would slow the next one down.
        if not scan:
            self._wakeup.signal()

    def inbox(self, source: str) -> Inbox:
        """For priors from `source`."""
        return Inbox(self.new_arrival, partial(self.take, source=source, origin=Origin.FETCHED), self._expect)

    def note_refusal(self, why: str, record: bool = True) -> None:
        if self._throttle.allows(why):
            log("refused", logging.WARNING, reason=why)
            with contextlib.suppress(StoreError):
                if record:
                    self._store.node_state.set(REFUSED, {"reason": why, "at": time.time()})

    def asked_to_commit(self, source: str, request: Dataset) -> bool:
        if self._config.silent or self._config.all_peers[source].url or not self._config.all_peers[source].port:
            return False
        commitment.answer_request(self._store, source, request)
        self._wakeup.signal()
        return True

    def told_of_commitment(self, source: str, report: Dataset) -> None:
        commitment.follow_report(self._store, source, report)
        self._wakeup.signal()

    def _record(
        self,
        arrival: Arrival,
        name: str,
        peek: Dataset,
        source: str,
        moved: bool,
        origin: Origin | None,
        scan: str | None,
    ) -> None:
        images, now = self._store.images, time.time()
        # Until the decoder finds a study, the instance stands for one, so that it shows in `studies` whatever happens.
        study = text(peek, "StudyInstanceUID") or arrival.uid
        header = Header(
            sop_instance_uid=arrival.uid,
            sop_class_uid=arrival.sop_class,
            study_instance_uid=study,
            accession_number=text(peek, "AccessionNumber"),
            patient_id=text(peek, "PatientID"),
            issuer=read_issuer(peek),
        )
        try:
            with self._store.transaction():
                if origin is None:
                    asked_for = images.claim(arrival.uid, now) or (moved and not images.with_uid(arrival.uid))
                    origin = Origin.FETCHED if asked_for else Origin.FORWARDED
                image = images.add(arrival.uid, arrival.sop_class, study, origin, source, now, name)
                if scan:
                    refuse(self._store, image, origin, header, Refusal("skipped", scan))
                if origin == Origin.FORWARDED:
                    note_arrival(self._store, header, now, source, now + SLICE_GAP if scan else 0)
        except StoreError:
            self._store.spool.delete(name)
            raise

    def _expect(self, uid: str, expected: bool) -> None:
        self._store.images.expect(uid, time.time() + MOVE_PATIENCE if expected else 0)


def _other_modality(arrival: Arrival, peek: Dataset) -> str | None:
    """Why a CT slice or the like is no film. Its first bytes settle that, so it never needs decoding."""
    if arrival.sop_class in FILM_CLASSES or "Image Storage" not in UID(arrival.sop_class).name:
        return None
    whole = text(peek, "SOPClassUID") == arrival.sop_class and text(peek, "StudyInstanceUID")
    return why_not_a_film(peek) if whole else None
