"""priorcheck serve and status"""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import typer

from node.cli.common import config_of, opened
from node.cli.options import AsJson
from node.cli.output import emit, say, short
from node.support.wording import counted, moment


def serve(context: typer.Context) -> None:
    """Run the node. SIGTERM or Ctrl-C finishes what can be finished, then stops."""
    config, stop = config_of(context), threading.Event()

    def on_signal(number: int, _: object) -> None:
        stop.set()
        # A second one ends it at once, which loses nothing.
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)

    from node.service import Node
    from node.support.logs import start_logging

    start_logging(config.log_format)
    with Node(config):
        # pynetdicom collects garbage every few seconds, which would stall every thread to walk the libraries.
        gc.freeze()
        while not stop.wait(0.2):
            pass
    # A thread that still waits on a hung peer must not keep the process alive.
    sys.stderr.flush()
    os._exit(0)


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what the node is doing."""
    from node.records.status import read_status

    with opened(context) as (config, store):
        found = read_status(config, store)
    if as_json:
        emit(found)
    else:
        rows = list(_rows(found))
        width = max(len(name) for name, _ in rows) + 3
        say("\n".join(name.ljust(width) + words.replace("\n", "\n" + " " * width).rstrip() for name, words in rows))


def _rows(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Node", f"running since {short(moment(found['since']))}" if found["running"] else "not running"
    if found["provider"]:
        fallback = f" (the GPU is not used: {found['fallback']})" if found["fallback"] else ""
        yield "Provider", found["provider"] + fallback + ("" if found["running"] else " (when it last ran)")
    yield "Silent mode", "on: nothing is sent" if found["silent"] else "off"
    yield "Age limit", f"{found['max_age_days']:g} days" if found["max_age_days"] else "none"
    yield "Studies", ", ".join(f"{count:,} {state}" for state, count in found["studies"].items() if count) or "none yet"
    if found["queue_age_seconds"]:
        unread = counted(found["unread_images"], "image")
        yield "Queue", f"{unread} unread; waiting for {found['queue_age_seconds']:,.0f} s"
    yield "Store", f"{counted(found['films'], 'film')}; {found['free_disk_mb']:,} MB free"
    if found["films_checked"]:
        rate = f"{found['films_alerted']:,} of {counted(found['films_checked'], 'film')} ({found['alert_rate']:.2%})"
        yield "Alert rate", f"{rate}; {found['alerts']['open']} open"
    else:
        yield "Alert rate", "no film has been checked yet"
    for row in found["outbox"]:
        since = short(moment(row["since"]))
        yield f"To {row['destination']}", f"{row['waiting']} waiting since {since}. {row['error'] or ''}"
    for name, outage in found["outages"].items():
        tries = counted(outage["attempts"], "try", "tries")
        yield f"Retrying {name}", f"since {short(moment(outage['since']))}, {tries}: {outage['error']}"
    for error, count in found["priors_errors"].items():
        yield "Priors", f"will be asked for again for {counted(count, 'study', 'studies')}: {error}"
    if found["paused_stations"]:
        yield "Paused stations", ", ".join(station or "(unnamed)" for station in found["paused_stations"])
    if refused := found["last_refused"]:
        yield "Last refusal", f"{short(moment(refused['at']))}: {refused['reason']}"
