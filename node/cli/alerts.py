"""priorcheck alerts"""

from typing import Annotated

import typer

from node.cli.common import add_to_trail, opened, records_of, user
from node.cli.options import AsJson
from node.cli.output import Columns, Line, listing, say, short, study_name
from storage.alerts import AlertState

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

    with opened(context) as (config, store):
        add_to_trail(store, "listed alerts")
        lines = alert_lines(records_of(config, store).films, None if everything else AlertState.OPEN)
    columns: Columns = {
        "Number": "number",
        "Opened": lambda line: short(line["opened"]),
        "State": "state",
        "Kind": lambda line: line["kind"] + " (swap)" * line["swap"],
        "Patient": lambda line: "\n".join(film["patient_id"] or "" for film in line["films"]),
        "Study": lambda line: "\n".join(map(study_name, line["films"])),
        "Evidence": _evidence,
    }
    listing(lines, as_json, columns, "No alerts." if everything else "No open alerts.")


def _evidence(line: Line) -> str:
    roles = {"likely_patient": "Likely true patient:", "copy_of": "Filed before under"}
    films = line["films"]
    others = (f"{role} {film[key]['patient_id']}." for key, role in roles.items() for film in films if film[key])
    return " ".join([line["reason"], *others])


@app.command()
def confirm(context: typer.Context, number: Number, remark: Note = None) -> None:
    """Record that the alert is right. A misfiled film then never counts as a prior."""
    _review(context, number, AlertState.CONFIRMED, remark)
    say(f"Alert {number} is confirmed. Correct the study in the PACS; `priorcheck show` lists our objects in it.")


@app.command()
def dismiss(context: typer.Context, number: Number, remark: Note = None) -> None:
    """Record that the alert is false. The film counts as a prior again, and a new result supersedes the old."""
    _review(context, number, AlertState.DISMISSED, remark)
    say(f"Alert {number} is dismissed.")


def _review(context: typer.Context, number: int, state: AlertState, remark: str | None) -> None:
    with opened(context) as (config, store):
        records_of(config, store).review(number, state, user(), remark)
