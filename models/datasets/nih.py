"""NIH ChestX-ray14, as the NIH Clinical Center lays it out, with the image archives unpacked."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from models.datasets.labelled import DEV, TEST, TRAIN, Drawn, FilmSet, ImageFiles, Labelled
from models.datasets.splits import split_of
from models.datasets.tables import read_rows
from models.errors import ModelError
from models.imaging.pixels import Pixels

ENTRIES = "Data_Entry_2017*.csv"
SIDE = 1024
OLDEST = 110
"""The first release gives a few ages of up to 414."""


class _Entry(BaseModel):
    image: str = Field(alias="image index")
    labels: str = Field(alias="finding labels")
    order: int = Field(alias="follow-up #")
    age: Annotated[float, BeforeValidator(lambda age: age.removesuffix("Y"))] = Field(alias="patient age")
    sex: Literal["M", "F"] | None = Field(None, validation_alias=AliasChoices("patient gender", "patient sex"))
    view: Literal["AP", "PA"] = Field(alias="view position")


class _Box(BaseModel):
    """The heading is `Bbox [x,y,w,h]`, unquoted."""

    image: str = Field(alias="image index")
    label: str = Field(alias="finding label")
    x: float = Field(alias="bbox [x")
    y: float
    w: float
    h: float = Field(alias="h]")


class NihSet(FilmSet):
    """The films whose images are there, so that a part of the download will do. The publisher's test list holds."""

    kind = "NIH ChestX-ray14"

    def __init__(self, folder: Path) -> None:
        self._files = ImageFiles(folder)
        super().__init__(self._rows(folder), _boxes(folder))
        if not self.films:
            raise ModelError(f"{folder} has NIH's table but none of its images.\nUnpack images_*.tar.gz there.")

    def pixels(self, film: Labelled) -> Pixels:
        return self._files.read(film.film)

    def _rows(self, folder: Path) -> Iterator[Labelled]:
        listed = folder / "test_list.txt"
        tested = {patient_of(name) for name in listed.read_text("utf-8-sig").split()} if listed.exists() else set()
        for entry in read_rows(max(folder.glob(ENTRIES)), _Entry):
            if entry.image in self._files:
                patient = patient_of(entry.image)
                split = split_of(patient)
                if tested:
                    split = TEST if patient in tested else DEV if split == DEV else TRAIN
                known = entry.model_dump(include={"order", "sex", "view", "labels"})
                age = entry.age if entry.age <= OLDEST else None
                yield Labelled(film=entry.image, patient=patient, split=split, age=age, **known)


def patient_of(image: str) -> str:
    """From a name such as 00000013_005.png."""
    return f"nih{image.partition('_')[0]}"


def drawn_in_pixels(film: str, label: str, x: float, y: float, width: float, height: float, by: str) -> Drawn:
    x0, y0, x1, y1 = (min(max(edge / SIDE, 0), 1) for edge in (x, y, x + width, y + height))
    return Drawn(film=film, label=label, x0=x0, y0=y0, x1=x1, y1=y1, set=by)


def _boxes(folder: Path) -> Iterator[Drawn]:
    for row in read_rows(folder / "BBox_List_2017.csv", _Box):
        yield drawn_in_pixels(row.image, row.label, row.x, row.y, row.w, row.h, "nih")
