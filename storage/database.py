"""The SQLCipher database. A process's threads take turns on one connection to write, and read on others."""

import threading
from collections.abc import Iterator, Sized
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlcipher3

from storage.errors import StoreError
from storage.keys import Key

if TYPE_CHECKING:
    import sqlite_utils

BUSY_SECONDS = 10


def placeholders(values: Sized) -> str:
    return ", ".join("?" * len(values))


def connect(path: Path, key: Key, *pragmas: str) -> Any:
    connection = sqlcipher3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False, isolation_level=None)
    secret = f"key = \"x'{key.derive('database').hex()}'\""
    # Only the database and its log are encrypted; a sort that spilled to disk would not be.
    for pragma in ("cipher_log_level = NONE", secret, "temp_store = MEMORY", *pragmas):
        connection.execute(f"PRAGMA {pragma}")
    return connection


class Database:
    """Every write is synced before it returns, and every failure is a StoreError.

    A read never waits for a write. It sees what has been committed, and its own thread's open transaction.
    """

    def __init__(self, path: Path, key: Key) -> None:
        self.path, self._key = path, key
        self._write_lock, self._closed = threading.RLock(), False
        self._writing_thread: int | None = None
        self._idle_readers: list[Any] = []
        with self._explained():
            # With recursive triggers, a REPLACE fires those of the row that it deletes.
            switches = (f"{name} = ON" for name in ("foreign_keys", "secure_delete", "recursive_triggers"))
            self._writer = connect(path, key, "journal_mode = WAL", "synchronous = FULL", *switches)

    @cached_property
    def utils(self) -> "sqlite_utils.Database":
        """For migrations. It is slow to import, and most commands have none to run."""
        import sqlite_utils

        return sqlite_utils.Database(self._writer, execute_plugins=False)

    @property
    def in_transaction(self) -> bool:
        """Whether this thread has one open."""
        return self._writing_thread == threading.get_ident()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Every other writer waits for it, intake too, so nothing slow belongs inside."""
        if self.in_transaction:
            yield
            return
        with self._writing() as connection:
            # The write lock is taken first, since a reader that later writes cannot wait for it.
            connection.execute("BEGIN IMMEDIATE")
            try:
                self._writing_thread = threading.get_ident()
                yield
                connection.execute("COMMIT")
            finally:
                self._writing_thread = None
                connection.rollback()

    def rows(self, sql: str, *values: Any, committed: bool = False) -> list[dict[str, Any]]:
        """With `committed`, this thread's open transaction is left out too."""
        with self._reading(committed) as connection:
            cursor = connection.execute(sql, values)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def column(self, sql: str, *values: Any) -> list[Any]:
        with self._reading() as connection:
            return [row[0] for row in connection.execute(sql, values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def execute(self, sql: str, *values: Any) -> int:
        """Returns how many rows changed."""
        with self._writing() as connection:
            return int(connection.execute(sql, values).rowcount)

    def returning(self, sql: str, *values: Any) -> list[Any]:
        """Run a write that has a RETURNING clause, and return the first column."""
        with self._writing() as connection:
            return [row[0] for row in connection.execute(sql, values)]

    def insert(self, table: str, **values: Any) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({placeholders(values)}) RETURNING rowid"
        return int(self.returning(sql, *values.values())[0])

    def tally(self, name: str) -> int:
        """A count that triggers keep, so that it takes no longer in a large store: `films`, `checked`, or a state."""
        return int(self.value("SELECT count FROM tallies WHERE name = ?", name) or 0)

    def copy_to(self, target: Any) -> None:
        with self._reading() as connection:
            connection.backup(target)

    def verify(self) -> None:
        """Read every page."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise StoreError(f"the database {self.path} is damaged.\nRun `priorcheck restore` with the latest backup.")

    def close(self) -> None:
        with self._write_lock:
            self._closed = True
            with suppress(IndexError):
                while True:
                    self._idle_readers.pop().close()
            self._writer.close()

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        with self._write_lock, self._explained():
            yield self._writer

    @contextmanager
    def _reading(self, committed: bool = False) -> Iterator[Any]:
        with self._explained():
            if self._closed or (self.in_transaction and not committed):
                yield self._writer
                return
            try:
                connection = self._idle_readers.pop()
            except IndexError:
                connection = connect(self.path, self._key, "query_only = ON")
            try:
                yield connection
            finally:
                self._idle_readers.append(connection)

    @contextmanager
    def _explained(self) -> Iterator[None]:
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
