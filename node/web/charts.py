"""Where the points and bars of the pages' charts lie, in percent of the chart from its top left."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from node.domain.film import Header
from node.web.rendering import day

MOST_POINTS, MOST_BARS = 12, 30


class Point(NamedTuple):
    x: float
    y: float
    value: str
    label: str


class Chart(NamedTuple):
    points: list[Point]
    lines: dict[str, float]
    """The labels of the grid, and their heights."""


def ratio_chart(ratios: Sequence[tuple[Header, float]]) -> Chart | None:
    """Evenly spaced, since films come in bursts. The scale is wide, so that a breath does not look like a trend."""
    if len(latest := ratios[-MOST_POINTS:]) < 2:
        return None
    low, high = min(0.35, *(ratio - 0.03 for _, ratio in latest)), max(0.65, *(ratio + 0.03 for _, ratio in latest))
    points = []
    for place, (header, ratio) in enumerate(latest):
        label = day(header.acquired) if header.acquired else "undated"
        points.append(Point(_across(place, len(latest)), _down(ratio, low, high), f"{ratio:.2f}", label))
    return Chart(points, {f"{level:.2f}": _down(level, low, high) for level in (0.4, 0.5, 0.6)})


def rate_chart(alerted: Mapping[str, int], checked: Mapping[str, int]) -> Chart:
    """A bar for each of the latest days on which films were checked."""
    days = sorted(checked)[-MOST_BARS:]
    rates = [100 * alerted.get(each, 0) / checked[each] for each in days]
    top = 2 * math.ceil(max([1, *rates]) / 2)
    points = []
    for place, (each, rate) in enumerate(zip(days, rates, strict=True)):
        value, label = f"{alerted.get(each, 0):,} of {checked[each]:,}", day(date.fromisoformat(each))
        points.append(Point(_across(place, max(len(days), 10)), _down(rate, 0, top), value, label))
    return Chart(points, {f"{level}%": _down(level, 0, top) for level in (0, top // 2, top)})


def _across(place: int, count: int) -> float:
    return round(5 + 95 * (place + 0.5) / count, 2)


def _down(value: float, low: float, high: float) -> float:
    """Labels have the top and the bottom."""
    return round(84 - 72 * (value - low) / (high - low), 2)
