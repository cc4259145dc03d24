"""How a film asks to be shown, in the terms of a presentation state (PS3.3 A.33.1)."""

import contextlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.valuerep import DSfloat

from node.dicom.files.values import dataset_of, items, text


def is_inverted(dataset: Dataset) -> bool:
    """MONOCHROME1 and INVERSE say the same thing, so together they invert once."""
    photometric = text(dataset, "PhotometricInterpretation")
    return photometric == "MONOCHROME1" or text(dataset, "PresentationLUTShape") == "INVERSE"


def read_display(dataset: Dataset) -> dict[str, Any]:
    """In DICOM's JSON model. What is malformed is left out."""
    display = dataset_of(
        PresentationLUTShape="INVERSE" if is_inverted(dataset) else "IDENTITY",
        DisplayedAreaSelectionSequence=[dataset_of(PresentationPixelAspectRatio=_aspect(dataset))],
    )
    keywords = "RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth"
    slope, intercept, centre, width = (_numbers(dataset, keyword)[:1] for keyword in keywords)
    if table := _table(dataset, "ModalityLUTSequence"):
        table.ModalityLUTType = "US"
        display.ModalityLUTSequence = [table]
    elif any(slope) and intercept:
        display.update(dataset_of(RescaleSlope=slope, RescaleIntercept=intercept, RescaleType="US"))
    if table := _table(dataset, "VOILUTSequence"):
        display.SoftcopyVOILUTSequence = [dataset_of(VOILUTSequence=[table])]
    elif centre and width and width[0] >= 1:
        shape = function if (function := text(dataset, "VOILUTFunction")) in ("SIGMOID", "LINEAR_EXACT") else "LINEAR"
        display.SoftcopyVOILUTSequence = [dataset_of(WindowCenter=centre, WindowWidth=width, VOILUTFunction=shape)]
    return display.to_json_dict()


def _numbers(dataset: Dataset, keyword: str) -> list[float]:
    with contextlib.suppress(ValueError):
        found = [float(each) for each in text(dataset, keyword).split("\\")]
        if all(math.isfinite(each) and abs(each) < 1e9 for each in found):
            return [DSfloat(each, auto_format=True) for each in found]
    return []


def _aspect(dataset: Dataset) -> list[int]:
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "PixelAspectRatio"):
        if len(pair := _numbers(dataset, keyword)) == 2 and min(pair) > 0 and 0.1 < pair[0] / pair[1] < 10:
            return [1, 1] if pair[0] == pair[1] else [round(1000 * pair[0] / pair[1]), 1000]
    return [1, 1]


def lut_entries(dataset: Dataset, lut: Dataset) -> NDArray[Any]:
    if not isinstance(table := lut.LUTData, bytes):
        return np.atleast_1d(table)
    order = "<" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">"
    return np.frombuffer(table, f"{order}u2" if len(table) >= 2 * (lut.LUTDescriptor[0] or 65536) else "u1")


def _table(dataset: Dataset, keyword: str) -> Dataset | None:
    with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
        lut, table = items(dataset, keyword)[0], Dataset()
        (_, first, bits), entries = lut.LUTDescriptor, lut_entries(dataset, lut).astype("<u2")
        table.add_new("LUTDescriptor", "US" if first >= 0 else "SS", [len(entries) % 65536, first, bits])
        table.add_new("LUTData", "OW", entries.tobytes())
        return table if 0 < len(entries) <= 65536 else None
    return None
