"""Every object that came in, and what was made of it."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from storage.database import placeholders
from storage.table import Table


class Origin(StrEnum):
    FORWARDED = "forwarded"
    FETCHED = "fetched"
    AUDITED = "audited"


class Status(StrEnum):
    RECEIVED = "received"
    ANALYSED = "analysed"
    SKIPPED = "skipped"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Image:
    """`header`, `route`, `appeal` and `result` are the node's JSON, which the store does not look into."""

    id: int
    uid: str
    sop_class_uid: str
    study: str
    patient: str | None
    origin: str
    source: str
    received_at: float
    spooled: str | None
    status: str
    reason: str | None
    header: str | None
    route: str | None
    model: str | None
    """The versions of the networks that analysed it."""
    arrival_order: int | None
    """Its place in the order in which films joined their records."""
    asked: bool
    """Whether the PACS has given its priors."""
    archived: bool
    """Whether the PACS has said that it holds it."""
    appeal: str | None
    result: str | None

    @property
    def is_film(self) -> bool:
        return self.status == Status.ANALYSED


class ImageTable(Table[Image]):
    name, row = "images", Image

    def add(
        self, uid: str, sop_class: str, study: str, origin: Origin, source: str, now: float, spooled: str | None = None
    ) -> int:
        names = {"uid": uid, "sop_class_uid": sop_class, "study": study, "origin": origin, "source": source}
        return self._db.insert("images", **names, received_at=now, spooled=spooled, status=Status.RECEIVED)

    def save_header(self, image: int, uid: str, study: str, patient: str | None, header: str) -> None:
        self._set(image, uid=uid, study=study, patient=patient, header=header)

    def save_refusal(self, image: int, status: Status, reason: str) -> None:
        self._set(image, status=status, reason=reason)

    def save_analysis(self, image: int, model: str, content: bytes) -> None:
        self._db.execute("INSERT INTO analyses VALUES (?, ?2) ON CONFLICT DO UPDATE SET content = ?2", image, content)
        self._set(image, status=Status.ANALYSED, reason=None, model=model)

    def save_result(self, image: int, result: str, appeal: str) -> None:
        self._set(image, result=result, appeal=appeal)

    def clear_result(self, image: int) -> None:
        self._set(image, result=None, appeal=None)

    def mark_forwarded(self, image: int, source: str, route: str) -> None:
        self._set(image, origin=Origin.FORWARDED, source=source, route=route)

    def mark_audited(self, image: int) -> None:
        self._set(image, origin=Origin.AUDITED)

    def mark_archived(self, image: int) -> None:
        self._set(image, archived=True)

    def mark_asked(self, image: int, archived: bool) -> None:
        self._set(image, asked=True, archived=archived)

    def join_record(self, image: int) -> None:
        """Give it the next place in the order of arrival, unless it has one."""
        last = "SELECT coalesce(max(arrival_order), 0) FROM images"
        self._db.execute(f"UPDATE images SET arrival_order = ({last}) + 1 WHERE id = ? AND arrival_order ISNULL", image)

    def leave_record(self, image: int) -> None:
        self._set(image, result=None, appeal=None, arrival_order=None, asked=False)

    def withdraw(self, image: int, reason: str) -> None:
        """Delete its analysis and result, and mark it as skipped."""
        self._set(image, status=Status.SKIPPED, reason=reason, result=None, arrival_order=None)
        for table in ("analyses", "identity_vectors", "scores"):
            self._db.execute(f"DELETE FROM {table} WHERE image = ?", image)

    def retry_study(self, study: str) -> None:
        """Have its priors asked for again, and its unreadable files read again."""
        self._db.execute("UPDATE images SET asked = 0 WHERE study = ?", study)
        kept = "study = ? AND +status = 'unreadable' AND spooled NOTNULL"
        self._db.execute(f"UPDATE images SET status = 'received', reason = NULL WHERE {kept}", study)

    def delete(self, image: int) -> None:
        self._db.execute("DELETE FROM images WHERE id = ?", image)

    def unread(self, first: Collection[str], limit: int) -> list[Image]:
        """The longest waiting. Priors go ahead, since a study waits on them, and then the SOP classes in `first`."""
        classes = f"sop_class_uid IN ({placeholders(first)})"
        for which, values in (("origin = 'fetched'", ()), (classes, first), ("1", ())):
            if found := self._where(f"status = 'received' AND {which} ORDER BY received_at LIMIT ?", *values, limit):
                return found
        return []

    def count_unread(self) -> int:
        return int(self._db.value("SELECT count(*) FROM images WHERE status = 'received'"))

    def has_unread(self, study: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM images WHERE study = ? AND +status = 'received' LIMIT 1", study))

    def with_uid(self, uid: str) -> list[Image]:
        return self._where("uid = ? ORDER BY id", uid)

    def of_study(self, study: str) -> list[Image]:
        return self._where("study = ? ORDER BY id", study)

    def films_of_study(self, study: str) -> list[Image]:
        return self._where("study = ? AND +status = 'analysed' ORDER BY id", study)

    def of_patient(self, patient: str) -> list[Image]:
        return self._where("patient = ? ORDER BY id", patient)

    def named(self, name: str) -> list[Image]:
        """The films with this Study Instance UID, accession number or SOP Instance UID."""
        ways = "study = ?1", "uid = ?1", "json_valid(header) AND json_extract(header, '$.accession_number') = ?1"
        found = " UNION ".join(f"SELECT id FROM images WHERE {way}" for way in ways)
        return self._where(f"+status = 'analysed' AND id IN ({found}) ORDER BY id", name)

    def referring_to(self, image: int) -> list[int]:
        """The films with an open alert that names `image` as their original, or as their likely owner's film."""
        return self._db.column(
            """SELECT DISTINCT image FROM alerts JOIN images ON images.id = image
            WHERE state = 'open' AND ? IN (result ->> '$.copy_of.film', result ->> '$.likely_owner.film')""",
            image,
        )

    def note_file(self, path: str, stamp: str, image: int) -> None:
        """Remember that an audit has read this file, whose size and time are in `stamp`."""
        self._db.execute("REPLACE INTO files VALUES (?, ?, ?)", path, stamp, image)

    def of_file(self, path: str, stamp: str) -> int | None:
        image: int | None = self._db.value("SELECT image FROM files WHERE path = ? AND stamp = ?", path, stamp)
        return image

    def ids(self) -> list[int]:
        return self._db.column("SELECT id FROM images")

    def patients(self) -> list[str]:
        """Those with the latest films first."""
        return self._db.column("SELECT patient FROM images WHERE patient IS NOT NULL GROUP BY 1 ORDER BY max(id) DESC")

    def count_films(self) -> int:
        return self._db.tally("films")

    def analysis(self, image: int) -> tuple[bytes, str] | None:
        """With its `model`, read at the same moment."""
        rows = self._db.rows("SELECT content, model FROM analyses JOIN images ON id = image WHERE image = ?", image)
        return (rows[0]["content"], rows[0]["model"]) if rows else None

    def not_of_model(self, model: str) -> list[int]:
        """The films that another model analysed, the latest first."""
        others = "SELECT id FROM images INDEXED BY images_model WHERE status = 'analysed' AND model"
        return sorted(self._db.column(f"{others} < ?1 UNION ALL {others} > ?1", model), reverse=True)

    def expect(self, uid: str, until: float) -> None:
        """Note that the node asked for `uid`, so that it is not taken for a new study when it comes."""
        self._db.execute("REPLACE INTO awaited VALUES (?, ?)", uid, until)

    def claim(self, uid: str, now: float) -> bool:
        """Whether `uid` was expected; it is not any more."""
        deadlines = self._db.returning("DELETE FROM awaited WHERE uid = ? RETURNING until", uid)
        return any(until > now for until in deadlines)

    def reject(self, uid: str) -> None:
        self._db.execute("REPLACE INTO rejected VALUES (?)", uid)

    def is_rejected(self, uid: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM rejected WHERE uid = ?", uid))
