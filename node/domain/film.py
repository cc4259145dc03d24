"""A film is one frontal chest image: what its header says, and what the networks saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel

from models.imaging.geometry import Box
from models.inference.analysis import Analysis
from node.domain.patient import Sex

View = Literal["AP", "PA"]


class Header(BaseModel, frozen=True):
    """The facts of a DICOM header. What is absent, malformed or a placeholder is None or empty."""

    sop_instance_uid: str
    sop_class_uid: str = ""
    series_instance_uid: str = ""
    study_instance_uid: str = ""
    accession_number: str = ""
    patient_id: str = ""
    issuer: str = ""
    birth_date: date | None = None
    sex: Sex | None = None
    age: float | None = None
    view: View | None = None
    station: str = ""
    acquired: datetime | None = None
    timed: bool = False
    """Whether `acquired` has a time of day."""
    rows: int = 0
    columns: int = 0
    filing: dict[str, Any] = {}
    """The valid patient and study attributes, in DICOM's JSON model, for results to copy."""
    display: dict[str, Any] = {}
    """Its window, polarity and pixel shape, likewise."""

    @property
    def patient_key(self) -> str | None:
        """The patient ID, unless it is one that many people share."""
        shared = {"", "UNKNOWN", "UNK", "NONE", "NULL", "N/A", "NA", "NOID", "ANON", "ANONYMOUS", "ANONYMIZED"}
        return None if self.patient_id.upper().strip("0-_.? ") in shared else self.patient_id

    def as_fractions(self, pixels: Sequence[float]) -> Box:
        """A box in pixels of the stored image."""
        return Box(*(edge / side for edge, side in zip(pixels, (self.columns, self.rows) * 2, strict=True)))

    def conflict(self, other: "Header") -> str | None:
        """Why two films with one patient ID cannot be taken for one patient's."""
        if self.patient_id != other.patient_id:
            return None
        if self.issuer and other.issuer and self.issuer != other.issuer:
            return "issuer"
        if self.birth_date and other.birth_date and self.birth_date != other.birth_date:
            return "birth date"
        return None

    def same_patient(self, other: "Header") -> bool:
        return bool(key := self.patient_key) and key == other.patient_key and self.conflict(other) != "issuer"

    def same_study(self, other: "Header") -> bool:
        return self.study_instance_uid == other.study_instance_uid and self.patient_id == other.patient_id


@dataclass(frozen=True, eq=False)
class Film:
    """`id` tells films apart even when their UIDs clash."""

    id: int
    header: Header
    analysis: Analysis

    def upright(self, stored: Sequence[float]) -> Box:
        """Where a box in pixels of the stored image lies on the upright copy."""
        return self.analysis.pose.unplace(self.header.as_fractions(stored).inside(self.analysis.crop))
