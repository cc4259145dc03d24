"""priorcheck similar, map and models train similar"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from node.cli.common import add_to_trail, opened
from node.cli.options import AsJson, DeviceOption, file_option, folder_argument, folder_option
from node.cli.output import Columns, emit, listing, progress, say, study_name
from node.support.wording import counted

if TYPE_CHECKING:
    from node.domain.film import Film
    from node.similar.cases import Region, Similar

PICTURES = ".png", ".svg", ".pdf"


def similar(
    context: typer.Context,
    query: Annotated[
        str,
        typer.Argument(
            metavar="STUDY|FILE", help="A Study or SOP Instance UID, an accession number, or a DICOM file, not stored."
        ),
    ],
    region: Annotated[
        str | None,
        typer.Option(metavar="BOX", help="Compare this part above all: LEFT,TOP,RIGHT,BOTTOM in the image's pixels."),
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=100, help="How many cases.")] = 5,
    own: Annotated[bool, typer.Option("--own", help="Include the patient's own films from other studies.")] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Compare regions and keypoints too, and by the learned metric.")
    ] = False,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """List other patients' stored films that are most like a film, and the vote of their findings."""
    box = None if region is None else _box(region)

    from node.modelops.opening import open_records
    from node.similar.cases import CaseFinder, stored_films

    with opened(context) as (config, store):
        records, manifest = open_records(config, store)
        if os.path.isfile(query):  # noqa: PTH113 - Path's raises for a name that is too long for a file
            from node.standalone import check_file

            films = [check_file(Path(query), config.device if device == "auto" else device, manifest.folder)[0]]
        else:
            films = stored_films(records, query)
        if box and len(films) > 1:
            uids = ", ".join(film.header.sop_instance_uid for film in films)
            raise typer.BadParameter(f"a region is on one film, and the study has {len(films)}. Name one: {uids}.")
        finder = CaseFinder(records.films, manifest, records.calibration)
        for film in films:
            found = finder.similar(film, count, box, own, thorough)
            with store.transaction():
                asked = film.header
                add_to_trail(store, "searched for similar cases", asked.study_instance_uid, asked.patient_key)
                for header in (case.film.header for case in found.cases):
                    add_to_trail(store, "saw as a similar case", header.study_instance_uid, header.patient_key)
            _show(film, found, as_json)


def map_store(
    context: typer.Context,
    colour: Annotated[
        Literal["finding", "station", "alert"], typer.Option("--colour", "--color", help="What the colours show.")
    ] = "finding",
    out: Annotated[Path, file_option("A PNG, SVG or PDF file.", exists=False)] = Path("priorcheck-map.png"),
    limit: Annotated[int, typer.Option(min=5, max=100_000, help="How many of the latest films.")] = 3000,
    as_json: AsJson = False,
) -> None:
    """Draw the store as a t-SNE map, on which films that are alike lie together."""
    if out.suffix.lower() not in PICTURES or not out.parent.is_dir():
        raise typer.BadParameter(
            f"--out is {out}; it must be in a folder that exists, and end in {', '.join(PICTURES)}."
        )

    from node.modelops.opening import open_records
    from node.records.lines import names_of
    from node.similar.map import draw, lay_out

    with opened(context) as (config, store):
        records, _ = open_records(config, store)
        points = lay_out(records, colour, limit)
        add_to_trail(store, "listed the films of a map" if as_json else "drew a map")
        draw(points, colour, out)
        for point in points if as_json else []:
            names = names_of(records.films.header(point.image), "accession_number")
            emit(names | {"x": point.x, "y": point.y, colour: point.group})
    say(f"Wrote {out}, a map of {counted(len(points), 'film')}.", error=as_json)


def train_reranker(
    films: Annotated[Path, folder_argument("A labelled set.")],
    model: Annotated[Path | None, folder_option("Fit for this model, and write the ranker there.")] = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Fit the ranker of similar cases, and print what each part adds and costs, cross-validated by patient."""
    from node.modelops.rerank import train

    columns: Columns = {
        "": "figure",
        "Queries": "queries",
        "Precision at 5 (95% interval)": "{value:.1%} ({low:.1%} to {high:.1%})".format_map,
        "Cost": lambda line: "" if line["seconds"] is None else f"{line['seconds'] * 1000:.0f} ms",
    }
    listing(train(films, model, device, progress), as_json, columns)
    if model:
        say(f"Wrote the ranker to {model}.", error=True)


def _box(text: str) -> "Region":
    """As four numbers, or as a JSON line's `box`."""
    numbers = re.split(r"[,\s]+", text.strip("[]() "))
    if len(numbers) != 4 or not all(re.fullmatch(r"\d{1,6}", number) for number in numbers):
        raise typer.BadParameter(f"--region is {text!r}; give four whole numbers of pixels, such as 410,900,1010,1620.")
    left, top, right, bottom = map(int, numbers)
    return left, top, right, bottom


def _show(film: "Film", found: "Similar", as_json: bool) -> None:
    from node.records.lines import names_of

    if found.note:
        say(found.note, error=True)
    if not found.cases:
        return say("The store has no other patient's film to compare.", error=True)
    lines = [
        {
            "query": film.header.sop_instance_uid,
            "rank": place,
            **names_of(case.film.header, "accession_number"),
            "date": case.film.header.acquired and case.film.header.acquired.date().isoformat(),
            "similarity": round(case.similarity, 3),
            "labels": case.labels,
            "findings": [finding.model_dump(mode="json") for finding in case.findings],
            "vote": found.vote,
        }
        for place, case in enumerate(found.cases, 1)
    ]
    columns: Columns = {"Rank": "rank", "Similarity": "{similarity:.2f}".format_map, "Patient": "patient_id"}
    columns = {**columns, "Date": "date", "Study": study_name, "Detected": lambda line: ", ".join(line["labels"])}
    if as_json:
        return listing(lines, as_json, columns)
    say(f"Cases like image {film.header.sop_instance_uid}, best first:")
    listing(lines, as_json, columns)
    votes = ", ".join(f"{label} {votes} of {len(lines)}" for label, votes in found.vote.items())
    return say(f"Vote: {votes or 'nothing was detected on them'}. This is the network's reading, not a diagnosis.\n")
