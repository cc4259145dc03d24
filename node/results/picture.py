"""A film with its boxes and its verdict, for people."""

from io import BytesIO

from PIL import Image, ImageDraw, ImageFont

from models.picture import Box
from node.checks.values import Result
from node.film import Film
from node.results import wording

SIDE, CAPTION = 768, 64
AMBER, GREY = (255, 196, 0), (210, 210, 210)


def draw(film: Film, result: Result) -> bytes:
    """A PNG of the film as it is stored, less its borders."""
    picture = Image.fromarray(film.analysis.pose.apply(film.analysis.pixels)).convert("RGB")
    width, height = (round(side * SIDE / max(picture.size)) for side in picture.size)
    canvas = Image.new("RGB", (SIDE, height + CAPTION))
    margin = (SIDE - width) // 2
    canvas.paste(picture.resize((width, height), Image.Resampling.LANCZOS), (margin, 0))
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(17)
    crop = Box(*film.analysis.crop.in_pixels(film.header.columns, film.header.rows))
    for finding in result.findings:
        left, right = (margin + (x - crop.left) * width / (crop.right - crop.left) for x in finding.box[::2])
        top, bottom = ((y - crop.top) * height / (crop.bottom - crop.top) for y in finding.box[1::2])
        pen.rectangle((left, top, right, bottom), outline=AMBER, width=2)
        label = f"{finding.label} {finding.probability:.0%}"
        pen.text((left + 4, top + 3), label, AMBER, font, stroke_width=2, stroke_fill="black")
    verdict = f"{wording.series_description([result])}. {wording.identity_line(result.identity)}"
    pen.text((10, height + 10), verdict, AMBER if result.alerts else GREY, font)
    pen.text((10, height + 36), wording.NOT_ASSESSED, GREY, font)
    canvas.save(out := BytesIO(), "PNG", compress_level=1)
    return out.getvalue()
