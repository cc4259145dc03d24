"""A picture as a DICOM radiograph, for the demo and for labelled sets that come as PNG files."""

from datetime import date
from typing import Any

from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ComputedRadiographyImageStorage, ExplicitVRLittleEndian, generate_uid

from node.dicom.files.values import dataset_of


def radiograph(pixels: NDArray[Any], patient_id: str, day: date | None, **attributes: Any) -> Dataset:
    """A CR image in a study of its own, from 8- or 16-bit pixels with bone bright. None leaves an attribute empty."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    defaults = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": ComputedRadiographyImageStorage,
        "StudyInstanceUID": generate_uid(None),
        "SeriesInstanceUID": generate_uid(None),
        "Modality": "CR",
        "BodyPartExamined": "CHEST",
        "StudyDescription": "Chest",
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "PatientID": patient_id,
        "PatientName": f"{patient_id}^",
        "StudyDate": f"{day:%Y%m%d}" if day else None,
        "StudyTime": "090000",
        "StudyID": "1",
        "AccessionNumber": None,
        "PatientBirthDate": None,
        "PatientSex": None,
    }
    dataset.update(dataset_of(**defaults | attributes))
    return dataset
