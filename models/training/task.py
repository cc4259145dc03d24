"""What the training loop and the export need to know of a network and of how it learns."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from models.datasets.labelled import FilmSet, Labelled

Batch = dict[str, Tensor]
"""`film` is float (count, 1, side, side) in [0, 1], trimmed and squashed as the node does it, and `crop` is the part
of the image that it shows. The rest is the task's `targets`."""
Sampler = Callable[[np.random.Generator, int], list[Labelled]]
FURTHER = 0.25


class Task(nn.Module):
    """Calling it gives a batch's loss. `network` is exported; any other parameters only help it to learn."""

    name: ClassVar[str]
    size: ClassVar[int]
    """The side of the network's input."""
    steps: ClassVar[int]
    batch: ClassVar[int]
    rate: ClassVar[float]
    needs: ClassVar[str] = "a film"
    """What makes a film `usable`, for the message when none is."""
    personal: ClassVar[tuple[str, ...]] = ()
    """The parameters and buffers that have a row for each patient."""

    def __init__(self, network: nn.Module, data: FilmSet, films: Sequence[Labelled]) -> None:
        super().__init__()
        self.network, self.data, self.films = network, data, films

    @staticmethod
    def build(trunk: str | Path | None = None) -> nn.Module:
        """An untrained network, but for its trunk if it has one and `trunk` names public weights."""
        raise NotImplementedError

    @classmethod
    def rate_for(cls, batch: int, trained: bool) -> float:
        """Smaller batches are noisier, and weights that are trained already have more to lose."""
        return float(f"{cls.rate * min(batch / cls.batch, 1) ** 0.5 * (FURTHER if trained else 1):.2g}")

    @property
    def side(self) -> int:
        """The side at which films are read."""
        return self.size

    @staticmethod
    def usable(data: FilmSet, films: Sequence[Labelled]) -> list[Labelled]:
        """Those that it can learn from."""
        return list(films)

    def sampler(self, films: Sequence[Labelled]) -> Sampler:
        """What draws a batch from `films`, given the batch's size."""
        return lambda random, count: [films[index] for index in random.integers(len(films), size=count)]

    def targets(self, films: Sequence[Labelled]) -> Batch:
        return {}

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        """For AdamW."""
        return [{"params": list(self.parameters()), "lr": rate}]

    def forward(self, batch: Batch, progress: float) -> Tensor:
        """`progress` runs from 0 to 1. It is called under autocast, with torch's generator seeded for the step.

        In evaluation mode it may be given films that are not among its own.
        """
        raise NotImplementedError


def weighted(weights: Sequence[float]) -> Callable[[np.random.Generator, int], list[int]]:
    """What draws indices in proportion to `weights`, without going through them all each time."""
    edges = np.cumsum(weights)
    return lambda random, count: np.searchsorted(edges, random.random(count) * edges[-1]).tolist()
