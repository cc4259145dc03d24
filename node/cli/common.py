"""What commands share."""

import getpass
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from node.records.shelf import Shelf
    from node.settings import Config
    from storage.store import Store

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, an object to a line.")]
DeviceOption = Annotated[
    Literal["auto", "cuda", "cpu"], typer.Option(envvar="PRIORCHECK_DEVICE", help="What runs the networks.")
]


def config_of(context: typer.Context) -> "Config":
    from node.config import load_config

    return load_config(context.obj)


@contextmanager
def opened(context: typer.Context) -> Iterator[tuple["Config", "Store"]]:
    from storage.store import Store

    config = config_of(context)
    with Store(config.data_dir, config.key_path) as store:
        yield config, store


def shelf_of(config: "Config", store: "Store") -> "Shelf":
    from models.manifest import Manifest
    from node.records.shelf import Shelf

    return Shelf(store, Manifest.load().version, config.issuer_of)


def user() -> str:
    """Whoever is at the keyboard, also behind `sudo -u priorcheck`."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def note(store: "Store", action: str, subject: str = "", patient: str | None = None) -> None:
    store.trail.add(time.time(), user(), action, subject, patient or None)
