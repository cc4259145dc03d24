"""The numbers from which the identity regression works. A calibration names them, in the order of its weights."""

from typing import NamedTuple


class Evidence(NamedTuple):
    """What the header does not give is NaN."""

    similarity: float
    """To the mean of the priors."""
    best_similarity: float
    prior_count: float
    view_change: float
    """From the pictures, which tell AP from PA better than headers do."""
    unusual: float
    priors_unusual: float
    crowding: float
    priors_crowding: float
    opacity: float
    """Disease hides the anatomy by which a person is known."""
    nearest_other_lead: float
    sex_conflict: float
    age_conflict: float
    age_drift: float
    """The age conflict, allowing for how much older or younger the priors looked."""
    years_apart: float
