"""The state of each forwarded study. A restart carries on from these rows."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from storage.database import placeholders
from storage.table import Table


class State(StrEnum):
    RECEIVING = "receiving"
    WAITING = "waiting for priors"
    ANALYSING = "analysing"
    SENDING = "sending"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


BUSY = State.RECEIVING, State.WAITING, State.ANALYSING, State.SENDING


@dataclass(frozen=True)
class Study:
    uid: str
    accession: str
    patient: str
    source: str
    state: str
    reason: str | None
    revision: int
    """Rises whenever something happens to the study, so that work on an older view of it is not taken as done."""
    first_at: float
    last_at: float
    due_at: float
    attempts: int
    priors_error: str | None
    priors_attempts: int
    priors_due_at: float | None
    held: bool
    """Whether its result waits for a PACS that is away, since the priors may change it."""
    composed: int
    """The revision for which its results were made."""


class PriorsFailure(NamedTuple):
    """Why the PACS has not given a study's priors, and what follows. The defaults say that it has."""

    priors_error: str | None = None
    priors_attempts: int = 0
    priors_due_at: float | None = None
    held: bool = False


class StudyTable(Table[Study]):
    name, row, key = "studies", Study, "uid"

    def arrive(self, uid: str, accession: str, patient: str, now: float, source: str, due_at: float = 0) -> None:
        self._db.execute(
            """INSERT INTO studies (uid, accession, patient, source, state, first_at, last_at, due_at)
            VALUES (?1, ?2, ?3, ?4, 'receiving', ?5, ?5, ?6)
            ON CONFLICT (uid) DO UPDATE SET state = 'receiving', reason = NULL, revision = revision + 1,
                due_at = ?6, attempts = 0, last_at = max(last_at, ?5),
                accession = iif(?2 = '', accession, ?2), patient = iif(?3 = '', patient, ?3)""",
            *(uid, accession, patient, source, now, due_at),
        )

    def move(self, study: Study, state: State, reason: str | None = None, due_at: float = 0, attempts: int = 0) -> None:
        """Take `study` on to `state`, unless something has happened to it since it was read. So do the next three."""
        self._move(study, state=state, reason=reason, due_at=due_at, attempts=attempts)

    def move_after_priors(self, study: Study, state: State, failure: PriorsFailure, due_at: float = 0) -> None:
        self._move(study, state=state, due_at=due_at, **failure._asdict())

    def move_to_composing(self, study: Study) -> None:
        self._move(study, state=State.SENDING, composed=-1)

    def move_after_composing(self, study: Study, state: State, reason: str | None) -> None:
        self._move(study, state=state, reason=reason, composed=study.revision)

    def retry(self, uid: str) -> None:
        self._set(uid, priors_attempts=0)
        self.reopen(uid, State.RECEIVING)

    def reopen(self, uid: str, state: State) -> None:
        """Send a study back to `state`. One that has not come so far will get there anyway."""
        earlier = [step.value for step in BUSY[: BUSY.index(state)]]
        self._db.execute(
            f"""UPDATE studies SET state = ?, reason = NULL, revision = revision + 1, due_at = 0, attempts = 0
            WHERE uid = ? AND state NOT IN ({placeholders(earlier)})""",
            *(state.value, uid, *earlier),
        )

    def drop_if_empty(self, uid: str) -> bool:
        return bool(
            self._db.execute(
                """DELETE FROM studies WHERE uid = ?1 AND NOT EXISTS (SELECT 1 FROM images WHERE study = ?1)
                AND NOT EXISTS (SELECT 1 FROM results WHERE study = ?1)""",
                uid,
            )
        )

    def named(self, name: str) -> list[Study]:
        """Those with this UID or accession number."""
        return self._where("uid = ?1 OR accession = ?1 ORDER BY last_at", name) if name else []

    def next_due(self, state: State, now: float, not_from: Collection[str] = ()) -> Study | None:
        """The next to work on. One whose first try this is goes ahead of those that are being tried again."""
        wanted = f"state = ? AND due_at <= ? AND source NOT IN ({placeholders(not_from)})"
        return self._first(f"{wanted} ORDER BY due_at, last_at", state, now, *not_from)

    def all_read(self, now: float) -> list[Study]:
        """Those that are still `receiving` although none of their images is unread."""
        return self._where(
            """state = 'receiving' AND due_at <= ? AND NOT EXISTS
            (SELECT 1 FROM images WHERE images.study = studies.uid AND +status = 'received')""",
            now,
        )

    def uncomposed(self, now: float, quiet_since: float) -> Study | None:
        wanted = "state = 'sending' AND composed != revision AND due_at <= ? AND last_at <= ?"
        return self._first(f"{wanted} ORDER BY last_at", now, quiet_since)

    def any_moving(self) -> bool:
        """Whether any can get further without a peer coming back."""
        waiting = "(state = 'waiting for priors' AND NOT held) OR (state = 'sending' AND composed != revision)"
        return bool(self._first(f"state IN ('receiving', 'analysing') OR {waiting}"))

    def priors_errors(self) -> dict[str, int]:
        rows = self._db.rows("SELECT priors_error, count(*) n FROM studies WHERE priors_due_at IS NOT NULL GROUP BY 1")
        return {row["priors_error"]: row["n"] for row in rows}

    def owed_priors(self, now: float) -> list[Study]:
        """Those that went on without the PACS's priors and should now ask again."""
        return self._where("priors_due_at <= ? AND +state IN ('sending', 'done') LIMIT 10", now)

    def unfinished(self) -> list[Study]:
        """Those that failed or are waiting for another try."""
        return self._where("state NOT IN ('done', 'skipped') OR priors_error IS NOT NULL ORDER BY last_at")

    def latest(self, limit: int, state: State | None = None, patient: str | None = None) -> list[Study]:
        wanted = {name: str(value) for name, value in (("state", state), ("patient", patient)) if value}
        condition = " AND ".join(f"{name} = ?" for name in wanted) or "1"
        return self._where(f"{condition} ORDER BY last_at DESC LIMIT ?", *wanted.values(), limit)

    def patients(self) -> list[str]:
        return self._db.column("SELECT patient FROM studies UNION SELECT patient FROM results")

    def counts(self) -> dict[str, int]:
        return {state.value: self._db.tally(state.value) for state in State}

    def busy_since(self) -> float | None:
        times = [self._db.value("SELECT min(last_at) FROM studies WHERE state = ?", state.value) for state in BUSY]
        return min((time for time in times if time is not None), default=None)

    def _move(self, study: Study, **values: Any) -> None:
        values = {"reason": None, "due_at": 0, "attempts": 0} | values
        changes = ", ".join(f"{name} = ?" for name in values)
        sql = f"UPDATE studies SET {changes} WHERE uid = ? AND revision = ? AND state = ?"
        self._db.execute(sql, *values.values(), study.uid, study.revision, study.state)
