"""Is the film the right way round?"""

from collections.abc import Sequence

from node.domain.film import Film


def check_orientation(film: Film, priors: Sequence[Film]) -> str | None:
    """A film that looks mirrored may show dextrocardia, in which case the priors look mirrored too."""
    if not film.analysis.pose.mirrored or any(side_in_doubt(prior) for prior in priors):
        return None
    return "The image looks mirrored left to right. Check the side marker; it may be dextrocardia."


def side_in_doubt(film: Film) -> bool:
    return film.analysis.pose.mirrored or film.analysis.identity.upright < 0.5
