"""What the training loop and the export need to know of a network and of how it learns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from models.fitting.labelled import Labelled, LabelledSet

Batch = dict[str, Tensor]
"""`film` is float (count, 1, side, side) in [0, 1], squashed as the node does it. The rest is the task's `targets`."""


class Task(nn.Module):
    """Calling it gives a batch's loss. `network` is exported; any other parameters only help it to learn."""

    name: ClassVar[str]
    size: ClassVar[int]
    """The side of the network's input."""
    outputs: ClassVar[tuple[str, ...]]
    """The names of what the network returns, as a tuple, for its one input."""
    steps: ClassVar[int]
    batch: ClassVar[int]
    rate: ClassVar[float]

    def __init__(self, network: nn.Module, data: LabelledSet, films: Sequence[Labelled]) -> None:
        super().__init__()
        self.network, self.data, self.films = network, data, films

    @staticmethod
    def build(trunk: str | Path | None = None) -> nn.Module:
        """An untrained network, but for its trunk if it has one and `trunk` names public weights."""
        raise NotImplementedError

    @property
    def side(self) -> int:
        """The side at which films are read."""
        return self.size

    def draw(self, random: np.random.Generator, count: int) -> list[Labelled]:
        """The films of one batch."""
        return [self.films[index] for index in random.integers(len(self.films), size=count)]

    def targets(self, films: Sequence[Labelled]) -> Batch:
        return {}

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        """For AdamW."""
        return [{"params": list(self.parameters()), "lr": rate}]

    def forward(self, batch: Batch, progress: float) -> Tensor:
        """`progress` runs from 0 to 1. It is called under autocast, and torch's generator is seeded for the step."""
        raise NotImplementedError
