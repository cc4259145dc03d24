"""The store as a picture, in which films that are alike lie together. It names no patient."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE

from models.numeric import Floats
from node.domain.alerts import AlertKind
from node.records.films import result_of
from node.records.records import Records
from node.similar.cases import labels_of, seen_on
from node.support.errors import NodeError
from storage.alerts import AlertState
from storage.images import Image

Colouring = Literal["finding", "station", "alert"]
FEWEST_FILMS, LONGEST_NAME = 5, 32
NEITHER = {"finding": "none detected", "station": "not named", "alert": "no alert"}
# Okabe and Ito's, which the colour-blind can tell apart.
COLOURS = "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
OTHERS, GREY = "#7f6a3f", "#c4c4c4"


@dataclass(frozen=True)
class Point:
    image: Image
    x: float
    y: float
    group: str | None


def lay_out(records: Records, colouring: Colouring, most: int) -> list[Point]:
    """The films that were stored last."""
    films = records.films
    hits = films.retrieval_index().latest(most)
    listed = [(image, hit.vector) for hit in hits if (image := films.store.images.get(hit.image))]
    if len(listed) < FEWEST_FILMS:
        raise NodeError(
            f"a map needs {FEWEST_FILMS} films, and the store has {len(listed)}.\n"
            "Let the node run, or fill the store with `priorcheck audit DIR --store`."
        )
    places = _places(np.stack([vector for _, vector in listed])).tolist()
    placed = zip(listed, places, strict=True)
    return [Point(image, x, y, _group(records, image, colouring)) for (image, _), (x, y) in placed]


def draw(points: list[Point], colouring: Colouring, path: Path) -> None:
    named = Counter(point.group for point in points if point.group)
    colours = dict(zip((group for group, _ in named.most_common()), COLOURS, strict=False))
    layers = [
        *((group[:LONGEST_NAME], colour, [p for p in points if p.group == group]) for group, colour in colours.items()),
        ("others", OTHERS, [point for point in points if point.group and point.group not in colours]),
        (NEITHER[colouring], GREY, [point for point in points if not point.group]),
    ]
    figure = Figure(figsize=(11, 8), layout="constrained")
    axes, size, keys = figure.subplots(), float(np.clip(25_000 / len(points), 4, 60)), {}
    for name, colour, members in layers:
        if members:
            # The rarer a group, the higher it lies.
            x, y = np.transpose([(point.x, point.y) for point in members])
            axes.scatter(x, y, size, colour, linewidths=0, zorder=(colour != GREY) + 1 / len(members))
            keys[Line2D([], [], color=colour, marker="o", linestyle="")] = f"{name} ({len(members):,})"
    legend = figure.legend(list(keys), list(keys.values()), loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set_axis_off()
    axes.set_title(f"{len(points):,} films by {colouring}", loc="left", fontsize=15)
    caution = "t-SNE: near points are alike. Long distances and the sizes of clusters mean nothing."
    figure.supxlabel(caution, color="gray")
    figure.savefig(path, dpi=120)


def _places(vectors: Floats) -> Floats:
    # t-SNE starts from the principal components, which copies of one film do not have.
    if not np.ptp(vectors, axis=0).any():
        return np.zeros((len(vectors), 2))
    tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), max_iter=600, random_state=0)
    return np.asarray(tsne.fit_transform(vectors))


def _group(records: Records, image: Image, colouring: Colouring) -> str | None:
    if colouring == "station":
        return "".join(filter(str.isprintable, records.films.header(image).station)) or None
    if colouring == "alert":
        kinds = {each.kind for each in records.store.alerts.of_image(image.id) if each.state != AlertState.DISMISSED}
        return next((kind.value.replace("_", " ") for kind in AlertKind if kind in kinds), None)
    if result := result_of(image):
        return next(iter(labels_of(result.findings, result.probabilities)), None)
    # A prior that the node fetched has no result.
    film = records.films.load(image.id)
    return next(iter(seen_on(film, records.calibration)[1]), None) if film else None
