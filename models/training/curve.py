"""The learning curve, as a table and as a picture."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from models.training.run import CURVE, CURVE_PICTURE


class Point(NamedTuple):
    step: int
    seconds: float
    loss: float | None
    """The mean of the steps since the last point."""
    train: float
    held_out: float | None
    """These two are on the same few films each time, changed in the same way, so sampling adds no noise."""


def write_curve(points: Sequence[Point], title: str, folder: Path) -> None:
    with (folder / CURVE).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Point._fields, *points])
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for field, label in (("loss", "steps"), ("train", "fixed training films"), ("held_out", "fixed held-out films")):
        if known := [(point.step, value) for point in points if (value := getattr(point, field)) is not None]:
            axes.plot(*zip(*known, strict=True), marker=".", label=label)
    axes.set(title=title, xlabel="step", ylabel="loss")
    axes.legend()
    figure.savefig(folder / CURVE_PICTURE, dpi=100)
