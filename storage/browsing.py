"""Queries for the review pages. Each reads a bounded number of rows, however large the store is."""

from typing import Any, NamedTuple

from storage.alerts import AlertState
from storage.studies import State, Study
from storage.table import Queries

MOST_COUNTED = 1000
FILMS_WATCHED = 10_000
LATEST_CHECKED = """SELECT id, received_at FROM images INDEXED BY images_checked WHERE result IS NOT NULL
    ORDER BY received_at DESC LIMIT ?"""


class Count(NamedTuple):
    """Counting stops past `MOST_COUNTED`."""

    found: int

    def __str__(self) -> str:
        return f"{min(self.found, MOST_COUNTED):,}" + "+" * (self.found > MOST_COUNTED)


class Browsing(Queries):
    def alerts(self, state: AlertState, kind: str | None, before: int | None, limit: int) -> list[int]:
        """The numbers of those with a part in this state, the newest first."""
        return self._numbers(state, kind, {"number < ?": before}, "DESC", limit)

    def count_open(self, kind: str | None = None) -> Count:
        return Count(len(self.alerts(AlertState.OPEN, kind, None, MOST_COUNTED + 1)))

    def open_after(self, number: int, kind: str | None = None) -> int | None:
        """The next newer open alert."""
        return next(iter(self._numbers(AlertState.OPEN, kind, {"number > ?": number}, "ASC", 1)), None)

    def studies(self, state: State | None, before: int | None, limit: int) -> dict[int, Study]:
        """By row number, the latest first. `before` is the row number of the last on the page above."""
        older = "(last_at, rowid) < (SELECT last_at, rowid FROM studies WHERE rowid = ?)"
        wanted = {"state = ?": state and state.value, older: before}
        condition, values = _given(wanted)
        sql = f"SELECT rowid, * FROM studies WHERE {condition} ORDER BY last_at DESC, rowid DESC LIMIT ?"
        return {row.pop("rowid"): Study(**row) for row in self._db.rows(sql, *values, limit)}

    def count_studies(self, state: State) -> Count:
        sql = "SELECT count(*) FROM (SELECT 1 FROM studies WHERE state = ? LIMIT ?)"
        return Count(self._db.value(sql, state.value, MOST_COUNTED + 1))

    def named(self, words: str, limit: int) -> list[int]:
        """The images with this patient ID, accession number, study UID or instance UID, the last to come first."""
        conditions = (
            *(f"{column} = ?1" for column in ("patient", "study", "uid")),
            "json_valid(header) AND json_extract(header, '$.accession_number') = ?1",
            "study IN (SELECT uid FROM studies WHERE accession = ?1 LIMIT ?2)",
        )
        sql = "SELECT id FROM images WHERE {} ORDER BY id DESC LIMIT ?2"
        found = {image for each in conditions for image in self._db.column(sql.format(each), words, limit)}
        return sorted(found, reverse=True)[:limit]

    def image_of(self, study: str) -> int | None:
        """One to stand for the study: a film, if it has any."""
        sql = "SELECT id FROM images WHERE study = ? ORDER BY status != 'analysed', id LIMIT 1"
        image: int | None = self._db.value(sql, study)
        return image

    def checked_by_day(self) -> dict[str, int]:
        """How many of the latest `FILMS_WATCHED` checked films came on each local day."""
        sql = f"SELECT date(received_at, 'unixepoch', 'localtime') day, count(*) n FROM ({LATEST_CHECKED}) GROUP BY 1"
        return {row["day"]: row["n"] for row in self._db.rows(sql, FILMS_WATCHED)}

    def recent_alerts(self) -> list[dict[str, Any]]:
        """The alerts on those films, but for the withdrawn ones."""
        return self._db.rows(
            f"""SELECT number, image, kind, state, station, date(received_at, 'unixepoch', 'localtime') day
            FROM ({LATEST_CHECKED}) films CROSS JOIN alerts ON image = films.id WHERE +state != 'withdrawn'""",
            FILMS_WATCHED,
        )

    def _numbers(self, state: AlertState, kind: str | None, more: dict[str, Any], order: str, limit: int) -> list[int]:
        condition, values = _given({"state = ?": state.value, "kind = ?": kind} | more)
        return self._db.column(
            f"""SELECT DISTINCT number FROM alerts INDEXED BY {"alerts_kind" if kind else "alerts_listed"}
            WHERE {condition} ORDER BY number {order} LIMIT ?""",
            *(*values, limit),
        )


def _given(wanted: dict[str, Any]) -> tuple[str, list[Any]]:
    """The conditions that have a value, and those values."""
    given = {condition: value for condition, value in wanted.items() if value}
    return " AND ".join(given) or "1", list(given.values())
