"""priorcheck alerts"""

from typing import Annotated, Any

import typer

from node.cli.common import AsJson, films_of, note, opened, user
from node.cli.output import emit, moment, say, short, table

app = typer.Typer(no_args_is_help=True, help="Review alerts.")
Number = Annotated[int, typer.Argument(min=1, max=2**63 - 1, help="The alert's number.")]
Note = Annotated[str | None, typer.Option("--note", help="What you found.")]


@app.command("list")
def list_alerts(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also those that are no longer open.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the open alerts. One mistake is one alert, even if it involves two films, as a swap does."""
    from node.records.listing import alert_lines
    from storage.alerts import AlertState

    with opened(context) as (config, store):
        note(store, "listed alerts")
        lines = alert_lines(films_of(config, store), None if everything else AlertState.OPEN)
    if as_json:
        for line in lines:
            emit(line | {"opened": moment(line["opened"]), "closed": moment(line["closed"])})
    else:
        columns = ["Number", "Opened", "State", "Kind", "Patient", "Study", "Evidence"]
        table(columns, map(_row, lines), if_empty="No alerts." if everything else "No open alerts.")


def _row(line: dict[str, Any]) -> tuple[object, ...]:
    films = line["films"]
    owners = [
        f"Likely true patient: {film['likely_patient']['patient_id']}." for film in films if film["likely_patient"]
    ]
    originals = [f"Filed before under {film['copy_of']['patient_id']}." for film in films if film["copy_of"]]
    return (
        *(line["number"], short(moment(line["opened"])), line["state"], line["kind"] + " (swap)" * line["swap"]),
        "\n".join(str(film["patient_id"] or "") for film in films),
        "\n".join(film["accession_number"] or film["study_instance_uid"] for film in films),
        " ".join([line["reason"], *owners, *originals]),
    )


@app.command()
def confirm(context: typer.Context, number: Number, remark: Note = None) -> None:
    """Record that the alert is right. A misfiled film then never counts as a prior."""
    _review(context, number, "confirmed", remark)
    say(f"Alert {number} is confirmed. Correct the study in the PACS; `priorcheck show` lists our objects in it.")


@app.command()
def dismiss(context: typer.Context, number: Number, remark: Note = None) -> None:
    """Record that the alert is false. The film counts as a prior again, and a new result supersedes the old."""
    _review(context, number, "dismissed", remark)
    say(f"Alert {number} is dismissed.")


def _review(context: typer.Context, number: int, verdict: str, remark: str | None) -> None:
    from node.modelops.opening import open_records
    from storage.alerts import AlertState

    with opened(context) as (config, store):
        records, _ = open_records(config, store)
        parts = records.review(number, AlertState(verdict), user(), remark)
        for image in filter(None, map(store.images.get, {part.image for part in parts})):
            note(store, f"{verdict} alert", str(number), image.patient)
