"""The RSNA Pneumonia Detection Challenge, as its download is laid out, with RSNA's mapping to NIH's patients."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from models.datasets.labelled import OPACITY, Drawn, FilmSet, Labelled, RsnaClass, UnreadableFilm
from models.datasets.nih import drawn_in_pixels, patient_of
from models.datasets.tables import read_rows
from models.errors import ModelError
from models.imaging.pixels import Pixels
from node.dicom.files.reader import read_dataset

BOXES, CLASSES, IMAGES = "stage_2_train_labels.csv", "stage_2_detailed_class_info.csv", "stage_2_train_images"
MAPPING = "pneumonia-challenge-dataset-mappings_2018.json"


class _Class(BaseModel):
    """`patientId` is new for each image."""

    image: str = Field(alias="patientid")
    judged: RsnaClass = Field(alias="class")


class _Box(BaseModel):
    image: str = Field(alias="patientid")
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0


class _Origin(BaseModel):
    subset_img_id: str
    img_id: str


class RsnaSet(FilmSet):
    kind = "the RSNA Pneumonia Detection Challenge"

    def __init__(self, folder: Path) -> None:
        self._images = folder / IMAGES
        if missing := [name for name in (CLASSES, IMAGES, MAPPING) if not (folder / name).exists()]:
            why = "; without it, one patient's films would be both learned from and judged" * (missing[0] == MAPPING)
            raise ModelError(f"{folder} lacks {missing[0]}{why}.\nDownload it from the challenge's page at rsna.org.")
        super().__init__(self._rows(folder), _boxes(folder))

    def pixels(self, film: Labelled) -> Pixels:
        path = self._images / f"{film.film}.dcm"
        try:
            return np.asarray(read_dataset(path).pixel_array, np.uint8)
        except Exception as error:  # the decoders share no narrower base
            raise UnreadableFilm(f"{path} is damaged. Download it again.") from error

    def _rows(self, folder: Path) -> Iterator[Labelled]:
        try:
            mapping = TypeAdapter(list[_Origin]).validate_json((folder / MAPPING).read_bytes())
        except ValidationError:
            raise ModelError(f"{folder / MAPPING} is damaged.\nDownload it again.") from None
        origins = {row.subset_img_id: row.img_id for row in mapping}
        for image, judged in {row.image: row.judged for row in read_rows(folder / CLASSES, _Class)}.items():
            if image in origins and (self._images / f"{image}.dcm").exists():
                order = int(Path(origins[image]).stem.partition("_")[2])
                yield Labelled(film=image, patient=patient_of(origins[image]), order=order, rsna_class=judged)


def _boxes(folder: Path) -> Iterator[Drawn]:
    for row in read_rows(folder / BOXES, _Box):
        if row.width:
            yield drawn_in_pixels(row.image, OPACITY, row.x, row.y, row.width, row.height, "rsna")
