"""Is the film the right way round?"""

from collections.abc import Sequence

from node.domain.alerts import Alert, AlertKind
from node.domain.film import Film


def check_orientation(film: Film, priors: Sequence[Film]) -> list[Alert]:
    """A film that looks mirrored may show dextrocardia, in which case the priors look mirrored too."""
    if not film.analysis.pose.mirrored or any(side_in_doubt(prior) for prior in priors):
        return []
    return [AlertKind.ORIENTATION.alert("mirrored")]


def side_in_doubt(film: Film) -> bool:
    return film.analysis.pose.mirrored or film.analysis.identity.upright < 0.5
