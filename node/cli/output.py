"""Tables for people and JSON for scripts. Text from a header is never taken for markup or a terminal's commands."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

T = TypeVar("T")
PIPED_WIDTH = 250


def plain(value: object) -> str:
    return "".join(
        each if each.isprintable() or each == "\n" else "?" for each in ("" if value is None else str(value))
    )


def say(words: str, error: bool = False) -> None:
    print(plain(words), file=sys.stderr if error else sys.stdout, flush=True)


def emit(line: Mapping[str, Any]) -> None:
    print(json.dumps(line), flush=True)


def moment(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def short(stamp: str | None) -> str:
    """A `moment`, as people read it."""
    return (stamp or "")[:16].replace("T", " ")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(columns))
    for column in columns:
        drawn.add_column(column, overflow="fold")
    for row in rows:
        drawn.add_row(*(Text(plain(cell)) for cell in row))
    if drawn.row_count:
        Console(width=None if sys.stdout.isatty() else PIPED_WIDTH).print(drawn)
    elif if_empty:
        say(if_empty)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """A bar on standard error."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=2) as bar:
        yield from bar.track(items, total, description=description)


def describe(line: Mapping[str, Any]) -> list[str]:
    """An image's JSON line, in words."""
    identity = line["identity"]
    if identity is None:
        return [f"{line['status']}: {line['reason']}" if line["reason"] else "waiting to be checked"]
    words = f"identity: {identity['verdict'].replace('_', ' ')}"
    if identity["similarity"] is not None:
        words += f" (similarity {identity['similarity']:.2f}, {counted(len(identity['priors']), 'prior')})"
    others = (("likely true patient", line["likely_patient"]), ("filed before under", line["copy_of"]))
    return [
        words + (f". {identity['reason']}" if identity["reason"] else ""),
        *(f"ALERT {kind}: {reason}" for kind, reason in line["alert_reasons"].items()),
        *(f"{role}: {other['patient_id']} (study {other['study_instance_uid']})" for role, other in others if other),
        *(
            f"{_place(each)}, {each['probability']:.0%}, at {each['box']}"
            + (f": {each['change']}" * bool(each["change"]))
            for each in line["findings"]
        ),
        *(f"no longer detected: {_place(each)}" for each in line["resolved"]),
        *_measurements(line),
        *line["notes"],
    ]


def _place(finding: Mapping[str, Any]) -> str:
    return f"{finding['label']}, {finding['side'] + ' ' if finding['side'] else ''}{finding['zone']} zone"


def _measurements(line: Mapping[str, Any]) -> Iterator[str]:
    if heart := line["cardiothoracic"]:
        trend = f", {heart['trend']} (was {heart['earlier'][0]['ratio']:.2f})" if heart["trend"] else ""
        yield f"cardiothoracic ratio {heart['ratio']:.2f}{trend}"
    if line["probabilities"]:
        yield "whole film: " + ", ".join(f"{name} {chance:.0%}" for name, chance in line["probabilities"].items())
    for name, each in line["answers"].items():
        yield f"{name}: {each['answer']} ({each['probability']:.0%})" + f", at {each['box']}" * bool(each["box"])


def show_image(line: Mapping[str, Any], as_json: bool, title: str | None = None) -> None:
    if as_json:
        emit(line)
    else:
        title = title or line["file"] or f"Image {line['sop_instance_uid']}"
        say("\n  ".join([title, *describe(line)]))
