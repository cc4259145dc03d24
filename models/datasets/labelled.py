"""Films to train, fit and measure on. Their rows are held in memory, and their pixels are read when asked for."""

import os
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from models.datasets.tables import read_rows
from models.errors import ModelError
from models.imaging.geometry import Box
from models.imaging.pixels import Pixels, from_file

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp"}
TRAIN, DEV, TEST = "train", "dev", "test"
OPACITY = "Lung Opacity"
MOST_THREADS = 16
Upper = BeforeValidator(lambda cell: cell and cell.upper())
Fraction = Annotated[float, Field(ge=-0.01, le=1.01)]
RsnaClass = Literal["Normal", "No Lung Opacity / Not Normal", "Lung Opacity"]


class UnreadableFilm(ModelError):
    """A film's pixels are damaged, or have gone since it was listed."""


class Named(BaseModel, frozen=True):
    film: str


class Labelled(Named, frozen=True):
    patient: str = ""
    order: int = 0
    day: date | None = None
    split: Annotated[str, BeforeValidator(str.lower)] = ""
    sex: Annotated[Literal["M", "F"], Upper] | None = None
    age: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    view: Annotated[Literal["AP", "PA"], Upper] | None = None
    labels: str = ""
    rsna_class: RsnaClass | None = None
    boxed_by: str = ""
    px: int = 512

    @property
    def owner(self) -> str:
        """A film without a patient is its own."""
        return self.patient or self.film

    @property
    def full_size(self) -> bool:
        """Findings are judged only on films that were at least 512 px."""
        return self.px >= 512

    @property
    def label_names(self) -> set[str]:
        return {name.strip() for name in self.labels.lower().split("|")}

    def random(self, purpose: str = "") -> np.random.Generator:
        """The same alterations for the same film, whichever others are in the run."""
        return np.random.default_rng(zlib.crc32(f"{self.film}{purpose}".encode()))


class Drawn(Named, frozen=True):
    label: str
    x0: Fraction
    y0: Fraction
    x1: Fraction
    y1: Fraction
    set: str = ""

    @property
    def box(self) -> Box:
        return Box(self.x0, self.y0, self.x1, self.y1)


class Odd(Named, frozen=True):
    oddity: str


class FilmSet:
    """What every source of films gives. `kind` names the source, and never a patient or a path."""

    kind: str
    vetted = False
    """Whether `oddities` already names the films that are unfit to learn from."""

    def __init__(self, films: Iterable[Labelled], drawn: Iterable[Drawn] = ()) -> None:
        self.films = list(films)
        self.oddities: dict[str, str] = {}
        self.drawn: dict[str, list[Drawn]] = {}
        self.opacities: dict[str, list[Box]] = defaultdict(list)
        for row in drawn:
            self.drawn.setdefault(row.film, []).append(row)
            if row.label.lower() == OPACITY.lower():
                self.opacities[row.film].append(row.box)

    def split(self, name: str) -> list[Labelled]:
        films = [film for film in self.films if film.split == name]
        if not films:
            known = ", ".join(sorted({repr(film.split) for film in self.films}))
            raise ModelError(f"no film is in the split {name!r}. The splits are: {known}.")
        return films

    def pixels(self, film: Labelled) -> Pixels:
        """Bone bright. Any thread may ask."""
        raise NotImplementedError

    def has_mask(self, film: Labelled) -> bool:
        return False

    def mask(self, film: Labelled) -> Pixels:
        """1 for the right lung, 2 for the left, 3 for the heart."""
        raise NotImplementedError


class ImageFiles:
    """The pictures below a folder, loose or in zip files, by their path, their name, or that without its suffix."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Any] = {}
        found: list[tuple[str, Any]] = [(path.relative_to(folder).as_posix(), path) for path in folder.rglob("*")]
        for path in folder.glob("*.zip"):
            try:
                archive = zipfile.ZipFile(path)
            except zipfile.BadZipFile:
                raise ModelError(f"{path} is not a whole zip file. Copy it again.") from None
            found += [(name, zipfile.Path(archive, name)) for name in archive.namelist()]
        for name, file in found:
            if file.suffix.lower() in IMAGE_SUFFIXES:
                for key in {name, file.name, file.stem}:
                    self._files[key] = None if key in self._files else file

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def read(self, name: str) -> Pixels:
        if (file := self._files[name]) is None:
            raise ModelError(f"several files in {self._folder} are called {name!r}. Name the film by its path there.")
        try:
            return from_file(file.read_bytes())
        except Exception as error:  # OpenCV, NumPy, zlib and the disk each have their own
            raise UnreadableFilm(f"{file} is not a whole PNG, JPEG or WebP file. Replace it.") from error


class LabelledSet(FilmSet):
    """`films.csv`, perhaps `boxes.csv` and `odd.csv`, and the images."""

    kind = "a labelled set"

    def __init__(self, folder: Path) -> None:
        if not (folder / "films.csv").is_file():
            raise ModelError(f"{folder} has no films.csv. See docs/training.md for what a labelled set holds.")
        super().__init__(read_rows(folder / "films.csv", Labelled), read_rows(folder / "boxes.csv", Drawn))
        self.oddities = {row.film: row.oddity.lower() for row in read_rows(folder / "odd.csv", Odd)}
        self.vetted = (folder / "odd.csv").exists()
        self._files = ImageFiles(folder)
        if missing := [film.film for film in self.films if film.film not in self._files]:
            raise ModelError(f"films.csv names {len(missing)} films that are not in {folder}, such as {missing[0]!r}.")
        if twice := [name for name, count in Counter(film.film for film in self.films).items() if count > 1]:
            raise ModelError(f"films.csv names {len(twice)} films more than once, such as {twice[0]!r}. Keep one row.")

    def pixels(self, film: Labelled) -> Pixels:
        return self._files.read(film.film)

    def has_mask(self, film: Labelled) -> bool:
        return _mask_name(film) in self._files

    def mask(self, film: Labelled) -> Pixels:
        return self._files.read(_mask_name(film))


def by_patient(films: Iterable[Labelled]) -> list[list[Labelled]]:
    """Each patient's films, in order."""
    found: dict[str, list[Labelled]] = {}
    for film in films:
        found.setdefault(film.owner, []).append(film)
    return [sorted(history, key=lambda film: film.order) for history in found.values()]


def reading_threads(processes: int = 1) -> int:
    return min(max((os.cpu_count() or 1) // processes, 1), MOST_THREADS)


def _mask_name(film: Labelled) -> str:
    path = Path(film.film)
    return f"{path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name}_mask.png"
