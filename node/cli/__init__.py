"""The command line. Commands are thin, and import what is heavy only when they run."""

import atexit
import gc
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from models.errors import ModelError
from node import __version__
from node.cli import (
    alerts,
    audit,
    check,
    cluster,
    data,
    demo,
    models,
    questions,
    reports,
    reviewers,
    running,
    setup,
    similar,
    studies,
)
from node.support.errors import NodeError
from storage.errors import StoreError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(demo.demo, setup.init, running.serve, setup.doctor, setup.echo, check.check, audit.audit),
    *(running.status, studies.studies, studies.show, studies.retry, similar.similar),
    *(data.backup, data.restore, data.forget, data.trail),
):
    app.command()(command)
app.command("map")(similar.map_store)
app.add_typer(alerts.app, name="alerts")
app.add_typer(reviewers.app, name="reviewers")
app.add_typer(reports.app, name="reports")
app.add_typer(models.app, name="models")
app.add_typer(questions.app, name="questions")
app.add_typer(cluster.app, name="cluster")


def _version(asked: bool) -> None:
    if asked:
        print(f"priorcheck {__version__}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", envvar="PRIORCHECK_CONFIG", help="The configuration, if not priorcheck.toml."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A DICOM node that checks each chest radiograph against the patient's priors."""
    context.obj = config


def main() -> None:
    # Imports make many objects and little garbage. Searching them, now and at the exit, is a tenth of a quick command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Whatever is written may hold patient data.
    os.umask(0o077)
    # A library's warning may quote a header's value.
    warnings.simplefilter("ignore")
    try:
        app(prog_name="priorcheck")
    except (NodeError, StoreError, ModelError) as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'a file'} cannot be used: {error.strerror or error}.")
