"""priorcheck studies, show and retry"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from node.cli.common import AsJson, Limit, films_of, how_many, note, opened
from node.cli.output import counted, emit, moment, say, short, show_image, table
from node.support.errors import NodeError

if TYPE_CHECKING:
    from storage.store import Store
    from storage.studies import Study

STUDY_HELP = "A Study Instance UID or an accession number."
StateName = Literal["receiving", "waiting for priors", "analysing", "sending", "done", "skipped", "failed"]


def studies(
    context: typer.Context,
    state: Annotated[StateName | None, typer.Option(help="Only those in this state.")] = None,
    patient: Annotated[str | None, typer.Option(metavar="ID", help="Only this patient's.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the studies that were forwarded, the latest first."""
    from storage.studies import State

    with opened(context) as (_, store):
        note(store, "listed studies", patient=patient)
        found = store.studies.latest(how_many(limit, as_json), State(state) if state else None, patient)
        lines = (_line(store, study) for study in found)
        if as_json:
            for line in lines:
                emit(line)
            return
        rows = [
            (
                short(each["received"]),
                each["patient_id"],
                each["accession_number"] or each["study_instance_uid"],
                each["state"],
                _outcome(each),
            )
            for each in lines
        ]
    table(["Received", "Patient", "Study", "State", "Outcome"], rows, if_empty="No studies.")


def show(
    context: typer.Context, study: Annotated[str, typer.Argument(help=STUDY_HELP)], as_json: AsJson = False
) -> None:
    """Show a study's images, and the objects that were sent."""
    with opened(context) as (config, store):
        films, named = films_of(config, store), {each.uid: each for each in store.studies.named(study)}
        # A study that was fetched or audited has images, but was never forwarded.
        uids = list(named) or [study][: len(store.images.of_study(study)) if study else 0]
        for uid in uids or _unknown(study):
            images, about = (
                store.images.of_study(uid),
                _line(store, named[uid]) if named else {"state": None, "results": []},
            )
            note(store, "showed study", uid, next((image.patient for image in images), None))
            if named and not as_json:
                say(f"Study {uid}, patient {about['patient_id']}: {about['state']}. {_outcome(about)}\n")
            for image in images:
                line = films.line(image) | {
                    "origin": image.origin,
                    "state": about["state"],
                    "results": about["results"],
                }
                show_image(line, as_json)
            if not as_json and about["results"]:
                say("\nResults. Move these with the study if it is filed under another patient:")
                for result in about["results"]:
                    sent = [f"{each['destination']}: {each['error'] or each['state']}" for each in result["deliveries"]]
                    title = f"{result['kind']}: {result['series_description']}" + " [superseded]" * (
                        not result["current"]
                    )
                    uids_line = f"series {result['series_instance_uid']}\n    instance {result['sop_instance_uid']}"
                    say(f"  {title} ({'; '.join(sent) or 'not sent'})\n    {uids_line}")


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
        note(store, "retried", study or "", chosen[0].patient if study else None)
        later = "" if is_served(store.folder) or not chosen else " once it is started"
    say(f"The node will try {counted(len(chosen), 'study', 'studies')} again{later}.")


def _unknown(study: str) -> Any:
    raise NodeError(f"no study has the UID or accession number {study!r}.\nRun `priorcheck studies` to see them.")


def _line(store: "Store", study: "Study") -> dict[str, Any]:
    results = [
        {
            "kind": result.kind,
            "sop_instance_uid": result.uid,
            "series_instance_uid": result.series,
            "series_description": result.description,
            "current": bool(result.current),
            "deliveries": [
                {
                    "destination": each.destination,
                    "state": "not taken" if each.state == "sent" and each.error else each.state,
                    "sent": moment(each.sent_at),
                    "error": each.error,
                }
                for each in store.outbox.of_result(result.id)
            ],
        }
        for result in store.results.of_study(study.uid)
    ]
    alerts = [alert for film in store.images.films_of_study(study.uid) for alert in store.alerts.of_image(film.id)]
    errors = [each["error"] for result in results for each in result["deliveries"] if each["error"]]  # type: ignore[attr-defined]
    return {
        "study_instance_uid": study.uid,
        "accession_number": study.accession or None,
        "patient_id": study.patient or None,
        "received": moment(study.last_at),
        "state": study.state,
        "reason": study.reason or study.priors_error or next(iter(errors), None),
        "alerts": sorted({alert.kind for alert in alerts if alert.state != "dismissed"}),
        "results": results,
    }


def _outcome(line: dict[str, Any]) -> str:
    reports = [result for result in line["results"] if result["current"] and result["kind"] == "report"]
    current = [result["series_description"].split(": ", 1)[-1] for result in reports]
    return "; ".join(filter(None, [*current, line["reason"]]))
