"""What a film's labels and boxes say of each of the findings network's outputs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from models.datasets.labelled import Drawn, Labelled
from models.errors import ModelError
from models.imaging.geometry import Box


class BoxClass(NamedTuple):
    drawn_as: set[str]
    labels: set[str]
    """A film that is labelled, but with none of these, probably has no such box."""
    doubt: float = 0.3
    """What a missing box counts for where nobody looked for every one."""


BOX_CLASSES = {
    "opacity": BoxClass(
        {"lung opacity", "consolidation", "infiltrate", "pneumonia"},
        {"infiltration", "consolidation", "pneumonia", "edema"},
        doubt=0.1,
    ),
    "effusion": BoxClass({"effusion"}, {"effusion"}),
    "atelectasis": BoxClass({"atelectasis"}, {"atelectasis"}),
    "mass": BoxClass({"nodule", "mass"}, {"nodule", "mass"}),
    "pneumothorax": BoxClass({"pneumothorax"}, {"pneumothorax"}),
    # It is never reported, but its boxes help the others to learn.
    "tuberculosis": BoxClass({"activetuberculosis", "obsoletepulmonarytuberculosis"}, set()),
}
_REPORTED = set(BOX_CLASSES) - {"tuberculosis"}
# For each name in `boxed_by`, the classes of which every box was drawn.
COMPLETE = {"all": _REPORTED, "chestxdet": _REPORTED, "rsna": {"opacity"}, "tbx11k": {"tuberculosis"}}


def boxes_of(film: Labelled, drawn: Sequence[Drawn]) -> list[tuple[int, Box]]:
    """Each with the number of its class. Where RSNA's radiologists have judged opacity, other sets' are left out."""
    return [
        (number, row.box)
        for number, (name, kind) in enumerate(BOX_CLASSES.items())
        for row in drawn
        if row.label.lower() in kind.drawn_as
        and not (name == "opacity" and film.rsna_class and row.set not in ("", "rsna"))
    ]


def trust_in_absence(film: Labelled, drawn: Sequence[Drawn]) -> list[float]:
    """For each class, from 0 to 1: how surely there is nothing where no box is drawn."""
    complete = {name for by in film.boxed_by.lower().split("|") for name in COMPLETE.get(by.strip(), ())}
    if film.rsna_class:
        complete |= _REPORTED if film.rsna_class == "Normal" else {"opacity"}
    boxed = {number for number, _ in boxes_of(film, drawn)}

    def trust(number: int, name: str, kind: BoxClass) -> float:
        ruled_out = bool(film.labels and kind.labels and not kind.labels & film.label_names)
        return 1 if name in complete else kind.doubt if number in boxed or ruled_out else 0

    return [trust(number, *each) for number, each in enumerate(BOX_CLASSES.items())]


def check_labels(films: Sequence[Labelled], names: Sequence[str]) -> None:
    """A label under another name would teach that the film does not show it."""
    known = {*names, "no finding", ""} - {"opacity", "abnormal"}
    for film in films:
        if unknown := film.label_names - known:
            raise ModelError(
                f"{film.film!r} has the label {min(unknown)!r}, which the findings network does not know.\n"
                f"Rename or remove it. The labels are: {', '.join(sorted(known - {''}))}."
            )


def labels_of(film: Labelled, names: Sequence[str]) -> list[float]:
    """1, 0, or NaN where the film does not say. `opacity` and `abnormal` come from RSNA's class."""
    judged = {"opacity": film.rsna_class == "Lung Opacity", "abnormal": film.rsna_class != "Normal"}

    def truth(name: str) -> float:
        if name in judged:
            return float(judged[name]) if film.rsna_class else math.nan
        return float(name in film.label_names) if film.labels else math.nan

    return [truth(name) for name in names]
