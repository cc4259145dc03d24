"""Send what is in the outbox. Each destination has its own thread, and a delivery is retried until it succeeds."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO

from pydicom import Dataset, dcmread
from pydicom.uid import generate_uid

from node.config.settings import Config
from node.dicom.net.archive import Archive
from node.dicom.net.connect import connect
from node.dicom.net.dimse_archive import DimseArchive
from node.notify.transport import send_message
from node.pipeline.commitment import follow_report
from node.pipeline.compose import finish
from node.pipeline.outages import Outage
from node.pipeline.worker import Wakeup, backoff
from node.support.errors import NotAccepted, PeerError, PeerUnavailable
from node.support.logs import locate_error, log
from storage.errors import StoreError
from storage.outbox import Delivery
from storage.store import Store

LONGEST_PAUSE = 600
COMMITMENT_PATIENCE, REPORT_SECONDS = 600, 0.5

Send = Callable[[Delivery], None]


class Sender:
    def __init__(
        self, config: Config, store: Store, wakeup: Wakeup, destination: str, observe: Callable[[float], None]
    ) -> None:
        """`observe` is given the seconds from a study's last image to its result at the destination."""
        self._config, self._store, self._wakeup, self._name, self._observe = config, store, wakeup, destination, observe
        self._peer = config.all_peers.get(destination)
        use, timeout = ("results", self._peer.timeout) if self._peer else ("messages", 10)
        self._outage = Outage(store.node_state, destination, use, timeout)

    def step(self) -> bool:
        due = self._store.outbox.due(self._name, time.time())
        if not due or time.time() < self._outage.retry_at():
            return False
        with self._channel() as send:
            for delivery in due:
                if self._wakeup.stopping.is_set() or not self._try(send, delivery):
                    break
        return True

    def _try(self, send: Send, delivery: Delivery) -> bool:
        """Returns whether to go on with the next delivery."""
        try:
            with self._outage.watch():
                send(delivery)
            return True
        except StoreError:
            raise
        except Exception as error:  # noqa: BLE001 - it is kept and tried again, and must not block those behind it
            reason = str(error) if isinstance(error, PeerError) else f"an internal error: {locate_error(error)}"
            pause = 0 if isinstance(error, PeerUnavailable) else backoff(delivery.attempts + 1, LONGEST_PAUSE)
            attempts = delivery.attempts + bool(pause)
            self._store.outbox.postpone(delivery.id, attempts, reason, time.time() + pause)
            if pause and reason != delivery.error:
                log("not delivered", logging.WARNING, destination=self._name, error=reason)
            return time.time() >= self._outage.retry_at()

    @contextmanager
    def _channel(self) -> Iterator[Send]:
        if self._peer is None:
            yield self._send_message
        else:
            with connect(self._config, self._name) as archive:
                yield partial(self._send_dicom, archive)

    def _send_message(self, delivery: Delivery) -> None:
        send_message(self._config, self._name, delivery.message or "")
        self._sent(delivery)

    def _send_dicom(self, archive: Archive, delivery: Delivery) -> None:
        if delivery.message and isinstance(archive, DimseArchive):
            archive.report_commitment(Dataset.from_json(json.loads(delivery.message)))
        elif delivery.result and (content := self._store.results.content(delivery.result)):
            report = dcmread(BytesIO(content))
            try:
                archive.store(report, offer=lambda: self._store.outbox.offer(delivery.id))
            except NotAccepted as error:
                # The report says all that its attachments do, so a PACS that takes no such objects holds nothing up.
                if report.Modality == "SR":
                    raise
                return self._sent(delivery, refusal=str(error))
            if self._peer and self._peer.commitment and isinstance(archive, DimseArchive):
                return self._ask_commitment(archive, delivery, report)
        return self._sent(delivery)

    def _ask_commitment(self, archive: DimseArchive, delivery: Delivery, report: Dataset) -> None:
        """If no report comes, the result is sent and asked about again, which is harmless."""
        outbox, receipt = self._store.outbox, delivery.receipt or generate_uid(None)
        outbox.await_commitment(delivery, receipt, time.time() + COMMITMENT_PATIENCE)
        archive.on_report = partial(follow_report, self._store, self._name)
        archive.ask_commitment(receipt, report.SOPClassUID, report.SOPInstanceUID)
        # Some answer on this association, and only while it is open.
        self._wakeup.wait_until(lambda: not outbox.with_receipt(self._name, receipt), REPORT_SECONDS)

    def _sent(self, delivery: Delivery, refusal: str | None = None) -> None:
        now = time.time()
        with self._store.transaction():
            self._store.outbox.mark_sent(delivery.id, now, refusal)
            if delivery.result and (result := self._store.results.get(delivery.result)):
                finish(self._store, result.study)
                reports = [each for each in self._store.results.of_study(result.study) if each.kind == "report"]
                if reports == [result] and (study := self._store.studies.get(result.study)):
                    self._observe(now - study.last_at)
        log("not taken" if refusal else "delivered", destination=self._name, delivery=delivery.id)
