"""What is known of each station's detector: its latest films' marks, its model of a sound image, and its faults."""

from dataclasses import dataclass

from storage.database import placeholders
from storage.table import Table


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
    cause: str
    """Its alert, as the node's JSON."""
    places: str
    state: str
    """That of its alert."""
    present: bool


class StationTable(Table[StoredFault]):
    name, row = "faults", StoredFault

    def recent_marks(self, station: str) -> list[StoredMarks]:
        """The latest first. A film that has been re-filed is its new patient's, and a withdrawn one is left out."""
        rows = self._db.rows(
            """SELECT image, patient, study, acquired, content FROM film_marks JOIN images ON images.id = image
            WHERE station = ? AND +status = 'analysed' ORDER BY film_marks.id DESC""",
            station,
        )
        return [StoredMarks(**row) for row in rows]

    def add_marks(self, station: str, image: int, acquired: int | None, content: bytes, beside: list[int]) -> None:
        """Of the station's other films' marks, only those of the images in `beside` stay."""
        others = f"station = ? AND image NOT IN ({placeholders(beside)})"
        self._db.execute(f"DELETE FROM film_marks WHERE {others}", station, *beside)
        self._db.execute("REPLACE INTO film_marks VALUES (NULL, ?, ?, ?, ?)", image, station, acquired, content)

    def model(self, station: str) -> bytes | None:
        model: bytes | None = self._db.value("SELECT model FROM stations WHERE name = ?", station)
        return model

    def save_model(self, station: str, model: bytes) -> None:
        self._db.execute("REPLACE INTO stations VALUES (?, ?)", station, model)

    def faults(self, station: str) -> list[StoredFault]:
        return self._where("station = ? ORDER BY id", station)

    def carried_by(self, image: int) -> StoredFault | None:
        return self._first("image = ?", image)

    def add_fault(self, station: str, image: int, family: str, cause: str, places: str) -> None:
        self._db.insert("faults", station=station, image=image, family=family, cause=cause, places=places)

    def save_fault(self, fault: StoredFault) -> None:
        self._set(fault.id, image=fault.image, places=fault.places, state=fault.state, present=fault.present)
