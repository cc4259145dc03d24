"""Whether a picture is a frontal chest, from the identity network's pooled features."""

from dataclasses import dataclass

import numpy as np

from models.inference.outputs import IdentityOutput
from models.numeric import Floats

KINDS = ("a lateral view", "another part of the body")


@dataclass(frozen=True, eq=False)
class Gate:
    """A distance from the training films finds what is unlike a chest. Laterals and shoulders are too near for that,
    so each of `KINDS` has a logistic regression, with its intercept last."""

    mean: Floats
    whitener: Floats
    kinds: Floats
    usual: float
    """The distance within which nearly all frontal films lie."""
    strange: float
    """Past this, a picture must be beyond doubt in every other way."""
    limit: float

    def distance(self, features: Floats) -> float:
        """Mahalanobis."""
        return float(np.linalg.norm((features - self.mean) @ self.whitener))

    def refusal(self, identity: IdentityOutput) -> str | None:
        """Why the straightened picture that gave `identity` is not a frontal chest, if it is not."""
        distance, odds = self.distance(identity.features), self.kinds @ np.append(identity.features, 1)
        doubtful = identity.head_up < 0.99 or odds.max() > -3
        if distance > (self.usual if identity.head_up < 0.5 else self.strange if doubtful else self.limit):
            return "the picture is not a frontal chest"
        if odds.max() > 0:
            return f"the picture is not a frontal chest: it looks like {KINDS[odds.argmax()]}"
        return None
