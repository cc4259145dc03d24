"""Measured shares, with their confidence intervals."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from scipy.stats import binomtest


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    @classmethod
    def of(cls, outcomes: Iterable[object]) -> Self:
        flags = [bool(outcome) for outcome in outcomes]
        return cls(sum(flags), len(flags))

    @property
    def value(self) -> float:
        return self.count / self.total

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Clopper-Pearson."""
        low, high = binomtest(self.count, self.total).proportion_ci(confidence)
        return float(low), float(high)
