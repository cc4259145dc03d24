"""What a check may know beyond the film and its priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from models.calibration.parameters import Calibration
from models.calibration.population import Population
from models.numeric import Floats
from node.domain.film import Film
from node.domain.result import Finding

DEFAULT_BUDGET = 0.002


@dataclass(frozen=True, eq=False)
class Context:
    """What a check may know beyond the film and its priors."""

    calibration: Calibration
    population: Population
    threshold: float
    """The identity score from which a film is a mismatch."""
    lookalikes: tuple[Film, ...] = ()
    """Earlier-filed films, anyone's, that are near enough to be the same exposure."""
    nearest_other: Film | None = None
    """The nearest film of another patient."""
    background: float | None = None
    """The similarity of the next nearest patients."""
    impostor: Floats | None = None
    """The identity vector of another patient, taken at random."""
    priors_missing: bool = False
    """Whether the PACS may hold priors that it has not given."""
    earlier: Mapping[int, Sequence[Finding]] | None = None
    """The priors that were acquired before the film, with what was reported on each. With None, all count as such."""

    @classmethod
    def alone(cls, calibration: Calibration, budget: float = DEFAULT_BUDGET) -> "Context":
        """For a film checked with no store."""
        return cls(calibration, calibration.population, calibration.thresholds.identity.threshold(budget))
