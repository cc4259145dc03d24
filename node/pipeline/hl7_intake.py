"""Reports in the running node: they come in by HL7, and are compared as soon as their films are checked."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from node.config.settings import Config
from node.dicom.net.arrival import MEGABYTE, NoRoom
from node.pipeline.intake import Intake
from node.pipeline.worker import Wakeup
from node.records.reports import keep_reports
from node.reports.report import Report
from node.support.logs import log
from storage.images import Origin
from storage.store import Store


@contextlib.contextmanager
def listening_for_reports(config: Config, store: Store, intake: Intake, wakeup: Wakeup) -> Iterator[None]:
    """Does nothing without an [hl7] section."""

    def take(reports: Sequence[Report]) -> None:
        if store.spool.free_bytes() < config.limits.free_disk_mb * MEGABYTE:
            raise NoRoom("the disk is nearly full")
        if kept := keep_reports(store, reports, Origin.FORWARDED, time.time()):
            log("reports received", count=kept)
            wakeup.signal()

    with contextlib.ExitStack() as stack:
        if config.hl7:
            from node.hl7.listener import Hl7Listener

            stack.callback(Hl7Listener(config, config.hl7, take, intake.note_refusal).stop)
        yield
