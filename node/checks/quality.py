"""Is the image whole and sound? A lung may be cut off, or the station's detector may have a fault."""

import math
from collections.abc import Iterator

from models.artifacts.marks import Kind
from models.artifacts.recurrence import RecurringMark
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


def detector_alert(station: str, recurring: RecurringMark, patients: int) -> Alert:
    """`patients` is how many of the station's latest were looked at."""
    mark = recurring.mark
    shade = "dark" if mark.strength < 0 else "bright"
    if mark.kind == Kind.STRIPES:
        seen, part = f"stripes {1 / math.hypot(mark.x, mark.y):.1f} pixels apart", "grid and detector"
    elif mark.kind == Kind.BLOT:
        seen, part = f"a {shade} blot at column {int(mark.x)}, row {int(mark.y)}", "detector and its cover"
    else:
        seen, part = f"a {shade} line at {Kind(mark.kind).name.lower()} {int(mark.x + mark.y)}", "detector"
    source, count = f"station {station}" if station else "stations without a name", len(recurring.films) + 1
    return AlertKind.QUALITY.alert("detector", count=count, total=patients, source=source, mark=seen, part=part)
