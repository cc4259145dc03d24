"""The options and arguments that commands share."""

from typing import Annotated, Any, Literal

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, an object to a line.")]
Limit = Annotated[int | None, typer.Option(min=1, help="How many; by default 50 in a table, and all as JSON.")]
DeviceOption = Annotated[
    Literal["auto", "cuda", "cpu"], typer.Option(envvar="PRIORCHECK_DEVICE", help="What runs the networks.")
]
ModelOption = Annotated[
    str | None, typer.Option(metavar="DIR", help="A model's folder, or `shipped`, in place of the node's.")
]


def file_option(help: str, *names: str, exists: bool = True) -> Any:
    return typer.Option(*names, metavar="FILE", exists=exists, dir_okay=False, help=help)


def folder_option(help: str, metavar: str = "DIR", exists: bool = True) -> Any:
    return typer.Option(metavar=metavar, exists=exists, file_okay=False, help=help)


def file_argument(help: str, metavar: str | None = None) -> Any:
    return typer.Argument(metavar=metavar, exists=True, dir_okay=False, help=help)


def folder_argument(help: str, metavar: str = "DIR") -> Any:
    return typer.Argument(metavar=metavar, exists=True, file_okay=False, help=help)


def how_many(limit: int | None, as_json: bool) -> int:
    """-1 is all, as in SQL."""
    return limit or (-1 if as_json else 50)
