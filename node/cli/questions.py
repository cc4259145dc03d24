"""priorcheck questions"""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from node.cli.common import AsJson, films_of, note, opened
from node.cli.output import counted, emit, moment, progress, say, short, table
from node.support.errors import NodeError

if TYPE_CHECKING:
    from models.classifiers.heads import Head
    from storage.questions import StoredQuestion
    from storage.store import Store

app = typer.Typer(no_args_is_help=True, help="The site's own yes-or-no questions, asked of each film.")
Name = Annotated[str, typer.Argument(help="The question's name, such as port.")]


@app.command()
def fit(
    context: typer.Context,
    name: Name,
    labels: Annotated[
        Path, typer.Argument(metavar="CSV", exists=True, dir_okay=False, help="With the columns study and answer.")
    ],
) -> None:
    """Learn a question from labelled studies or regions, and ask it of each film from now on."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise typer.BadParameter(f"the name {name!r} must be up to 40 of a-z, 0-9, - and _, and start with a letter.")

    from node.records import questions
    from node.records.labelling import read_labels

    with opened(context) as (config, store):
        films = films_of(config, store)
        found, missing = read_labels(films, labels)
        if missing:
            say(
                f"The store has no film for {counted(len(missing), 'row')}, left out: {', '.join(missing[:5])}"
                f"{', ...' * (len(missing) > 5)}. `priorcheck audit --store` adds films to it.",
                error=True,
            )
        head = questions.fit(films, found)
        store.questions.save(name, found, time.time())
        note(store, "fitted question", name)
    say(
        f"Fitted {name} on {counted(len(found), 'label')}: {head.scorer.method} on {head.scorer.view.name}.\n"
        f"On patients left out: AUC {head.auc:.2f}, sensitivity {head.sensitivity:.0%}, "
        f"specificity {head.specificity:.0%}. The node asks it from its next film."
    )


@app.command("list")
def list_questions(context: typer.Context, as_json: AsJson = False) -> None:
    """List the questions, each with its head as the present model and labels give it."""
    from node.records.questions import SiteQuestions

    with opened(context) as (config, store):
        questions = SiteQuestions(films_of(config, store))
        lines = [_line(question, questions.head(question)) for question in store.questions.all()]
    if as_json:
        for line in lines:
            emit(line)
        return
    rows = [
        (
            *(line["name"], short(line["fitted"]), line["labels"]),
            line["unanswered"] or f"{line['method']} on {line['input']}, AUC {line['auc']:.2f}",
        )
        for line in lines
    ]
    table(["Question", "Fitted", "Labels", "Head"], rows, if_empty="No questions.")


@app.command()
def ask(
    context: typer.Context,
    name: Name,
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest images to go through.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """Ask a question of stored films, and list those where the answer is yes, the surest first. As JSON, list all."""
    from node.records.questions import SiteQuestions, answer_of

    with opened(context) as (config, store):
        films = films_of(config, store)
        head = SiteQuestions(films).head(_named(store, name))
        if isinstance(head, str):
            raise NodeError(f"{head}\nFit {name} again with more labels.")
        note(store, "asked question", name)
        latest = filter(None, map(films.film, progress(sorted(store.images.ids())[-limit:], "Asking")))
        names = {"patient_id", "accession_number", "study_instance_uid", "sop_instance_uid"}
        lines = [film.header.model_dump(include=names) | answer_of(head, film).model_dump() for film in latest]
    lines.sort(key=lambda line: -line["probability"])
    if as_json:
        for line in lines:
            emit(line)
        return
    rows = [
        (f"{line['probability']:.0%}", line["patient_id"], line["accession_number"] or line["study_instance_uid"])
        for line in lines
        if line["answer"] == "yes"
    ]
    table(["Probability", "Patient", "Study"], rows, if_empty="The answer is no for every film.")


@app.command()
def remove(context: typer.Context, name: Name) -> None:
    """Stop asking a question, and delete its labels. Answers already given stay."""
    with opened(context) as (_, store):
        store.questions.remove(_named(store, name).name)
        note(store, "removed question", name)
    say(f"Removed {name}.")


def _named(store: "Store", name: str) -> "StoredQuestion":
    for question in store.questions.all():
        if question.name == name:
            return question
    raise NodeError(f"there is no question {name!r}.\nRun `priorcheck questions list` to see them.")


def _line(question: "StoredQuestion", head: "Head | str") -> dict[str, Any]:
    line = {"name": question.name, "fitted": moment(question.fitted_at), "labels": question.labels}
    figures = "auc", "sensitivity", "specificity"
    if isinstance(head, str):
        return line | dict.fromkeys(("method", "input", *figures)) | {"unanswered": head}
    way = {"method": head.scorer.method, "input": head.scorer.view.name}
    return line | way | {each: round(getattr(head, each), 3) for each in figures} | {"unanswered": None}
