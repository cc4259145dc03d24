"""Films as the pages draw them. A picture travels inside its page, so none can be seen without a line in the trail."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2

from models.analysis import Analysis
from models.picture import Pixels, Pose, shrink, to_png
from node.checks.values import Finding, Result
from node.film import Film, Header
from node.records.shelf import Shelf, result_of
from storage.images import Image

SIDE, LINE, THUMBNAIL = 1000, 40, 512


@dataclass(frozen=True, eq=False)
class Shown:
    """A stored image. Unlike a Film it may have no pixels, or have been analysed by another version of the networks."""

    image: Image
    header: Header
    result: Result | None
    analysis: Analysis | None

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.result.findings if self.result else ()


class Mark(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    label: str
    label_y: int
    gone: bool


@dataclass(frozen=True)
class Panel:
    """`width`, `height` and the marks are in units of which the long side has `SIDE`."""

    film: Shown
    role: str
    remark: str = ""
    source: str = ""
    width: int = SIDE
    height: int = SIDE
    marks: tuple[Mark, ...] = ()


def shown(shelf: Shelf, image_id: int) -> Shown | None:
    if not (image := shelf.store.images.get(image_id)):
        return None
    content = shelf.store.images.analysis(image_id)
    return Shown(image, shelf.header(image), result_of(image), Analysis.from_bytes(content) if content else None)


def panel(
    film: Shown,
    role: str,
    remark: str = "",
    findings: Iterable[Finding] | None = None,
    gone: Iterable[Finding] = (),
    small: bool = False,
) -> Panel:
    """Head up and bone bright, but mirrored if it is stored so. `gone` are findings that a later film lacks."""
    if film.analysis is None:
        return Panel(film, role, remark)
    pose, upright = Pose(mirrored=film.analysis.pose.mirrored), Film(film.image.id, film.header, film.analysis).upright
    pixels = pose.apply(film.analysis.pixels)
    width, height = _size(pixels)
    boxed = {each.box: (each, False) for each in (film.findings if findings is None else findings)}
    marks: list[Mark] = []
    for finding, is_gone in (boxed | {each.box: (each, True) for each in gone}).values():
        left, top, right, bottom = pose.place(upright(finding.box)).in_pixels(width, height)
        label = ", ".join(filter(None, [finding.label, "not seen now" if is_gone else finding.change]))
        line = max(top - 10, LINE)
        while any(
            abs(line - other.label_y) < LINE and other.x < right and left < other.x + other.width for other in marks
        ):
            line += LINE
        marks.append(Mark(left, top, right - left, bottom - top, label, line, is_gone))
    return Panel(film, role, remark, _source(pixels, small), width, height, tuple(marks))


def derived(film: Shown, pixels: Pixels, role: str, remark: str) -> Panel:
    return Panel(film, role, remark, _source(pixels, False), *_size(pixels))


def _size(pixels: Pixels) -> tuple[int, int]:
    height, width = (round(side * SIDE / max(pixels.shape)) for side in pixels.shape)
    return width, height


def _source(pixels: Pixels, small: bool) -> str:
    if small:
        kind, content = "jpeg", cv2.imencode(".jpg", shrink(pixels, THUMBNAIL))[1].tobytes()
    else:
        kind, content = "png", to_png(pixels)
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
