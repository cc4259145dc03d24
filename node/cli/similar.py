"""priorcheck similar, map and models train similar"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from node.cli.common import AsJson, DeviceOption, note, opened
from node.cli.output import counted, emit, progress, say, table

if TYPE_CHECKING:
    from node.domain.film import Film, Header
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
    from node.similar.cases import CaseFinder
    from node.similar.queries import film_in_file, stored_films

    with opened(context) as (config, store):
        records, manifest = open_records(config, store)
        if os.path.isfile(query):  # noqa: PTH113 - Path's raises for a name that is too long for a file
            films = [film_in_file(records, manifest, config.device if device == "auto" else device, Path(query))]
        else:
            films = stored_films(records.films, query)
        if box and len(films) > 1:
            uids = ", ".join(film.header.sop_instance_uid for film in films)
            raise typer.BadParameter(f"a region is on one film, and the study has {len(films)}. Name one: {uids}.")
        finder = CaseFinder(records.films, manifest, records.calibration)
        for film in films:
            found = finder.similar(film, count, box, own, thorough)
            with store.transaction():
                note(store, "searched for similar cases", film.header.study_instance_uid, film.header.patient_key)
                for header in (case.film.header for case in found.cases):
                    note(store, "saw as a similar case", header.study_instance_uid, header.patient_key)
            _show(film, found, as_json)


def map_store(
    context: typer.Context,
    colour: Annotated[
        Literal["finding", "station", "alert"], typer.Option("--colour", "--color", help="What the colours show.")
    ] = "finding",
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="A PNG, SVG or PDF file.")] = Path(
        "priorcheck-map.png"
    ),
    limit: Annotated[int, typer.Option(min=5, max=100_000, help="How many of the latest films.")] = 3000,
    as_json: AsJson = False,
) -> None:
    """Draw the store as a t-SNE map, on which films that are alike lie together."""
    if out.suffix.lower() not in PICTURES or not out.parent.is_dir():
        raise typer.BadParameter(
            f"--out is {out}; it must be in a folder that exists, and end in {', '.join(PICTURES)}."
        )

    from node.modelops.opening import open_records
    from node.similar.map import draw, lay_out

    with opened(context) as (config, store):
        records, _ = open_records(config, store)
        points = lay_out(records, colour, limit)
        note(store, "listed the films of a map" if as_json else "drew a map")
        draw(points, colour, out)
        for point in points if as_json else []:
            emit(_names(records.films.header(point.image)) | {"x": point.x, "y": point.y, colour: point.group})
    say(f"Wrote {out}, a map of {counted(len(points), 'film')}.", error=as_json)


def train_reranker(
    films: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="A labelled set.")],
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", exists=True, file_okay=False, help="Fit for this model, and write the ranker there."
        ),
    ] = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Fit the ranker of similar cases, and print what each part adds and costs, cross-validated by patient."""
    from models.datasets.labelled import LabelledSet
    from models.inference.analyser import Analyser
    from models.inference.manifest import SHIPPED
    from models.inference.networks import Networks
    from models.retrieval.fit import Collection
    from models.retrieval.precision import fit_reranker
    from models.retrieval.rerank import networks_of
    from node.modelops.registry import load_model
    from node.modelops.rerank import cross_validate, figures, judged_films

    labelled = LabelledSet(films)
    manifest, calibration = load_model(model if model and not model.samefile(SHIPPED) else SHIPPED)
    judged = judged_films(Analyser(Networks(manifest, device), calibration.gate), labelled, progress)
    found = cross_validate(judged, labelled.opacities)
    collection, rows = Collection(judged), []
    for line in figures(found, collection):
        if as_json:
            emit(line)
        cost = "" if line["seconds"] is None else f"{line['seconds'] * 1000:.0f} ms"
        rows.append((line["figure"], line["queries"], "{value:.1%} ({low:.1%} to {high:.1%})".format(**line), cost))
    if not as_json:
        table(["", "Queries", "Precision at 5 (95% interval)", "Cost"], rows)
    if model:
        fit_reranker(collection, networks_of(manifest)).save(manifest)
        say(f"Wrote the ranker to {model}.", error=True)


def _box(text: str) -> "Region":
    """As four numbers, or as a JSON line's `box`."""
    numbers = re.split(r"[,\s]+", text.strip("[]() "))
    if len(numbers) != 4 or not all(re.fullmatch(r"\d{1,6}", number) for number in numbers):
        raise typer.BadParameter(f"--region is {text!r}; give four whole numbers of pixels, such as 410,900,1010,1620.")
    left, top, right, bottom = map(int, numbers)
    return left, top, right, bottom


def _names(header: "Header") -> dict[str, Any]:
    fields = "sop_instance_uid", "study_instance_uid", "patient_id", "accession_number"
    return {name: getattr(header, name) or None for name in fields}


def _show(film: "Film", found: "Similar", as_json: bool) -> None:
    if found.note:
        say(found.note, error=True)
    if not found.cases:
        return say("The store has no other patient's film to compare.", error=True)
    lines = [
        {
            "query": film.header.sop_instance_uid,
            "rank": place,
            **_names(case.film.header),
            "date": case.film.header.acquired and case.film.header.acquired.date().isoformat(),
            "similarity": round(case.similarity, 3),
            "labels": case.labels,
            "findings": [finding.model_dump(mode="json") for finding in case.findings],
            "vote": found.vote,
        }
        for place, case in enumerate(found.cases, 1)
    ]
    if as_json:
        for line in lines:
            emit(line)
        return None
    say(f"Cases like image {film.header.sop_instance_uid}, best first:")
    table(
        ["Rank", "Similarity", "Patient", "Date", "Study", "Detected"],
        (
            (
                *(line["rank"], f"{line['similarity']:.2f}", line["patient_id"], line["date"]),
                *(line["accession_number"] or line["study_instance_uid"], ", ".join(line["labels"])),
            )
            for line in lines
        ),
    )
    votes = ", ".join(f"{label} {votes} of {len(lines)}" for label, votes in found.vote.items())
    return say(f"Vote: {votes or 'nothing was detected on them'}. This is the network's reading, not a diagnosis.\n")
