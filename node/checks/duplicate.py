"""Has this image been filed before?"""

from collections.abc import Iterable, Sequence

import numpy as np

from models.calibration.parameters import CopyCalibration
from models.imaging.copies import detail_agreement
from models.imaging.geometry import MIRROR
from node.domain.alerts import Alert, AlertKind
from node.domain.film import Film


def check_duplicate(originals: Sequence[Film]) -> list[Alert]:
    return [AlertKind.DUPLICATE.alert("copy")] if originals else []


def find_copies(film: Film, candidates: Iterable[Film], limits: CopyCalibration) -> list[Film]:
    """Those of `candidates` that are the same exposure as `film`."""
    return [other for other in {other.id: other for other in candidates}.values() if same_exposure(film, other, limits)]


def same_exposure(film: Film, other: Film, limits: CopyCalibration) -> bool:
    """Vectors only pick the candidates: true follow-ups can be more alike than a cropped copy."""
    one, two = film.analysis, other.analysis
    if one.png == two.png:
        return True
    similarities = one.vectors @ two.vectors.T
    ways = {row != column for row, column in np.argwhere(similarities >= limits.similarity).tolist()}
    pictures = (MIRROR.apply(one.pixels) if mirrored else one.pixels for mirrored in sorted(ways))
    return any(detail_agreement(pixels, two.pixels) >= limits.agreement for pixels in pictures)
