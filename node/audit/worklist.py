"""The audit's ranked list: a CSV file, and a page with the films side by side."""

import base64
import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import jinja2

from models.imaging.pixels import shrink
from node.domain.alerts import IN_RESULTS
from node.domain.film import Film, Header
from node.domain.result import Finding, Result
from node.records.films import Films
from node.records.reports import agreement_of, with_report_alerts
from node.results.picture import AMBER
from storage.files import write_private

CSV, PAGE = "alerts.csv", "alerts.html"
MOST_PICTURED = 300
COLUMNS = (
    *("rank", "number", "alerts", "patient_id", "accession_number", "acquired", "station", "verdict", "similarity"),
    *("misfile_probability", "likely_patient_id", "copy_of_patient_id", "reasons", "study_instance_uid"),
    *("sop_instance_uid", "file"),
)


@dataclass(frozen=True)
class Ranked:
    image: int
    number: int | None
    header: Header
    result: Result
    file: str | None
    disputed: Finding | None = None
    """The finding on which the report and the film disagree."""


def rank(films: Films, files: Mapping[int, str | None]) -> list[Ranked]:
    """The gravest kind of alert first, and within it the surest."""
    found = []
    for image_id, file in files.items():
        if not (image := films.store.images.get(image_id)) or not (result := with_report_alerts(films.store, image)):
            continue
        if result.alerts:
            agreement = agreement_of(films.store, image_id) if result.reasons.keys() - IN_RESULTS else None
            boxes = (each.finding for each in (agreement.disagreements if agreement else ()) if each.film == image_id)
            number = next((alert.number for alert in films.store.alerts.of_image(image_id)), None)
            found.append(Ranked(image_id, number, films.header(image), result, file, next(filter(None, boxes), None)))
    return sorted(found, key=lambda each: (next(iter(each.result.reasons)).gravity, -(each.result.identity.score or 0)))


def write_worklist(films: Films, ranked: Sequence[Ranked], analysed: int, folder: Path) -> None:
    rows = [_row(films, place, each) for place, each in enumerate(ranked, 1)]
    writer = csv.DictWriter(table := io.StringIO(), COLUMNS)
    writer.writeheader()
    writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)
    write_private(folder / CSV, table.getvalue().encode("utf-8-sig", "replace"))
    pictured = zip(rows, ranked[:MOST_PICTURED], strict=False)
    cases = [row | {"pictures": _pictures(films, each)} for row, each in pictured]
    template = jinja2.Environment(loader=jinja2.PackageLoader("node.audit", "."), autoescape=True).get_template(PAGE)
    page = template.render(cases=cases, total=len(ranked), films=analysed)
    write_private(folder / PAGE, page.encode("utf-8", "replace"))


def _row(films: Films, place: int, each: Ranked) -> dict[str, Any]:
    owner, original = films.header_of(each.result.likely_owner), films.header_of(each.result.copy_of)
    return {
        "rank": place,
        "number": each.number,
        "alerts": " ".join(each.result.reasons),
        "acquired": each.header.acquired and f"{each.header.acquired:%Y-%m-%d}",
        "likely_patient_id": owner and owner.patient_id,
        "copy_of_patient_id": original and original.patient_id,
        "reasons": " ".join(each.result.reasons.values()),
        "file": each.file,
        **each.result.identity.model_dump(mode="json", include=set(COLUMNS)),
        **each.header.model_dump(include=set(COLUMNS) - {"acquired"}),
    }


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _pictures(films: Films, each: Ranked) -> list[dict[str, Any]]:
    result = each.result
    others = (("Filed earlier as", result.copy_of), ("Likely true patient", result.likely_owner))
    shown = [("This film", each.image), *((role, other.film) for role, other in others if other)]
    shown += [("Same record", prior) for prior in result.compared[:2]]
    return [
        {
            "role": role,
            "header": film.header,
            "similarity": result.identity.priors.get(film.header.sop_instance_uid) if role == "Same record" else None,
            "jpeg": _jpeg(film, each.disputed if image == each.image else None),
        }
        for role, image in shown
        if (film := films.load(image))
    ]


def _jpeg(film: Film, marked: Finding | None) -> str:
    pose = film.analysis.pose
    picture = cv2.cvtColor(shrink(pose.apply(film.analysis.pixels), 384), cv2.COLOR_GRAY2BGR)
    if marked:
        corners = pose.place(film.upright(marked.box)).in_pixels(picture.shape[1], picture.shape[0])
        cv2.rectangle(picture, corners[:2], corners[2:], AMBER[::-1], 2)
    return base64.b64encode(cv2.imencode(".jpg", picture)[1].tobytes()).decode()
