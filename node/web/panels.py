"""Films as the pages draw them. A picture travels inside its page, so none can be seen without a line in the trail."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2

from models.imaging.geometry import Pose
from models.imaging.pixels import Pixels, shrink, to_png
from models.inference.analysis import Analysis
from node.domain.film import Film, Header
from node.domain.result import Finding, Result
from node.records.films import Films, result_of
from storage.images import Image

SIDE, LINE, THUMBNAIL = 1000, 40, 512
GONE = "not seen now"
Boxes = dict[tuple[int, int, int, int], str]
"""In pixels of the stored image, each with its label."""


@dataclass(frozen=True, eq=False)
class DisplayedFilm:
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

    film: DisplayedFilm
    role: str
    remark: str = ""
    source: str = ""
    width: int = SIDE
    height: int = SIDE
    marks: tuple[Mark, ...] = ()


def shown(films: Films, image_id: int) -> DisplayedFilm | None:
    if not (image := films.store.images.get(image_id)):
        return None
    stored = films.store.images.analysis(image_id)
    return DisplayedFilm(image, films.header(image), result_of(image), Analysis.from_bytes(*stored) if stored else None)


def panel(film: DisplayedFilm, role: str, remark: str = "", boxes: Boxes | None = None, small: bool = False) -> Panel:
    """Head up and bone bright, but mirrored if it is stored so. By default the boxes are its own findings."""
    if film.analysis is None:
        return Panel(film, role, remark)
    pose, upright = Pose(mirrored=film.analysis.pose.mirrored), Film(film.image.id, film.header, film.analysis).upright
    pixels = pose.apply(film.analysis.pixels)
    width, height = _size(pixels)
    marks: list[Mark] = []
    for box, label in (labelled(film.findings) if boxes is None else boxes).items():
        left, top, right, bottom = pose.place(upright(box)).in_pixels(width, height)
        above = [other.label_y for other in marks if other.x < right and left < other.x + other.width]
        line = max(top - 10, LINE)
        while any(abs(line - taken) < LINE for taken in above):
            line += LINE
        marks.append(Mark(left, top, right - left, bottom - top, label, line, label.endswith(GONE)))
    return Panel(film, role, remark, _source(pixels, small), width, height, tuple(marks))


def labelled(findings: Iterable[Finding], gone: Iterable[Finding] = ()) -> Boxes:
    """`gone` are those that a later film lacks."""
    present = {each.box: f"{each.label}, {each.change}" if each.change else each.label for each in findings}
    return present | {each.box: f"{each.label}, {GONE}" for each in gone}


def derived(film: DisplayedFilm, pixels: Pixels, role: str, remark: str) -> Panel:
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
