"""Fit the reranker of similar cases on a labelled set, and say what each of its parts adds and costs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from models.datasets.labelled import DEV, Labelled, LabelledSet
from models.datasets.splits import with_splits
from models.imaging.geometry import Box
from models.inference.analyser import Analyser
from models.inference.manifest import SHIPPED
from models.inference.networks import Device, Networks
from models.retrieval import precision
from models.retrieval.features import Features
from models.retrieval.fit import USUAL, Collection, findings_of
from models.retrieval.precision import PARTS, Precisions
from node.modelops.fit import read_sample
from node.modelops.registry import load_model
from node.modelops.samples import Progress


def train(folder: Path, model: Path | None, device: Device, progress: Progress) -> list[dict[str, Any]]:
    """Returns the figures. The fit is written into `model`, if one is named."""
    labelled = LabelledSet(folder)
    manifest, calibration = load_model(model or SHIPPED)
    judged = judged_films(Analyser(Networks(manifest, device), calibration.gate), labelled, progress)
    lines = list(figures(cross_validate(judged, labelled.opacities), collection := Collection(judged)))
    if model:
        precision.fit_reranker(collection, manifest.versions.retrieval).save(manifest)
    return lines


def judged_films(analyser: Analyser, labelled: LabelledSet, progress: Progress) -> dict[Labelled, Features]:
    """Of `dev`: on `train`, which the findings network learned from, its outputs are too good to be true."""
    rows = [row for row in with_splits(labelled.films) if row.split == DEV and findings_of(row) is not None]
    films = read_sample(analyser, labelled, rows, progress, alter=False).films
    return {row: Features(film.analysis) for row, film in films.items()}


def cross_validate(films: dict[Labelled, Features], opacities: dict[str, list[Box]]) -> Precisions:
    found = Precisions()
    for fitted, store in precision.halvings(films):
        precision.count_searches(found, store, {})
        precision.count_rerankers(found, fitted, store, PARTS)
        precision.count_regions(found, precision.fit_reranker(fitted, ""), store, opacities)
    return found


def figures(found: Precisions, films: Collection) -> Iterator[dict[str, Any]]:
    """Precisions at 5, and gains in it."""

    def line(figure: str, way: str, less: str | None = None, seconds: float | None = None) -> Iterator[dict[str, Any]]:
        if way in found:
            yield {"figure": figure, **vars(found.estimate(way, less)), "seconds": seconds}

    yield from line("Chance", "chance")
    for way in ("semantic", "visual", "both"):
        yield from line(f"Search alone: {way}", way)
    yield from line("Ranker", "ranker")
    yield from line("Gain of the ranker over the search", "ranker", "both")
    for part, seconds in precision.costs(films, films.fit_metric()).items():
        # Time says something only between a patient's own films.
        ways = ("own ranker", "own time") if part == "time" else ("ranker", part)
        better, worse = ways if set(PARTS[part]) <= set(USUAL) else reversed(ways)
        figure = f"Gain from {part}" + ", with the patient's own films" * (part == "time")
        yield from line(figure, better, worse, seconds)
    yield from line("Opacity in the same place: chance", "region chance")
    yield from line("Opacity in the same place: without a region", "no region")
    yield from line("Opacity in the same place: with it", "region")
