"""priorcheck questions"""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from node.cli.common import add_to_trail, opened, records_of
from node.cli.options import AsJson, file_argument
from node.cli.output import Columns, listing, progress, say, short, study_name
from node.support.wording import counted, moment

if TYPE_CHECKING:
    from models.classifiers.heads import Head
    from storage.questions import StoredQuestion

app = typer.Typer(no_args_is_help=True, help="The site's own yes-or-no questions, asked of each film.")
Name = Annotated[str, typer.Argument(help="The question's name, such as port.")]


@app.command()
def fit(
    context: typer.Context,
    name: Name,
    labels: Annotated[Path, file_argument("With the columns study and answer.", "CSV")],
) -> None:
    """Learn a question from labelled studies or regions, and ask it of each film from now on."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise typer.BadParameter(f"the name {name!r} must be up to 40 of a-z, 0-9, - and _, and start with a letter.")

    from node.records.labelling import read_labels

    with opened(context) as (config, store):
        records = records_of(config, store)
        found, missing = read_labels(records.films, labels)
        if missing:
            left_out = ", ".join(missing[:5] + ["..."] * (len(missing) > 5))
            words = f"The store has no film for {counted(len(missing), 'row')}, left out: {left_out}."
            say(f"{words} `priorcheck audit --store` adds films to it.", error=True)
        head = records.questions.fit(found)
        store.questions.save(name, found, time.time())
        add_to_trail(store, "fitted question", name)
    say(
        f"Fitted {name} on {counted(len(found), 'label')}: {head.scorer.method} on {head.scorer.view.name}.\n"
        f"On patients left out: AUC {head.auc:.2f}, sensitivity {head.sensitivity:.0%}, "
        f"specificity {head.specificity:.0%}. The node asks it from its next film."
    )


@app.command("list")
def list_questions(context: typer.Context, as_json: AsJson = False) -> None:
    """List the questions, each with its head as the present model and labels give it."""
    with opened(context) as (config, store):
        lines = [_line(*each) for each in records_of(config, store).questions.fit_heads().items()]
    columns: Columns = {
        "Question": "name",
        "Fitted": lambda line: short(line["fitted"]),
        "Labels": "labels",
        "Head": lambda line: line["unanswered"] or f"{line['method']} on {line['input']}, AUC {line['auc']:.2f}",
    }
    listing(lines, as_json, columns, "No questions.")


@app.command()
def ask(
    context: typer.Context,
    name: Name,
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest images to go through.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """Ask a question of stored films, and list those where the answer is yes, the surest first. As JSON, list all."""
    with opened(context) as (config, store):
        latest = progress(sorted(store.images.ids())[-limit:], "Asking")
        answers = records_of(config, store).questions.ask(name, latest)
        add_to_trail(store, "asked question", name)
    names = {"patient_id", "accession_number", "study_instance_uid", "sop_instance_uid"}
    lines = [header.model_dump(include=names) | said.model_dump() for header, said in answers]
    columns: Columns = {"Probability": lambda line: f"{line['probability']:.0%}", "Patient": "patient_id"}
    shown = (line for line in lines if as_json or line["answer"] == "yes")
    listing(shown, as_json, {**columns, "Study": study_name}, "The answer is no for every film.")


@app.command()
def remove(context: typer.Context, name: Name) -> None:
    """Stop asking a question, and delete its labels. Answers already given stay."""
    with opened(context) as (config, store):
        store.questions.remove(records_of(config, store).questions.named(name).name)
        add_to_trail(store, "removed question", name)
    say(f"Removed {name}.")


def _line(question: "StoredQuestion", head: "Head | str") -> dict[str, Any]:
    line = {"name": question.name, "fitted": moment(question.fitted_at), "labels": question.labels}
    figures = "auc", "sensitivity", "specificity"
    if isinstance(head, str):
        return line | dict.fromkeys(("method", "input", *figures)) | {"unanswered": head}
    way = {"method": head.scorer.method, "input": head.scorer.view.name}
    return line | way | {each: round(getattr(head, each), 3) for each in figures} | {"unanswered": None}
