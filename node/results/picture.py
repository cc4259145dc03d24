"""A film with its boxes and its verdict, beside the prior and what has changed, for people."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from models.imaging.geometry import Box, Pose
from models.imaging.pixels import Pixels
from models.imaging.registration import subtraction
from node.domain.film import Film
from node.domain.result import Finding, Result
from node.results import wording

SIDE, TITLE, MARGIN = 640, 36, 18
Colour = tuple[int, int, int]
AMBER, BLUE, WHITE, GREY = (255, 196, 0), (110, 190, 255), (235, 235, 235), (165, 165, 165)


@dataclass(frozen=True)
class Line:
    words: str
    colour: Colour = WHITE
    size: int = 21
    space: int = 6
    """Above it."""


def draw(film: Film, result: Result, prior: Film | None = None) -> Image.Image:
    """Film and words side by side; with the result's baseline as `prior`, that and the subtraction too."""
    marks = [(each, f"{number}", AMBER) for number, each in enumerate(result.findings, 1)]
    panels = [_panel(film, film.analysis.pixels, f"This film{_about(film)}", marks)]
    if prior and result.baseline:
        gone = {each.box for each in result.resolved}
        before = [(each, "not seen now" * (each.box in gone), BLUE) for each in result.baseline.findings]
        panels.append(_panel(prior, prior.analysis.pixels, f"Prior{_about(prior)}", before))
        if (difference := subtraction(film.analysis, prior.analysis)) is not None:
            panels.append(_panel(film, difference, "Film less prior: bright is denser now, or has moved", []))
    panels.append(_caption(list(_lines(result))))
    width, height = (SIDE * len(panels), SIDE + TITLE) if len(panels) < 4 else (2 * SIDE, 2 * (SIDE + TITLE))
    canvas = Image.new("RGB", (width, height + panels[-1].height - SIDE - TITLE))
    for index, panel in enumerate(panels):
        row, column = divmod(index, width // SIDE)
        canvas.paste(panel, (column * SIDE, row * (SIDE + TITLE)))
    return canvas


def _panel(film: Film, pixels: Pixels, title: str, marks: Sequence[tuple[Finding, str, Colour]]) -> Image.Image:
    """Head up and bone bright, but mirrored if it is stored so: the reader must see what the alert is about."""
    pose = Pose(mirrored=film.analysis.pose.mirrored)
    picture, panel = Image.fromarray(pose.apply(pixels)), Image.new("RGB", (SIDE, SIDE + TITLE))
    width, height = (max(round(side * (SIDE - 4) / max(picture.size)), 1) for side in picture.size)
    left, top = (SIDE - width) // 2, TITLE + (SIDE - height) // 2
    panel.paste(picture.resize((width, height), Image.Resampling.BICUBIC), (left, top))
    pen, font = ImageDraw.Draw(panel), ImageFont.load_default(20)
    pen.text((MARGIN, 8), title, WHITE, font)
    for finding, label, colour in marks:
        box = pose.place(film.upright(finding.box)).within(Box(left, top, left + width, top + height))
        pen.rectangle(box, outline=colour, width=2)
        pen.text((box.left + 5, box.top + 3), label, colour, font, stroke_width=2, stroke_fill="black")
    return panel


def _about(film: Film) -> str:
    header = film.header
    return "".join(f", {each}" for each in (header.view, header.acquired and header.acquired.date()) if each)


def _lines(result: Result) -> Iterator[Line]:
    for kind, reason in result.reasons.items():
        yield Line(kind.row.request.capitalize(), AMBER, 30, 12)
        yield Line(reason)
    yield Line(wording.identity_line(result.identity), size=26, space=18)
    if result.identity.reason:
        yield Line(result.identity.reason, GREY)
    if result.baseline:
        yield Line(wording.comparison_line(result), size=22, space=18)
    for number, finding in enumerate(result.findings, 1):
        yield Line(f"{number}   {wording.finding_line(finding)} ({finding.probability:.0%})", AMBER, space=10)
    yield from (Line(wording.resolved_line(finding), BLUE, space=10) for finding in result.resolved)
    if result.heart:
        yield Line(wording.heart_line(result.heart), space=18)
    yield from (Line(note, GREY, 18) for note in result.notes)
    yield Line(f"{wording.NOT_ASSESSED}. {wording.INTENDED_USE}", GREY, 17, 24)


def _caption(lines: Sequence[Line]) -> Image.Image:
    """As tall as a film's panel, or taller if the words need it."""
    placed, top = [], TITLE
    for line in lines:
        top += line.space
        for words in textwrap.wrap(line.words, round((SIDE - 2 * MARGIN) / (0.5 * line.size))):
            placed.append((top, words, line))
            top += round(1.3 * line.size)
    panel = Image.new("RGB", (SIDE, max(top + MARGIN, SIDE + TITLE)))
    pen = ImageDraw.Draw(panel)
    pen.text((MARGIN, 8), "Automated QA", GREY, ImageFont.load_default(20))
    for top, words, line in placed:
        pen.text((MARGIN, top), words, line.colour, ImageFont.load_default(line.size))
    return panel
