"""The picture as a secondary capture, which every viewer shows."""

import numpy as np
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from node.dicom.files.values import dataset_of
from node.domain.film import Film
from node.domain.result import Result
from node.results.picture import draw
from node.results.series import beside, pointer_to

SERIES_OFFSET = 100


def build_capture(report: Dataset, number: int, film: Film, result: Result, prior: Film | None) -> Dataset:
    capture = beside(report, film.header, SecondaryCaptureImageStorage, "OT", SERIES_OFFSET, number)
    capture.set_pixel_data(np.asarray(draw(film, result, prior)), "RGB", 8, generate_instance_uid=False)
    capture.update(
        dataset_of(
            ImageType=["DERIVED", "SECONDARY"],
            ConversionType="WSD",
            PatientOrientation=None,
            ContentDate=capture.InstanceCreationDate,
            ContentTime=capture.InstanceCreationTime,
            # It shows dates, and whatever was burnt into the films.
            BurnedInAnnotation="YES",
            DerivationDescription="Reduced copies with automated marks. Not for diagnosis.",
            SourceImageSequence=[pointer_to(each.header) for each in (film, prior) if each],
        )
    )
    return capture
