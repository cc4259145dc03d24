"""The first stage: an object is the node's once its file and its row are synced."""

import contextlib
import logging
import time
from functools import partial

from pydicom import Dataset
from pydicom.uid import UID

from node.config.settings import Config
from node.dicom.files.header import read_issuer
from node.dicom.files.selection import FILM_CLASSES, is_ours, why_not_a_film
from node.dicom.files.values import text
from node.dicom.net.archive import Inbox
from node.dicom.net.arrival import MEGABYTE, Arrival, NoRoom
from node.domain.film import Header
from node.pipeline import commitment
from node.pipeline.worker import Bell
from node.records.admission import skip_unread
from node.records.status import REFUSED
from node.support.logs import Throttle, log
from storage.errors import StoreError
from storage.images import Origin
from storage.store import Store

# A PACS may fetch from slow storage long after it was asked.
MOVE_PATIENCE = 3600
SLICE_GAP = 0.2
"""Seconds after a scan's slice in which the next is expected, so that its study is not summed up after each."""


class Intake:
    def __init__(self, config: Config, store: Store, bell: Bell) -> None:
        self._config, self._store, self._bell = config, store, bell
        self._throttle = Throttle()

    def new_arrival(self, kind: str, uid: str, syntax: str) -> Arrival:
        limits = self._config.limits
        return Arrival(
            self._store.spool, kind, uid, syntax, limits.object_mb * MEGABYTE, limits.free_disk_mb * MEGABYTE
        )

    def take(self, arrival: Arrival, source: str, moved_for_us: bool = False, origin: Origin | None = None) -> None:
        """`origin` is given where the caller knows it; an object at the listener may be forwarded or asked for."""
        glance = arrival.glance()
        if is_ours(glance):
            arrival.discard()
            return
        scan = _other_modality(arrival, glance)
        try:
            name = arrival.seal()
            self._record(arrival, name, glance, source, moved_for_us, origin, scan)
        except (NoRoom, StoreError) as error:
            self.turned_away(f"an object from {source} was refused: {error}", record=isinstance(error, NoRoom))
            raise
        # Nothing waits on a scan's slices, and waking every stage for each would slow the next one down.
        if not scan:
            self._bell.ring()

    def inbox(self, source: str) -> Inbox:
        """For priors from `source`."""
        return Inbox(self.new_arrival, partial(self.take, source=source, origin=Origin.FETCHED), self._expect)

    def turned_away(self, why: str, record: bool = True) -> None:
        if self._throttle.allows(why):
            log("refused", logging.WARNING, reason=why)
            with contextlib.suppress(StoreError):
                if record:
                    self._store.facts.set(REFUSED, {"reason": why, "at": time.time()})

    def asked_to_commit(self, source: str, request: Dataset) -> bool:
        if self._config.silent or self._config.all_peers[source].url or not self._config.all_peers[source].port:
            return False
        commitment.answer_request(self._store, source, request)
        self._bell.ring()
        return True

    def told_of_commitment(self, source: str, report: Dataset) -> None:
        commitment.follow_report(self._store, source, report)
        self._bell.ring()

    def _record(
        self,
        arrival: Arrival,
        name: str,
        glance: Dataset,
        source: str,
        moved: bool,
        origin: Origin | None,
        scan: str | None,
    ) -> None:
        images, now = self._store.images, time.time()
        # Until the decoder finds a study, the instance stands for one, so that it shows in `studies` whatever happens.
        study = text(glance, "StudyInstanceUID") or arrival.uid
        header = Header(
            sop_instance_uid=arrival.uid,
            sop_class_uid=arrival.kind,
            study_instance_uid=study,
            accession_number=text(glance, "AccessionNumber"),
            patient_id=text(glance, "PatientID"),
            issuer=read_issuer(glance),
        )
        try:
            with self._store.transaction():
                if origin is None:
                    asked_for = images.claim(arrival.uid, now) or (moved and not images.with_uid(arrival.uid))
                    origin = Origin.FETCHED if asked_for else Origin.FORWARDED
                image = images.add(
                    uid=arrival.uid, kind=arrival.kind, study=study, origin=origin, source=source, now=now, spooled=name
                )
                if scan:
                    skip_unread(self._store, image, origin, header, scan)
                if origin == Origin.FORWARDED:
                    self._store.studies.arrive(
                        study, header.accession_number, header.patient_id, now, source, now + SLICE_GAP if scan else 0
                    )
        except StoreError:
            self._store.spool.delete(name)
            raise

    def _expect(self, uid: str, expected: bool) -> None:
        self._store.images.expect(uid, time.time() + MOVE_PATIENCE if expected else 0)


def _other_modality(arrival: Arrival, glance: Dataset) -> str | None:
    """Why a CT slice or the like is no film. Its first bytes settle that, so it never needs decoding."""
    if arrival.kind in FILM_CLASSES or "Image Storage" not in UID(arrival.kind).name:
        return None
    whole = text(glance, "SOPClassUID") == arrival.kind and text(glance, "StudyInstanceUID")
    return why_not_a_film(glance) if whole else None
