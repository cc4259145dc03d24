"""What the networks say of one picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from models.imaging.geometry import Box, Pose, merge
from models.imaging.pixels import Pixels
from models.inference.manifest import Traits
from models.numeric import Floats, log_odds


@dataclass(frozen=True, eq=False)
class IdentityOutput:
    """The identity network's outputs. The dot product of two `vector`s is their similarity."""

    vector: Floats
    features: Floats
    male: float
    ap: float
    inverted: float
    """These three are log odds: of a man, of AP against PA, and of inverted greys."""
    age: float
    poses: Floats
    """The log odds of each numbered pose."""

    @classmethod
    def of(cls, vector: Floats, traits: Floats, features: Floats, meaning: Traits) -> Self:
        named = dict(zip(meaning.names, traits.tolist(), strict=False))
        named["age"] = named["age"] * meaning.age_spread + meaning.age_middle
        return cls(vector, features, poses=traits[len(named) :], **named)

    def pose(self, sure: float) -> Pose:
        """How the picture lies, leaving alone whatever is less likely than `sure`."""
        chances = self._chances
        best = int(chances.argmax())
        if chances[best] < sure:
            # A film on its side is turned even when it is unclear whether it is mirrored too.
            best = best % 4 if chances[best % 4] + chances[best % 4 + 4] >= sure else 0
        return Pose.numbered(best, bool(self.inverted >= np.log(sure / (1 - sure))))

    @property
    def upright(self) -> float:
        """Probability that the picture is neither turned nor mirrored."""
        return float(self._chances[0])

    @property
    def head_up(self) -> float:
        """Probability that the picture is not turned."""
        return float(self._chances[0] + self._chances[4])

    @property
    def _chances(self) -> Floats:
        odds: Floats = np.exp(self.poses - self.poses.max())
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
    merged = merge(detections.boxes, detections.scores[:, column])
    return [(log_odds(np.array([score, film])), box) for score, box in merged]
