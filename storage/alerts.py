"""Alerts and their reviews."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from storage.database import Database


class AlertState(StrEnum):
    OPEN = "open"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    WITHDRAWN = "withdrawn"
    """Later evidence took it back."""
    CORRECTED = "corrected"
    """The film has since been filed under another patient, or its report has been amended."""


STANDING = "+state IN ('open', 'confirmed', 'dismissed')"


@dataclass(frozen=True)
class StoredAlert:
    """One film's part in an alert. The films of one mistake, such as a swap, share a `number`."""

    id: int
    number: int
    image: int
    kind: str
    state: str
    reason: str
    station: str
    opened_at: float
    told: bool
    closed_at: float | None
    reviewer: str | None
    note: str | None


class AlertTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def open(
        self, image: int, kind: str, reason: str, station: str, now: float, number: int | None, told: bool
    ) -> None:
        """Open an alert of its own, or join the film to alert `number`."""
        with self._db.transaction():
            values = {
                "image": image,
                "kind": kind,
                "reason": reason,
                "station": station,
                "opened_at": now,
                "told": told,
            }
            added = self._db.insert("alerts", number=0, state=AlertState.OPEN.value, **values)
            self.update(added, number=number or added)

    def update(self, alert: int, **values: Any) -> None:
        self._db.update("alerts", "id", alert, **values)

    def close(self, alert: StoredAlert, state: AlertState, now: float, **values: Any) -> None:
        """One that ends before anybody has heard of it leaves no trace."""
        if alert.told or state in (AlertState.CONFIRMED, AlertState.DISMISSED):
            self.update(alert.id, state=state.value, closed_at=now, **values)
        else:
            self._db.execute("DELETE FROM alerts WHERE id = ?", alert.id)

    def of_image(self, image: int) -> list[StoredAlert]:
        return self._where(f"image = ? AND {STANDING} ORDER BY id", image)

    def of_patient(self, patient: str) -> list[StoredAlert]:
        return self._where(f"image IN (SELECT id FROM images WHERE patient = ?) AND {STANDING}", patient)

    def numbered(self, number: int) -> list[StoredAlert]:
        return self._where("number = ? ORDER BY id", number)

    def in_state(self, state: AlertState | None) -> list[StoredAlert]:
        return self._where("state = ? ORDER BY id", state.value) if state else self._where("1 ORDER BY id")

    def untold(self) -> list[StoredAlert]:
        return self._where("state = 'open' AND told = 0 ORDER BY id")

    def count_from(self, station: str, since: float) -> int:
        """How many mistakes the station's forwarded films have shown since then."""
        return int(
            self._db.value(
                """SELECT count(DISTINCT image) FROM alerts JOIN images ON images.id = image
                WHERE station = ? AND opened_at >= ? AND told AND origin = 'forwarded' AND alerts.kind != 'reading'""",
                *(station, since),
            )
        )

    def counts(self) -> dict[str, int]:
        rows = self._db.rows("SELECT state, count(DISTINCT number) n FROM alerts GROUP BY 1")
        return {state.value: 0 for state in AlertState} | {row["state"]: row["n"] for row in rows}

    def rate(self) -> tuple[int, int]:
        """How many films have had an alert, and how many were checked."""
        alerted = self._db.value("SELECT count(DISTINCT image) FROM alerts WHERE state != 'withdrawn'")
        return alerted, self._db.tally("checked")

    def _where(self, condition: str, *values: Any) -> list[StoredAlert]:
        return [StoredAlert(**row) for row in self._db.rows(f"SELECT * FROM alerts WHERE {condition}", *values)]
