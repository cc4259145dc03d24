"""Results, and the deliveries that each destination has yet to acknowledge."""

from dataclasses import dataclass
from typing import Any

from storage.table import Table


@dataclass(frozen=True)
class StoredResult:
    id: int
    uid: str
    kind: str
    """A report, or the picture or presentation that goes with one."""
    series: str
    study: str
    patient: str
    outcome: str
    description: str
    created_at: float
    current: bool


@dataclass(frozen=True)
class Delivery:
    """A result or a message on its way. `state` is waiting, stored (but not yet committed) or sent.

    A picture that the destination does not take is closed as sent, with an `error` and no `sent_at`.
    """

    id: int
    destination: str
    result: int | None
    image: int | None
    message: str | None
    state: str
    offered: bool
    """Whether the destination may have it, whatever it answered."""
    attempts: int
    error: str | None
    receipt: str | None
    """What the destination's commitment report will quote."""
    created_at: float
    due_at: float
    sent_at: float | None


class ResultTable(Table[StoredResult]):
    name, row = "results", StoredResult

    def add(self, result: StoredResult, content: bytes) -> int:
        """Returns its `id`, which is given here."""
        return self._db.insert("results", **vars(result) | {"id": None}, content=content)

    def of_study(self, study: str) -> list[StoredResult]:
        return self._where("study = ? ORDER BY id", study)

    def content(self, result: int) -> bytes | None:
        content: bytes | None = self._db.value("SELECT content FROM results WHERE id = ?", result)
        return content

    def drop_pictures(self, study: str) -> None:
        """Delete their pixels, which would soon take more space than all else in the store."""
        self._db.execute("UPDATE results SET content = x'' WHERE study = ? AND kind = 'picture'", study)

    def supersede(self, result: int) -> None:
        self._set(result, current=False)

    def drop_unoffered(self, result: int) -> bool:
        """Forget a result that has never left the node. Returns whether it was one."""
        offered = "SELECT 1 FROM outbox WHERE result = ?1 AND offered"
        return bool(self._db.execute(f"DELETE FROM results WHERE id = ?1 AND NOT EXISTS ({offered})", result))


class Outbox(Table[Delivery]):
    name, row = "outbox", Delivery

    def add_result(self, destination: str, now: float, result: int) -> None:
        self._db.insert("outbox", destination=destination, created_at=now, result=result)

    def add_message(self, destination: str, now: float, message: str, image: int | None = None) -> None:
        """A message that is about an `image` is deleted with it."""
        self._db.insert("outbox", destination=destination, created_at=now, message=message, image=image)

    def mark_sent(self, delivery: int, now: float, refusal: str | None = None) -> None:
        self._set(delivery, state="sent", error=refusal, sent_at=None if refusal else now)

    def postpone(self, delivery: int, attempts: int, error: str, due_at: float) -> None:
        self._set(delivery, attempts=attempts, error=error, due_at=due_at)

    def await_commitment(self, delivery: Delivery, receipt: str, due_at: float) -> None:
        why = "waiting for storage commitment"
        attempts = delivery.attempts + 1
        self._set(delivery.id, state="stored", receipt=receipt, attempts=attempts, error=why, due_at=due_at)

    def mark_uncommitted(self, delivery: int, error: str, due_at: float) -> None:
        self._set(delivery, state="waiting", error=error, due_at=due_at)

    def offer(self, delivery: int) -> bool:
        """Note that it is about to leave. Returns False if it was withdrawn meanwhile."""
        return self._set(delivery, offered=True)

    def due(self, destination: str, now: float, limit: int = 50) -> list[Delivery]:
        owed = "state != 'sent' AND destination = ? AND due_at <= ?"
        return self._where(f"{owed} ORDER BY id LIMIT ?", destination, now, limit)

    def of_result(self, result: int) -> list[Delivery]:
        return self._where("result = ? ORDER BY id", result)

    def with_receipt(self, destination: str, receipt: str) -> list[Delivery]:
        return self._where("state != 'sent' AND destination = ? AND receipt = ?", destination, receipt)

    def owes(self, study: str) -> bool:
        sql = "SELECT 1 FROM results JOIN outbox ON result = results.id WHERE study = ? AND +state != 'sent'"
        return bool(self._db.value(sql, study))

    def hurry(self, study: str | None = None) -> int:
        """Make what is owed, for one study or for all, due now."""
        return self._db.execute(
            """UPDATE outbox SET due_at = 0 WHERE state != 'sent'
            AND (?1 IS NULL OR result IN (SELECT id FROM results WHERE study = ?1))""",
            study,
        )

    def backlog(self) -> list[dict[str, Any]]:
        return self._db.rows(
            """SELECT destination, count(*) waiting, min(created_at) since, max(error) error
            FROM outbox WHERE state != 'sent' GROUP BY destination"""
        )
