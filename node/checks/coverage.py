"""Are both lungs on the film, whole?"""

from collections.abc import Iterator

from models.imaging.anatomy import LEFT_LUNG, RIGHT_LUNG, outline
from models.imaging.pixels import Pixels
from node.checks.orientation import side_in_doubt
from node.domain.alerts import Alert, AlertKind
from node.domain.film import Film

# How much of a lung's greatest width, or height, lies along the picture's edge.
NOTED, GROSS = 0.3, 0.85


def check_coverage(film: Film) -> tuple[list[Alert], tuple[str, ...]]:
    """An alert if much of a lung is missing, or else a note if a little is."""
    cuts = [cut for cut in _cuts(film.analysis.anatomy) if cut[2] >= NOTED]
    if not cuts:
        return [], ()
    sides = {side for side, _, _ in cuts}
    lungs = "both lungs" if len(sides) > 1 else "a lung" if side_in_doubt(film) else f"the {sides.pop()} lung"
    where = " and ".join(dict.fromkeys(edge for _, edge, _ in cuts))
    if max(share for _, _, share in cuts) >= GROSS:
        return [AlertKind.QUALITY.alert("cut_off", lungs=lungs, edges=where)], ()
    return [], (f"The edge of the image may cut off a little of {lungs}, at the {where}.",)


def _cuts(anatomy: Pixels) -> Iterator[tuple[str, str, float]]:
    for side, organ, outer in (("right", RIGHT_LUNG, 0), ("left", LEFT_LUNG, -1)):
        if outline(anatomy, organ):
            lung = anatomy == organ
            widths, heights = lung.sum(axis=1), lung.sum(axis=0)
            yield side, "apex", widths[0] / widths.max()
            yield side, "base", widths[-1] / widths.max()
            yield side, "side", heights[outer] / heights.max()
