"""Small named values that the running node and the commands beside it share."""

import json
from typing import Any

from storage.database import Database


class NodeState:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, name: str) -> Any:
        return json.loads(self._db.value("SELECT value FROM facts WHERE name = ?", name) or "null")

    def set(self, name: str, value: Any) -> None:
        """None removes it."""
        if value is None:
            self._db.execute("DELETE FROM facts WHERE name = ?", name)
        else:
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def under(self, prefix: str) -> dict[str, Any]:
        rows = self._db.rows("SELECT * FROM facts WHERE substr(name, 1, length(?1)) = ?1", prefix)
        return {row["name"].removeprefix(prefix): json.loads(row["value"]) for row in rows}
