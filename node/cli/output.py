"""Tables for people and JSON for scripts. Text from a header is never taken for markup or a terminal's commands."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from node.support.wording import counted

T = TypeVar("T")
Line = Mapping[str, Any]
Columns = Mapping[str, str | Callable[[Line], object]]
"""For each heading, a line's field or what works the cell out."""
PIPED_WIDTH = 250


def plain(value: object) -> str:
    text = "" if value is None else str(value)
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def say(words: str, error: bool = False) -> None:
    print(plain(words), file=sys.stderr if error else sys.stdout, flush=True)


def emit(line: Line) -> None:
    print(json.dumps(line), flush=True)


def short(stamp: str | None) -> str:
    """A `moment`, as people read it."""
    return (stamp or "")[:16].replace("T", " ")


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


def listing(lines: Iterable[Line], as_json: bool, columns: Columns, if_empty: str = "") -> None:
    """JSON lines, or a table of them."""
    if as_json:
        for line in lines:
            emit(line)
    else:
        rows = ([line[cell] if isinstance(cell, str) else cell(line) for cell in columns.values()] for line in lines)
        table(list(columns), rows, if_empty)


def percent(field: str) -> Callable[[Line], str]:
    return lambda line: "" if line[field] is None else f"{line[field]:.1%}"


def study_name(line: Line) -> str:
    return str(line["accession_number"] or line["study_instance_uid"])


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """A bar on standard error."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=2) as bar:
        yield from bar.track(items, total, description=description)


def describe(line: Line) -> list[str]:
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


def _place(finding: Line) -> str:
    return f"{finding['label']}, {finding['side'] + ' ' if finding['side'] else ''}{finding['zone']} zone"


def _measurements(line: Line) -> Iterator[str]:
    if heart := line["cardiothoracic"]:
        trend = f", {heart['trend']} (was {heart['earlier'][0]['ratio']:.2f})" if heart["trend"] else ""
        yield f"cardiothoracic ratio {heart['ratio']:.2f}{trend}"
    if line["probabilities"]:
        yield "whole film: " + ", ".join(f"{name} {chance:.0%}" for name, chance in line["probabilities"].items())
    for name, each in line["answers"].items():
        yield f"{name}: {each['answer']} ({each['probability']:.0%})" + f", at {each['box']}" * bool(each["box"])


def show_image(line: Line, as_json: bool, title: str | None = None) -> None:
    if as_json:
        emit(line)
    else:
        title = title or line["file"] or f"Image {line['sop_instance_uid']}"
        say("\n  ".join([title, *describe(line)]))
