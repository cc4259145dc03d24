"""A data set as the bytes of a DICOM file."""

from io import BytesIO

from pydicom import Dataset, dcmwrite


def encode(dataset: Dataset) -> bytes:
    dcmwrite(out := BytesIO(), dataset, enforce_file_format=True)
    return out.getvalue()
