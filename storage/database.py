"""One SQLCipher connection that a process's threads share."""

import threading
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlcipher3

from storage.errors import StoreError
from storage.keys import Key

if TYPE_CHECKING:
    import sqlite_utils

BUSY_SECONDS = 10


def marks(values: Sized) -> str:
    """A placeholder for each."""
    return ", ".join("?" * len(values))


def connect(path: Path, key: Key) -> Any:
    connection = sqlcipher3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False, isolation_level=None)
    connection.execute("PRAGMA cipher_log_level = NONE")
    connection.execute(f"PRAGMA key = \"x'{key.derive('database').hex()}'\"")
    return connection


class Database:
    """Every write is synced before it returns, and every failure is a StoreError."""

    def __init__(self, path: Path, key: Key) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._guarded():
            self._connection = connect(path, key)
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
                self._connection.execute(f"PRAGMA {pragma}")
            # A REPLACE then fires the triggers of the row that it deletes.
            self._connection.execute("PRAGMA recursive_triggers=ON")
            # Only the database and its log are encrypted; a sort that spilled to disk would not be.
            self._connection.execute("PRAGMA temp_store=MEMORY")

    @cached_property
    def utils(self) -> "sqlite_utils.Database":
        """For migrations. It is slow to import, and most commands have none to run."""
        import sqlite_utils

        return sqlite_utils.Database(self._connection, execute_plugins=False)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. It takes the write lock first, since a reader that later writes cannot wait for it."""
        with self._guarded():
            connection = self._connection
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                connection.execute("COMMIT")
            finally:
                connection.rollback()

    def rows(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        with self._guarded():
            cursor = self._connection.execute(sql, values)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def column(self, sql: str, *values: Any) -> list[Any]:
        with self._guarded():
            return [row[0] for row in self._connection.execute(sql, values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def execute(self, sql: str, *values: Any) -> int:
        """Returns how many rows changed."""
        with self._guarded():
            return int(self._connection.execute(sql, values).rowcount)

    def insert(self, table: str, **values: Any) -> int:
        return int(
            self.value(
                f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks(values)}) RETURNING rowid", *values.values()
            )
        )

    def update(self, table: str, key: str, equals: Any, **values: Any) -> None:
        changes = ", ".join(f"{name} = ?" for name in values)
        self.execute(f"UPDATE {table} SET {changes} WHERE {key} = ?", *values.values(), equals)

    def tally(self, name: str) -> int:
        """A count that triggers keep, so that it takes no longer in a large store: `films`, `checked`, or a state."""
        return int(self.value("SELECT count FROM tallies WHERE name = ?", name) or 0)

    def copy_to(self, connection: Any) -> None:
        with self._guarded():
            self._connection.backup(connection)

    def verify(self) -> None:
        """Read every page."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise StoreError(f"the database {self.path} is damaged.\nRun `priorcheck restore` with the latest backup.")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlcipher3.Error as error:
                if "locked" in str(error):
                    advice = "Another program holds it; close that program."
                elif "full" in str(error) or "I/O" in str(error):
                    advice = "Check the disk and its free space."
                else:
                    advice = "If it is damaged, run `priorcheck restore` with the latest backup."
                raise StoreError(f"the database {self.path} failed: {error}.\n{advice}") from error
