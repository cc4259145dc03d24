"""Alerts and their kinds."""

from enum import StrEnum

from pydantic import BaseModel


class AlertKind(StrEnum):
    WRONG_PATIENT = "wrong_patient"
    DUPLICATE = "duplicate"
    HEADER = "header"
    ORIENTATION = "orientation"
    QUALITY = "quality"
    READING = "reading"


class Alert(BaseModel, frozen=True):
    """`reason` is filed under the patient, so it never names another."""

    kind: AlertKind
    reason: str
