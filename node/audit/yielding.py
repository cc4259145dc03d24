"""An audit on the node's machine pauses while the node has a film to work on."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from node.config.settings import Config
from node.dicom.files.selection import FILM_CLASSES
from storage.locks import is_served
from storage.store import Store, exists
from storage.studies import State

LONGEST_WAIT = 10
"""Seconds, for each film: a node that is always busy slows an audit and does not stop it."""


@contextmanager
def yielding_to_node(config: Config | None) -> Iterator[Callable[[Iterable[Any]], Iterable[Any]]]:
    """Gives a wrapper for the audit's loops, which pauses them while the node has a film to work on."""
    if config and exists(config.data_dir):
        with Store(config.data_dir, config.key_path) as store:
            yield partial(_giving_way, store)
    else:
        yield iter


def _giving_way(store: Store, steps: Iterable[Any]) -> Iterator[Any]:
    for step in steps:
        deadline = time.monotonic() + LONGEST_WAIT
        while _has_live_film(store) and is_served(store.folder) and time.monotonic() < deadline:
            time.sleep(0.1)
        yield step


def _has_live_film(store: Store) -> bool:
    return bool(store.images.unread(FILM_CLASSES, limit=1) or store.studies.next_due(State.ANALYSING, time.time()))
