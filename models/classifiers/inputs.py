"""What a head sees of a film, and what it is fitted on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.imaging.geometry import Box
from models.inference.analysis import Analysis
from models.numeric import Floats


@dataclass(frozen=True, eq=False)
class Example:
    """A film with its answer. `regions` are boxes on its upright copy, each with its own."""

    patient: str
    analysis: Analysis
    answer: bool
    regions: Sequence[tuple[Box, bool]] = ()


class View(NamedTuple):
    name: str
    parts: Callable[[Analysis], tuple[Floats, Sequence[Box | None]]]
    """A vector for each part of a film that is worth judging, and its box unless it is the whole."""


class TrainingSet(NamedTuple):
    view: View
    yes: Floats
    no: Floats


WHOLE_VIEWS = (
    View("features", lambda analysis: (analysis.identity.features[None], [None])),
    View("semantic", lambda analysis: (analysis.detections.semantic[None], [None])),
)


def whole_film_sets(examples: Sequence[Example]) -> Iterator[TrainingSet]:
    answers = np.array([each.answer for each in examples])
    for view in WHOLE_VIEWS:
        vectors = np.concatenate([view.parts(each.analysis)[0] for each in examples])
        yield TrainingSet(view, vectors[answers], vectors[~answers])
