"""Real films as DICOM. Only `chest` and `retaken` work without the test data."""

import itertools
from datetime import date, timedelta
from functools import cache
from importlib.resources import files

import numpy as np
from pydicom import dcmread

from models.datasets.labelled import LabelledSet
from models.inference.picture import Picture
from node.demo.scenes import breathed
from node.dicom.files.reader import read_contents
from node.dicom.files.synthetic import radiograph
from node.dicom.files.values import encode
from node.domain.film import Film
from node.records.analysing import analyse
from tests.support import needs

# NIH patients from the dev split: two women who would pass for one on paper, and a man.
ANN = [f"00000054_00{number}" for number in (1, 2, 3, 4, 5, 7, 8, 9)]
BETH = [f"00000447_00{number}" for number in range(5)]
CARL = [f"00000109_00{number}" for number in (2, 4, 5, 6)]
ONE_BOX, TWO_BOXES, LATERAL = "00007908_000", "00004832_004", "00007523_000"
_ids = itertools.count(1)


@cache
def labelled():
    return LabelledSet(needs.data("films"))


def pixels(name):
    return labelled().pixels(next(row for row in labelled().films if row.film == name))


@cache
def chest():
    """pydicom-data's RG1, at 512 px."""
    stored = dcmread(str(files("data_store") / "data" / "RG1_UNCR.dcm")).pixel_array
    return Picture.of(stored.max() - stored).pixels


def retaken(seed):
    return breathed(chest(), seed)


def day(number):
    return date(2024, 1, 1) + timedelta(days=number)


def film(image, patient="P1", on=0, **attributes):
    """A woman's PA film, from pixels or from a name in the labelled set, `on` a day of 2024."""
    content = pixels(image) if isinstance(image, str) else np.ascontiguousarray(image)
    defaults = {"PatientSex": "F", "PatientAge": "064Y", "ViewPosition": "PA"}
    return radiograph(content, patient, None if on is None else day(on), **defaults | attributes)


def as_film(analyser, dataset):
    """A Film, or the Refusal."""
    contents = read_contents(encode(dataset))
    (outcome,) = analyse(analyser, [contents])
    return outcome if hasattr(outcome, "reason") else Film(next(_ids), contents.header, outcome)


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(dataset))
    return path


# One woman's PA films, without and with an opacity; and another's, with effusions on both sides.
CLEAR, THEN_OPACITY = "00010924_000", "00010924_003"
EFFUSIONS = [f"00000231_{number:03}" for number in (5, 7, 8)]
