"""Alerts and their reviews."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from storage.database import placeholders
from storage.table import Table


class AlertState(StrEnum):
    """An alert whose parts differ is in the first of their states, in the order of `PRECEDENCE`."""

    OPEN = "open"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    WITHDRAWN = "withdrawn"
    """Later evidence took it back."""
    CORRECTED = "corrected"
    """The film has since been filed under another patient, or its report has been amended."""


STANDING = AlertState.OPEN, AlertState.CONFIRMED, AlertState.DISMISSED
PRECEDENCE = *STANDING, AlertState.CORRECTED, AlertState.WITHDRAWN
_STANDS = "+state IN ('open', 'confirmed', 'dismissed')"


@dataclass(frozen=True)
class AlertPart:
    """One film's part in an alert. The films of one mistake, such as a swap, share a `number`."""

    id: int
    number: int
    image: int
    kind: str
    state: str
    causes: str
    """The node's JSON: the code and values of each thing that the check found."""
    station: str
    opened_at: float
    notified: bool
    closed_at: float | None
    reviewer: str | None
    note: str | None


class AlertTable(Table[AlertPart]):
    name, row = "alerts", AlertPart

    def open(
        self, image: int, kind: str, causes: str, station: str, now: float, number: int | None, notified: bool
    ) -> None:
        """Open an alert of its own, or join the film to alert `number`."""
        values = {"image": image, "kind": kind, "causes": causes, "station": station, "notified": notified}
        with self._db.transaction():
            added = self._db.insert("alerts", number=0, state=AlertState.OPEN, opened_at=now, **values)
            self._set(added, number=number or added)

    def restate(self, part: int, image: int, causes: str) -> None:
        self._set(part, image=image, causes=causes)

    def mark_notified(self, part: int) -> None:
        self._set(part, notified=True)

    def review(self, part: int, state: AlertState, now: float, reviewer: str, note: str | None) -> None:
        self._set(part, state=state, closed_at=now, reviewer=reviewer, note=note, notified=True)

    def close(self, part: AlertPart, state: AlertState, now: float) -> None:
        """One that ends before anybody has been notified is deleted."""
        if part.notified:
            self._set(part.id, state=state, closed_at=now)
        else:
            self._db.execute("DELETE FROM alerts WHERE id = ?", part.id)

    def of_image(self, image: int) -> list[AlertPart]:
        """Those that stand."""
        return self._where(f"image = ? AND {_STANDS} ORDER BY id", image)

    def of_patient(self, patient: str) -> list[AlertPart]:
        return self._where(f"image IN (SELECT id FROM images WHERE patient = ?) AND {_STANDS}", patient)

    def numbered(self, number: int) -> list[AlertPart]:
        return self._where("number = ? ORDER BY id", number)

    def in_state(self, state: AlertState | None) -> list[AlertPart]:
        return self._where("state = ? ORDER BY id", state) if state else self._where("1 ORDER BY id")

    def next_to_notify(self) -> AlertPart | None:
        return self._first("state = 'open' AND notified = 0 ORDER BY id")

    def count_from(self, station: str, since: float, kinds: Collection[str]) -> int:
        """How many of the station's forwarded films have had an alert of these kinds since then."""
        sql = f"""SELECT count(DISTINCT image) FROM alerts JOIN images ON images.id = image WHERE station = ?
            AND opened_at >= ? AND notified AND origin = 'forwarded' AND +kind IN ({placeholders(kinds)})"""
        return int(self._db.value(sql, station, since, *kinds))

    def counts(self) -> dict[str, int]:
        """Each alert counts once, however many parts it has."""
        place = " ".join(f"WHEN '{state}' THEN {place}" for place, state in enumerate(PRECEDENCE))
        places = f"SELECT min(CASE state {place} END) place FROM alerts GROUP BY number"
        rows = self._db.rows(f"SELECT place, count(*) n FROM ({places}) GROUP BY 1")
        return {state.value: 0 for state in AlertState} | {PRECEDENCE[row["place"]].value: row["n"] for row in rows}

    def rate(self) -> tuple[int, int]:
        """How many films have had an alert, and how many were checked."""
        alerted = self._db.value("SELECT count(DISTINCT image) FROM alerts WHERE state != 'withdrawn'")
        return alerted, self._db.tally("checked")
