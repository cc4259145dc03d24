"""What the networks say of one picture."""

from dataclasses import dataclass

import numpy as np

from models.imaging.boxes import merge
from models.imaging.geometry import Box, Pose
from models.imaging.pixels import Pixels
from models.numeric import Floats, log_odds


@dataclass(frozen=True, eq=False)
class IdentityOutput:
    """The identity network's outputs. The dot product of two `vector`s is their similarity."""

    vector: Floats
    traits: Floats
    features: Floats

    @property
    def male(self) -> float:
        """Log odds."""
        return float(self.traits[0])

    @property
    def age(self) -> float:
        return float(self.traits[1]) * 20 + 50

    @property
    def ap(self) -> float:
        """Log odds of AP against PA."""
        return float(self.traits[2])

    def pose(self, sure: float) -> Pose:
        """How the picture lies, leaving alone whatever is less likely than `sure`."""
        chances = self._poses
        best = int(chances.argmax())
        if chances[best] < sure:
            # A film on its side is turned even when it is unclear whether it is mirrored too.
            best = best % 4 if chances[best % 4] + chances[best % 4 + 4] >= sure else 0
        return Pose.numbered(best, bool(self.traits[3] >= np.log(sure / (1 - sure))))

    @property
    def upright(self) -> float:
        """Probability that the picture is neither turned nor mirrored."""
        return float(self._poses[0])

    @property
    def head_up(self) -> float:
        """Probability that the picture is not turned."""
        return float(self._poses[0] + self._poses[4])

    @property
    def _poses(self) -> Floats:
        odds: Floats = np.exp(self.traits[4:] - self.traits[4:].max())
        return np.asarray(odds / odds.sum())


@dataclass(frozen=True, eq=False)
class Detections:
    """The findings network's outputs. `anatomy` holds the likeliest organ of each cell."""

    boxes: Floats
    scores: Floats
    labels: Floats
    semantic: Floats
    anatomy: Pixels


@dataclass(frozen=True, eq=False)
class VisualEmbedding:
    """The visual network's outputs: a unit vector of how the whole film looks, and a map of how each region does."""

    vector: Floats
    regions: Floats


def candidates(detections: Detections, column: int, labels: list[int]) -> list[tuple[Floats, Box]]:
    """One class's boxes, each with the log odds of its own score and of the film-level labels that back it."""
    film = detections.labels[labels].max()
    return [
        (log_odds(np.array([score, film])), box) for score, box in merge(detections.boxes, detections.scores[:, column])
    ]
