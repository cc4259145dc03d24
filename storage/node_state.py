"""Small named values that the running node and the commands share."""

import json
from typing import Any

from storage.table import Queries


class NodeState(Queries):
    def get(self, name: str) -> Any:
        return json.loads(self._db.value("SELECT value FROM node_state WHERE name = ?", name) or "null")

    def set(self, name: str, value: Any) -> None:
        """None removes it."""
        if value is None:
            self._db.execute("DELETE FROM node_state WHERE name = ?", name)
        else:
            self._db.execute("REPLACE INTO node_state VALUES (?, ?)", name, json.dumps(value))

    def under(self, prefix: str) -> dict[str, Any]:
        rows = self._db.rows("SELECT * FROM node_state WHERE substr(name, 1, length(?1)) = ?1", prefix)
        return {row["name"].removeprefix(prefix): json.loads(row["value"]) for row in rows}
