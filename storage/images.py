"""Every object that came in, and what was made of it."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from storage.database import Database, marks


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
    kind: str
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
    rank: int | None
    """Its place in the order in which films joined their records."""
    asked: bool
    """Whether the PACS has given its priors."""
    archived: bool
    """Whether the PACS has said that it holds it."""
    appeal: str | None
    result: str | None


class ImageTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, *, uid: str, kind: str, study: str, origin: Origin, source: str, now: float, **more: Any) -> int:
        return self._db.insert(
            "images",
            uid=uid,
            kind=kind,
            study=study,
            origin=origin.value,
            source=source,
            received_at=now,
            status=Status.RECEIVED.value,
            **more,
        )

    def get(self, image: int) -> Image | None:
        return next(iter(self._where("id = ?", image)), None)

    def update(self, image: int, **values: Any) -> None:
        self._db.update("images", "id", image, **values)

    def delete(self, image: int) -> None:
        self._db.execute("DELETE FROM images WHERE id = ?", image)

    def unread(self, first: Collection[str], limit: int) -> list[Image]:
        """The longest waiting. Priors go ahead, since a study waits on them, and then the kinds in `first`."""
        for which, values in (
            ("origin = 'fetched'", ()),
            (f"kind IN ({marks(first)})", first),
            ("1", ()),
        ):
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

    def note_file(self, path: str, stamp: str, image: int) -> None:
        """Remember that an audit has read this file, in the state that `stamp` tells."""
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

    def give_arrival_order(self, image: int) -> None:
        self._db.execute(
            "UPDATE images SET rank = (SELECT coalesce(max(rank), 0) + 1 FROM images) WHERE id = ? AND rank IS NULL",
            image,
        )

    def save_analysis(self, image: int, content: bytes) -> None:
        self._db.execute("REPLACE INTO analyses VALUES (?, ?)", image, content)

    def delete_analysis(self, image: int) -> None:
        for table in ("analyses", "vectors", "scores"):
            self._db.execute(f"DELETE FROM {table} WHERE image = ?", image)

    def analysis(self, image: int) -> bytes | None:
        content: bytes | None = self._db.value("SELECT content FROM analyses WHERE image = ?", image)
        return content

    def analysis_and_model(self, image: int) -> tuple[bytes, str] | None:
        """Read together, since another thread may be renewing the film."""
        rows = self._db.rows("SELECT content, model FROM analyses JOIN images ON id = image WHERE image = ?", image)
        return (rows[0]["content"], rows[0]["model"]) if rows else None

    def renew(self, image: int, model: str, content: bytes) -> None:
        """Another model's analysis of the same film. Its score loses its decoy, and so no longer sets thresholds."""
        self.save_analysis(image, content)
        self.update(image, model=model)
        self._db.execute("UPDATE scores SET decoy = NULL WHERE image = ?", image)

    def not_of_model(self, model: str) -> list[int]:
        """The films that another model analysed, the latest first."""
        others = "SELECT id FROM images INDEXED BY images_model WHERE status = 'analysed' AND model"
        return sorted(self._db.column(f"{others} < ?1 UNION ALL {others} > ?1", model), reverse=True)

    def without_impostor_score(self) -> list[int]:
        return self._db.column("SELECT image FROM scores WHERE decoy IS NULL ORDER BY image DESC")

    def expect(self, uid: str, until: float) -> None:
        """Note that the node asked for `uid`, so that it is not taken for a new study when it comes."""
        self._db.execute("REPLACE INTO awaited VALUES (?, ?)", uid, until)

    def claim(self, uid: str, now: float) -> bool:
        """Whether `uid` was expected; it is not any more."""
        return any(until > now for until in self._db.column("DELETE FROM awaited WHERE uid = ? RETURNING until", uid))

    def reject(self, uid: str) -> None:
        self._db.execute("REPLACE INTO rejected VALUES (?)", uid)

    def is_rejected(self, uid: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM rejected WHERE uid = ?", uid))

    def _where(self, condition: str, *values: Any) -> list[Image]:
        return [Image(**row) for row in self._db.rows(f"SELECT * FROM images WHERE {condition}", *values)]
