"""What is known of each station's detector: its latest films' marks, its model of a sound image, and its faults."""

from dataclasses import dataclass
from typing import Any

from storage.database import Database, marks


@dataclass(frozen=True)
class StoredMarks:
    image: int
    patient: str | None
    study: str
    acquired: int | None
    """The day's ordinal."""
    content: bytes


@dataclass(frozen=True)
class StoredFault:
    """It holds nothing of a patient, and outlives `image`, the film that carries its alert."""

    id: int
    station: str
    image: int | None
    family: str
    reason: str
    places: str
    state: str
    """That of its alert."""
    present: bool


class StationTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def recent_marks(self, station: str) -> list[StoredMarks]:
        """The latest first. A film that has been re-filed is its new patient's, and a withdrawn one is left out."""
        rows = self._db.rows(
            """SELECT image, patient, study, acquired, content FROM imprints JOIN images ON images.id = image
            WHERE station = ? AND +status = 'analysed' ORDER BY imprints.id DESC""",
            station,
        )
        return [StoredMarks(**row) for row in rows]

    def add_marks(self, station: str, image: int, acquired: int | None, content: bytes, beside: list[int]) -> None:
        """Of the station's other imprints, only those of the images in `beside` stay."""
        self._db.execute(f"DELETE FROM imprints WHERE station = ? AND image NOT IN ({marks(beside)})", station, *beside)
        self._db.execute("REPLACE INTO imprints VALUES (NULL, ?, ?, ?, ?)", image, station, acquired, content)

    def model(self, station: str) -> bytes | None:
        model: bytes | None = self._db.value("SELECT model FROM stations WHERE name = ?", station)
        return model

    def save_model(self, station: str, model: bytes) -> None:
        self._db.execute("REPLACE INTO stations VALUES (?, ?)", station, model)

    def faults(self, station: str) -> list[StoredFault]:
        return self._faults("station = ?", station)

    def carried_by(self, image: int) -> StoredFault | None:
        return next(iter(self._faults("image = ?", image)), None)

    def add_fault(self, **values: Any) -> None:
        self._db.insert("faults", **values)

    def update_fault(self, fault: int, **values: Any) -> None:
        self._db.update("faults", "id", fault, **values)

    def _faults(self, condition: str, value: object) -> list[StoredFault]:
        return [
            StoredFault(**row) for row in self._db.rows(f"SELECT * FROM faults WHERE {condition} ORDER BY id", value)
        ]
