"""A labelled set: `films.csv`, perhaps `boxes.csv` and `odd.csv`, and the images, loose or in zip files."""

import csv
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ValidationError

from models.errors import ModelError
from models.picture import Box, Pixels, from_file

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp"}
Upper = BeforeValidator(str.upper)
Row = TypeVar("Row", bound=BaseModel)


class Named(BaseModel, frozen=True):
    film: str


class Labelled(Named, frozen=True):
    patient: str = ""
    order: int = 0
    split: str = ""
    sex: Annotated[Literal["M", "F"], Upper] | None = None
    age: float | None = None
    view: Annotated[Literal["AP", "PA"], Upper] | None = None
    labels: str = ""
    rsna_class: Literal["Normal", "No Lung Opacity / Not Normal", "Lung Opacity"] | None = None
    px: int = 512

    @property
    def full_size(self) -> bool:
        """Findings are judged only on films that were at least 512 px."""
        return self.px >= 512

    def random(self, purpose: str = "") -> np.random.Generator:
        """The same alterations for the same film, whichever others are in the run."""
        return np.random.default_rng(zlib.crc32(f"{self.film}{purpose}".encode()))


class Drawn(Named, frozen=True):
    label: str
    x0: float
    y0: float
    x1: float
    y1: float


class Odd(Named, frozen=True):
    oddity: str


class LabelledSet:
    def __init__(self, folder: Path) -> None:
        if not (folder / "films.csv").is_file():
            raise ModelError(f"{folder} has no films.csv. See docs/models.md for what a labelled set holds.")
        self.films = list(_read(folder / "films.csv", Labelled))
        self.oddities = {row.film: row.oddity for row in _read(folder / "odd.csv", Odd)}
        self.opacities: dict[str, list[Box]] = defaultdict(list)
        for row in _read(folder / "boxes.csv", Drawn):
            if row.label == "Lung Opacity":
                self.opacities[row.film].append(Box(row.x0, row.y0, row.x1, row.y1))
        files: list[Any] = list(folder.rglob("*"))
        for archive in map(zipfile.ZipFile, folder.glob("*.zip")):
            files += [zipfile.Path(archive, name) for name in archive.namelist()]
        self._files = {
            key: file for file in files if file.suffix.lower() in IMAGE_SUFFIXES for key in (file.stem, file.name)
        }
        if missing := [film.film for film in self.films if film.film not in self._files]:
            raise ModelError(f"films.csv names {len(missing)} films that are not in {folder}, such as {missing[0]!r}.")

    def split(self, name: str) -> list[Labelled]:
        films = [film for film in self.films if film.split == name]
        if not films:
            known = ", ".join(sorted({repr(film.split) for film in self.films}))
            raise ModelError(f"no film is in the split {name!r}. The splits are: {known}.")
        return films

    def pixels(self, film: Labelled) -> Pixels:
        return from_file(self._files[film.film].read_bytes())


def _read(path: Path, kind: type[Row]) -> Iterator[Row]:
    if not path.exists():
        return
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    delimiter = max(",;\t", key=lines[0].count) if lines else ","
    reader = csv.DictReader(lines, delimiter=delimiter, skipinitialspace=True, restval="")
    reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
    if "film" not in reader.fieldnames:
        raise ModelError(f"the first line of {path} should name the columns, and one of them `film`.")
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
