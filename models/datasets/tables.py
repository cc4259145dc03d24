"""CSV files as spreadsheets save them, into checked rows."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from models.errors import ModelError

Row = TypeVar("Row", bound=BaseModel)


def read_rows(path: Path, kind: type[Row]) -> Iterator[Row]:
    """Nothing if the file is missing. Columns are named in lower case, and an empty cell counts as left out."""
    if not path.exists():
        return
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from _parsed(file.readline(), file, path, kind)
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise ModelError(f"{path} cannot be read as CSV: {error}. Save it as CSV UTF-8.") from None


def _parsed(heading: str, lines: Iterable[str], path: Path, kind: type[Row]) -> Iterator[Row]:
    delimiter = max(",;\t", key=heading.count)
    reader = csv.DictReader(itertools.chain([heading], lines), delimiter=delimiter, skipinitialspace=True, restval="")
    reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
    for name, field in kind.model_fields.items():
        if field.is_required() and (field.alias or name) not in reader.fieldnames:
            raise ModelError(
                f"the first line of {path} should name the columns, and one of them `{field.alias or name}`."
            )
    for row in reader:
        if None in row and any(row[None]):
            raise ModelError(f"line {reader.line_num} of {path} has more cells than there are columns.")
        if cells := {name: cell.strip() for name, cell in row.items() if name and cell.strip()}:
            try:
                yield kind.model_validate(cells)
            except ValidationError as error:
                first = error.errors()[0]
                column = str(first["loc"][0])
                raise ModelError(
                    f"line {reader.line_num} of {path}: {column} is {cells.get(column, '')!r}. {first['msg']}."
                ) from None
