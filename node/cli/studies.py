"""priorcheck studies, show and retry"""

from typing import Annotated, Any

import typer

from node.cli.common import add_to_trail, opened, records_of
from node.cli.options import AsJson, Limit, how_many
from node.cli.output import Columns, Line, listing, say, short, show_image, study_name
from node.support.errors import NodeError
from node.support.wording import counted
from storage.studies import State

STUDY_HELP = "A Study Instance UID or an accession number."


def studies(
    context: typer.Context,
    state: Annotated[State | None, typer.Option(help="Only those in this state.")] = None,
    patient: Annotated[str | None, typer.Option(metavar="ID", help="Only this patient's.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the studies that were forwarded, the latest first."""
    from node.records.status import study_line

    with opened(context) as (_, store):
        add_to_trail(store, "listed studies", patient=patient)
        found = store.studies.latest(how_many(limit, as_json), state, patient)
        columns: Columns = {"Received": lambda line: short(line["received"]), "Patient": "patient_id"}
        columns = {**columns, "Study": study_name, "State": "state", "Outcome": _outcome}
        listing((study_line(store, study) for study in found), as_json, columns, "No studies.")


def show(
    context: typer.Context, study: Annotated[str, typer.Argument(help=STUDY_HELP)], as_json: AsJson = False
) -> None:
    """Show a study's images, and the objects that were sent."""
    from node.records.lines import stored_line
    from node.records.status import study_line

    with opened(context) as (config, store):
        films = records_of(config, store).films
        named = {each.uid: study_line(store, each) for each in store.studies.named(study)}
        # A study that was fetched or audited has images, but was never forwarded.
        for uid in named or ([study] if study and store.images.of_study(study) else _unknown(study)):
            images, about = store.images.of_study(uid), named.get(uid, {"state": None, "results": []})
            add_to_trail(store, "showed study", uid, next((image.patient for image in images), None))
            if named and not as_json:
                say(f"Study {uid}, patient {about['patient_id']}: {about['state']}. {_outcome(about)}\n")
            for image in images:
                more = {"origin": image.origin, "state": about["state"], "results": about["results"]}
                show_image(stored_line(films, image) | more, as_json)
            if not as_json and about["results"]:
                say("\nResults. Move these with the study if it is filed under another patient:")
                say("\n".join(map(_result, about["results"])))


def _result(result: Line) -> str:
    sent = "; ".join(f"{each['destination']}: {each['error'] or each['state']}" for each in result["deliveries"])
    return (
        f"  {result['kind']}: {result['series_description']}{' [superseded]' * (not result['current'])} "
        f"({sent or 'not sent'})\n    series {result['series_instance_uid']}\n    instance {result['sop_instance_uid']}"
    )


def retry(
    context: typer.Context,
    study: Annotated[
        str | None, typer.Argument(help=f"{STUDY_HELP} By default, all that failed or are waiting.")
    ] = None,
) -> None:
    """Try again now. Read what was unreadable, ask for priors, and send what is owed."""
    from node.pipeline.retry import retry_now
    from storage.locks import is_served

    with opened(context) as (_, store):
        chosen = (store.studies.named(study) or _unknown(study)) if study else store.studies.unfinished()
        retry_now(store, chosen)
        if not study:
            store.outbox.hurry()
        add_to_trail(store, "retried", study or "", chosen[0].patient if study else None)
        later = "" if is_served(store.folder) or not chosen else " once it is started"
    say(f"The node will try {counted(len(chosen), 'study', 'studies')} again{later}.")


def _unknown(study: str) -> Any:
    raise NodeError(f"no study has the UID or accession number {study!r}.\nRun `priorcheck studies` to see them.")


def _outcome(line: Line) -> str:
    reports = [result for result in line["results"] if result["current"] and result["kind"] == "report"]
    current = [result["series_description"].split(": ", 1)[-1] for result in reports]
    return "; ".join(filter(None, [*current, line["reason"]]))
