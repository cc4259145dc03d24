"""Films that are to be checked again, because of a review or a correction.

The row is written in the same transaction as its cause. The check follows outside it, after a restart if need be.
"""

from dataclasses import dataclass

from storage.table import Table


@dataclass(frozen=True)
class Recheck:
    image: int
    forced: bool
    """Without it, the film is checked only if its priors have changed."""


class RecheckTable(Table[Recheck]):
    name, row, key = "rechecks", Recheck, "image"

    def add(self, image: int, forced: bool) -> None:
        sql = "INSERT INTO rechecks VALUES (?, ?2, 0) ON CONFLICT DO UPDATE SET forced = max(forced, ?2), due_at = 0"
        self._db.execute(sql, image, forced)

    def next_due(self, now: float) -> Recheck | None:
        return self._first("due_at <= ? ORDER BY forced, image", now)

    def postpone(self, image: int, due_at: float) -> None:
        self._set(image, due_at=due_at)

    def remove(self, image: int) -> None:
        self._db.execute("DELETE FROM rechecks WHERE image = ?", image)
