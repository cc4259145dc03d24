"""One SQLCipher connection that a process's threads share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlcipher3
import sqlite_utils

from storage.errors import StoreError
from storage.keys import Key

BUSY_SECONDS = 10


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
            self.utils = sqlite_utils.Database(connect(path, key), execute_plugins=False)
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
                self.utils.execute(f"PRAGMA {pragma}")
            # Only the database and its log are encrypted; a sort that spilled to disk would not be.
            self.utils.execute("PRAGMA temp_store=MEMORY")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. It takes the write lock first, since a reader that later writes cannot wait for it."""
        with self._guarded():
            connection = self.utils.conn
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                connection.execute("COMMIT")
            finally:
                self.utils.rollback()

    def rows(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        with self._guarded():
            cursor = self.utils.conn.execute(sql, values)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def column(self, sql: str, *values: Any) -> list[Any]:
        with self._guarded():
            return [row[0] for row in self.utils.conn.execute(sql, values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def execute(self, sql: str, *values: Any) -> int:
        """Returns how many rows changed."""
        with self._guarded():
            return int(self.utils.conn.execute(sql, values).rowcount)

    def insert(self, table: str, **values: Any) -> int:
        marks = ", ".join("?" * len(values))
        return int(
            self.value(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks}) RETURNING rowid", *values.values())
        )

    def update(self, table: str, key: str, equals: Any, **values: Any) -> None:
        changes = ", ".join(f"{name} = ?" for name in values)
        self.execute(f"UPDATE {table} SET {changes} WHERE {key} = ?", *values.values(), equals)

    def copy_to(self, connection: Any) -> None:
        with self._guarded():
            self.utils.conn.backup(connection)

    def verify(self) -> None:
        """Read every page."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise StoreError(f"the database {self.path} is damaged.\nRun `priorcheck restore` with the latest backup.")

    def close(self) -> None:
        with self._lock:
            self.utils.close()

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
