"""The alert for a mark that recurs on one station's films."""

import math

from models.artifacts.marks import Kind
from models.artifacts.recurrence import RecurringMark
from node.domain.alerts import Alert, AlertKind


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
