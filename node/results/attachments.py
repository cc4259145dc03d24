"""What goes with a report, for viewers that do not draw one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from node.dicom.files.values import dataset_of
from node.domain.film import Film
from node.domain.result import CheckedFilm, Result, Verdict
from node.results.picture import draw
from node.results.presentation import build_presentation
from node.results.series import beside, pointer_to

KINDS = {"SR": "report", "OT": "picture", "PR": "presentation"}
"""By modality."""


def attachments(
    report: Dataset,
    films: Sequence[CheckedFilm],
    load: Callable[[int], Film | None],
    picture: Literal["notable", "always", "never"] = "notable",
    presentation_state: bool = True,
) -> Iterator[Dataset]:
    """`load` gives a film by its ID, and None for one that has gone."""
    for number, checked in enumerate(films, 1):
        result = checked.result
        wanted = picture == "always" or (picture == "notable" and (result.alerts or result.findings))
        if wanted and (film := load(checked.id)):
            yield build_capture(report, number, film, result, prior_to_show(checked, load))
        if presentation_state and result.findings:
            yield build_presentation(report, number, checked)


def prior_to_show(checked: CheckedFilm, load: Callable[[int], Film | None]) -> Film | None:
    """Only on a match, and only one filed under the same patient: any other may be someone else's."""
    result = checked.result
    if result.baseline is None or result.identity.verdict != Verdict.MATCH:
        return None
    prior = load(result.baseline.film)
    return prior if prior and checked.header.same_patient(prior.header) else None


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
