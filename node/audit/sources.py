"""Where an audit's images come from: a folder, or a PACS by date."""

import contextlib
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from pydicom import Dataset

from node.config.settings import PACS, Config
from node.dicom.net import queries
from node.dicom.net.archive import Archive, Inbox, Instance
from node.dicom.net.arrival import MEGABYTE, Arrival, NoRoom
from node.dicom.net.connect import connect
from node.dicom.net.listener import Listener
from node.support.errors import ConfigError, PeerError
from node.support.folders import files_in
from storage.spool import Spool


@dataclass(frozen=True)
class Item:
    """`key` and `stamp` tell a resumed audit that it has read this before. `file` is what the user calls it."""

    key: str
    stamp: str
    file: str | None
    load: Callable[[], bytes | Path]


def folder_items(folder: Path, but: Path, reports: Sequence[Path] = ()) -> list[Item]:
    """Leaves out the files and folders of `reports`, which are read apart."""
    reports = [path.resolve() for path in reports if not folder.resolve().is_relative_to(path.resolve())]

    def item(path: Path) -> Item:
        state = path.stat()
        return Item(path.absolute().as_uri(), f"{state.st_size} {state.st_mtime_ns}", str(path), partial(Path, path))

    return [item(path) for path in files_in(folder, but) if not any(map(path.resolve().is_relative_to, reports))]


class PacsSource(contextlib.ExitStack):
    """Asks no more than `rate` times a second, on one association, so that the PACS's own users do not notice."""

    def __init__(self, config: Config, spool: Spool, rate: float) -> None:
        super().__init__()
        self._config, self._spool, self._pause = config, spool, 1 / rate
        self._next_at, self._wanted, self._listening = 0.0, "", False
        self._arrived: queue.Queue[bytes] = queue.Queue()
        inbox = Inbox(self.new_arrival, partial(self.take, source=PACS), self._listen)
        self._archive: Archive = self.enter_context(connect(config, PACS, inbox))

    def days(self, first: date, last: date) -> list[date]:
        return [first + timedelta(days=count) for count in range((last - first).days + 1)]

    def items_of(self, day: date) -> Iterator[Item]:
        self._wait()
        for study in queries.studies_of_day(self._archive, day):
            if study.may_hold_films:
                self._wait()
                for instance in queries.radiographs(self._archive, study):
                    yield Item(f"pacs:{instance.uid}", study.header.patient_id, None, partial(self._retrieve, instance))

    def new_arrival(self, sop_class: str, uid: str, syntax: str) -> Arrival:
        return Arrival(self._spool, sop_class, uid, syntax, self._config.limits.object_mb * MEGABYTE, 0)

    def take(self, arrival: Arrival, source: str, moved_for_us: bool = False) -> None:
        if arrival.uid != self._wanted:
            # It is meant for the node, and the PACS must keep it until the node is back.
            arrival.discard()
            raise NoRoom("an audit is listening here")
        name = arrival.finish()
        self._arrived.put(self._spool.read(name))
        self._spool.delete(name)

    def note_refusal(self, why: str) -> None: ...

    def asked_to_commit(self, source: str, request: Dataset) -> bool:
        return False

    def told_of_commitment(self, source: str, report: Dataset) -> None: ...

    def _retrieve(self, instance: Instance) -> bytes:
        self._wait()
        self._wanted, self._arrived = instance.uid, queue.Queue()
        self._archive.retrieve(instance)
        try:
            return self._arrived.get(timeout=self._config.pacs.timeout)
        except queue.Empty:
            raise PeerError("the PACS said that it sent an image, but none came.") from None

    def _listen(self, uid: str, expected: bool) -> None:
        if not self._listening:
            try:
                self.callback(Listener(self._config, self).stop, patience=1)
            except ConfigError as error:
                raise ConfigError(
                    f"the PACS sends only by C-MOVE, and port {self._config.listen.port} is taken.\n"
                    "Give the audit its own --ae-title and --port, and add them to the PACS."
                ) from error
            self._listening = True

    def _wait(self) -> None:
        time.sleep(max(self._next_at - time.monotonic(), 0))
        self._next_at = time.monotonic() + self._pause
