"""What the tables share. Outside `storage`, only their named operations are used."""

from typing import Any, Generic, TypeVar

from storage.database import Database

Row = TypeVar("Row")


class Queries:
    def __init__(self, db: Database) -> None:
        self._db = db


class Table(Queries, Generic[Row]):
    name: str
    row: type[Row]
    """A dataclass of the columns that are read."""
    key = "id"

    def get(self, key: int | str) -> Row | None:
        return self._first(f"{self.key} = ?", key)

    def _where(self, condition: str, *values: Any) -> list[Row]:
        sql = f"SELECT {', '.join(self.row.__annotations__)} FROM {self.name} WHERE {condition}"
        return [self.row(**row) for row in self._db.rows(sql, *values)]

    def _first(self, condition: str, *values: Any) -> Row | None:
        return next(iter(self._where(f"{condition} LIMIT 1", *values)), None)

    def _set(self, key: int | str, **values: Any) -> bool:
        """Returns whether the row is there."""
        changes = ", ".join(f"{name} = ?" for name in values)
        return bool(self._db.execute(f"UPDATE {self.name} SET {changes} WHERE {self.key} = ?", *values.values(), key))
