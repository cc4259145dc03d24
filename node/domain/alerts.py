"""The table of alert kinds. A check returns an Alert, and all that people are told of it comes from its kind's row.

Names, codes and the names of values are stored, so changing one needs a migration. The wording may change freely.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel


@dataclass(frozen=True)
class Row:
    title: str
    check: str
    """The name under which its check is switched on and off."""
    about: Literal["filing", "image", "report"]
    """The films of one mistake in filing share an alert. One about a report never goes into the patient's record."""
    wording: Mapping[str, str]
    """A sentence for each code. It is filed under the patient, so it never names another."""
    told: Mapping[str, str]
    """The roles that get a message, and what it says."""
    request: str = ""
    """What the series description asks for."""
    urgency: int = 0
    """A study's series description makes only its most urgent request."""
    lasting: bool = False
    """Whether a dismissal also holds for the same code on the patient's other films: it may be how they are built."""
    told_apart_by: tuple[str, ...] = ()
    """The values that must be the same too, for a dismissal to hold."""


IN_THE_ROOM = {
    "administrator": "An image needs review.",
    "radiographer": "Check the patient's wristband against the worklist. Do not expose again.",
}


class AlertKind(StrEnum):
    """The gravest first."""

    row: Row

    def __new__(cls, name: str, row: Row | None = None) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.row = name, row  # type: ignore[assignment]
        return kind

    # fmt: off
    WRONG_PATIENT = "wrong_patient", Row(
        title="Wrong patient", check="identity", about="filing", request="verify identity", urgency=5, told=IN_THE_ROOM,
        wording={
            "anatomy": "The anatomy differs from that on the patient's other films.",
            "fits_another": "The picture does not fit this patient's sex or age, and may belong to another record.",
        },
    )
    DUPLICATE = "duplicate", Row(
        title="Duplicate", check="duplicate", about="filing", request="verify image", urgency=4, told=IN_THE_ROOM,
        wording={"copy": "The same exposure has been filed before, in another study."},
    )
    HEADER = "header", Row(
        title="Header", check="header", about="image", request="verify details", urgency=2, told=IN_THE_ROOM,
        lasting=True, told_apart_by=("sex", "view"),
        wording={
            "sex": "The header's sex ({sex}) does not fit the picture.",
            "age": "The header's age ({age}) does not fit the picture.",
            "view": "The header says {view}, but the picture looks {seen}.",
        },
    )
    ORIENTATION = "orientation", Row(
        title="Orientation", check="orientation", about="image", request="verify orientation", urgency=3,
        told=IN_THE_ROOM, lasting=True,
        wording={"mirrored": "The image looks mirrored left to right. Check the side marker; it may be dextrocardia."},
    )
    QUALITY = "quality", Row(
        title="Image quality", check="quality", about="image", request="verify image quality", urgency=1,
        told=dict.fromkeys(
            IN_THE_ROOM, "An image is cut off, or its detector may have a fault. Look at it before the next exposure."
        ),
        wording={
            "detector": "{count} of the last {total} patients' images from {source} show {mark}. "
                        "Have the {part} checked.",
            "cut_off": "The edge of the image cuts off part of {lungs}, at the {edges}.",
        },
    )
    READING = "reading", Row(
        title="Report", check="reading", about="report", told_apart_by=("label", "side"),
        told=dict.fromkeys(
            ("administrator", "radiologist"), "A report and its film may disagree. Please look at both again."
        ),
        wording={
            "side": "The film is marked for {finding}, but the report has its {reported} on the {other_side}.",
            "denied": "The film is marked for {finding}, which the report denies.",
            "omitted": "The film is marked for {finding}, which the report leaves out.",
            "sections": "The findings have the {label} on the {above}, and the impression on the {below}.",
            "heart": "The heart looks enlarged (cardiothoracic ratio {ratio}), which the report denies.",
            "unchanged": "The report says unchanged, but {finding} is {change} since {since}.",
            "no_priors": "The report says that there is nothing to compare with, but the patient has an earlier film.",
            "report_sex": "The report gives the sex as {reported}, and the film's header as {sex}.",
            "report_age": "The report gives the age as {reported}, and the film's header as {age}.",
            "left_study": "It disagreed with the report of a study that it has since left.",
        },
    )
    # fmt: on

    def alert(self, code: str, **values: object) -> "Alert":
        return Alert(kind=self, code=code, values={name: str(value) for name, value in values.items()})

    @property
    def gravity(self) -> int:
        """0 is the gravest."""
        return list(AlertKind).index(self)


MISFILING = [kind for kind in AlertKind if kind.row.about == "filing"]
IN_RESULTS = [kind for kind in AlertKind if kind.row.about != "report"]


class Alert(BaseModel, frozen=True):
    """One thing that a check found. A film may have several of one kind, which are reviewed together."""

    kind: AlertKind
    code: str
    values: dict[str, str] = {}
    quotes: tuple[str, ...] = ()
    """The report's own sentences that it is about."""

    @property
    def key(self) -> tuple[str, ...]:
        """What a dismissal is matched on."""
        return self.kind, self.code, *(self.values.get(name, "") for name in self.kind.row.told_apart_by)

    @property
    def sentence(self) -> str:
        """The code `text` is a migration's, for a sentence that it did not know."""
        return ("{text}" if self.code == "text" else self.kind.row.wording[self.code]).format_map(self.values)


def reasons(alerts: Iterable[Alert]) -> dict[AlertKind, str]:
    """The alerts of each kind in words, the gravest kind first."""
    said: dict[AlertKind, list[str]] = {}
    for alert in sorted(alerts, key=lambda alert: alert.kind.gravity):
        said.setdefault(alert.kind, []).extend([alert.sentence, *(f'"{quote}"' for quote in alert.quotes)])
    return {kind: " ".join(sentences) for kind, sentences in said.items()}
