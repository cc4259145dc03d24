"""Measured shares, with their confidence intervals."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from scipy.stats import beta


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
        tail, rest = (1 - confidence) / 2, self.total - self.count
        return (
            float(beta.ppf(tail, self.count, rest + 1)) if self.count else 0.0,
            float(beta.ppf(1 - tail, self.count + 1, rest)) if rest else 1.0,
        )
