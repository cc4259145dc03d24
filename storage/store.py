"""A data folder, opened."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from storage.alerts import AlertTable
from storage.browsing import Browsing
from storage.database import Database
from storage.errors import StoreError
from storage.files import make_private_folder, open_private, write_private
from storage.images import ImageTable
from storage.keys import Key
from storage.locks import FairLock, is_served, lock
from storage.migrations import FORMATS, applied, migrate
from storage.node_state import NodeState
from storage.outbox import Outbox, ResultTable
from storage.questions import QuestionTable
from storage.rechecks import RecheckTable
from storage.reports import ReportTable
from storage.scores import ScoreTable
from storage.spool import Spool
from storage.stations import StationTable
from storage.studies import StudyTable
from storage.trail import Trail

if TYPE_CHECKING:
    from storage.vectors import VectorIndex, VectorTable

DATABASE, SPOOL, FINGERPRINT, MODELS = "store.db", "spool", "key.fingerprint", "models"


def exists(folder: Path) -> bool:
    return (folder / FINGERPRINT).exists() or (folder / DATABASE).exists()


class Store(AbstractContextManager["Store"]):
    """Opens the store in `folder`, and makes one, with its key, only where there has never been one."""

    def __init__(self, folder: Path, key_file: Path) -> None:
        self.folder = folder
        try:
            make_private_folder(folder)
            # Files that another user left here, root above all, would lock the node out of its own store.
            spool = folder / SPOOL
            if spool.exists() and os.name == "posix" and (owner := spool.stat().st_uid) != os.geteuid():
                raise StoreError(f"the store in {folder} belongs to user {owner}.\nRun this as the node's user.")
            with lock(folder, "open"):
                self._open(key_file)
        except OSError as error:
            raise StoreError(
                f"{error.filename or folder} cannot be used: {error.strerror}.\n"
                "Run as the node's user, or set data_dir and key_file to places that it can write."
            ) from error
        self.images, self.studies, self.alerts = ImageTable(self.db), StudyTable(self.db), AlertTable(self.db)
        self.results, self.outbox, self.reports = ResultTable(self.db), Outbox(self.db), ReportTable(self.db)
        self.node_state, self.trail, self.scores = NodeState(self.db), Trail(self.db), ScoreTable(self.db)
        self.stations, self.questions = StationTable(self.db), QuestionTable(self.db)
        self.rechecks, self.browsing = RecheckTable(self.db), Browsing(self.db)
        self.transaction, self.verify = self.db.transaction, self.db.verify
        self.records_lock = FairLock(folder, "records")
        """Held while a patient's record is checked or changed. Intake never waits for it."""

    @property
    def in_transaction(self) -> bool:
        return self.db.in_transaction

    def vector_index(self, table: "VectorTable", version: str) -> "VectorIndex":
        from storage.vectors import VectorIndex  # which imports numpy, and quick commands need none

        return VectorIndex(self.db, version, table)

    def _open(self, key_file: Path) -> None:
        database, fingerprint = self.folder / DATABASE, self.folder / FINGERPRINT
        self.key = Key(key_file) if exists(self.folder) else Key.load_or_create(key_file)
        if not fingerprint.exists():
            self.folder.chmod(0o700)
            open_private(database, "ab").close()
        elif fingerprint.read_text("ascii", "replace").strip() != self.key.fingerprint:
            raise StoreError(
                f"{key_file} is not the key of the store in {self.folder}.\nSet key_file to the right one."
            )
        elif not database.exists() or not database.stat().st_size:
            raise StoreError(f"the database {database} is missing or empty.\nRun `priorcheck restore` with a backup.")
        self.db = Database(database, self.key)
        self.spool = Spool(self.folder / SPOOL, self.key.derive("spool"))
        if not (done := set(applied(self.db))) <= set(FORMATS):
            raise StoreError(f"the store in {self.folder} was written by a newer priorcheck.\nUpgrade this one.")
        if done != set(FORMATS):
            if done and is_served(self.folder):
                raise StoreError(f"an older priorcheck is running on {self.folder}.\nStop it, and start this one.")
            migrate(self.db)
        if not fingerprint.exists():
            # From here on a missing database is an error, and no empty one is made in its place.
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            write_private(fingerprint, f"{self.key.fingerprint}\n".encode())

    def close(self) -> None:
        self.db.close()

    def __exit__(self, *_: object) -> None:
        self.close()
