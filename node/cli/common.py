"""What commands share."""

import getpass
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from node.config.settings import Config
    from node.records.records import Records
    from storage.store import Store


def config_of(context: typer.Context) -> "Config":
    from node.config.loading import load_config

    return load_config(context.obj)


def config_if_any(context: typer.Context) -> "Config | None":
    from node.config.loading import DEFAULT_FILE, PREFIX

    by_variables = any(name.startswith(f"{PREFIX}PACS") for name in os.environ)
    return config_of(context) if context.obj or by_variables or DEFAULT_FILE.exists() else None


def model_named(name: str | None, config: "Config | None") -> Path:
    from models.inference.manifest import SHIPPED
    from node.modelops.registry import chosen_model

    return chosen_model(config) if name is None else SHIPPED if name == "shipped" else Path(name)


@contextmanager
def opened(context: typer.Context) -> Iterator[tuple["Config", "Store"]]:
    from storage.store import Store

    config = config_of(context)
    with Store(config.data_dir, config.key_path) as store:
        yield config, store


def records_of(config: "Config", store: "Store") -> "Records":
    from node.modelops.opening import open_records

    return open_records(config, store)[0]


def user() -> str:
    """The user's name, also behind `sudo -u priorcheck`."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def add_to_trail(store: "Store", action: str, subject: str = "", patient: str | None = None) -> None:
    store.trail.add(time.time(), user(), action, subject, patient)
