"""The boxes as a greyscale presentation state, which a viewer draws on the film itself."""

from pydicom import Dataset
from pydicom.uid import GrayscaleSoftcopyPresentationStateStorage

from node.dicom.files.values import dataset_of
from node.domain.result import CheckedFilm, Finding
from node.results import wording
from node.results.series import beside, pointer_to

SERIES_OFFSET = 200
LAYER = "FINDINGS"
AMBER_IN_LAB = [54_100, 34_900, 54_700]


def build_presentation(report: Dataset, number: int, film: CheckedFilm) -> Dataset:
    header = film.header
    state = beside(report, header, GrayscaleSoftcopyPresentationStateStorage, "PR", SERIES_OFFSET, number)
    # A viewer takes window and polarity from the state alone, so it repeats the film's own.
    state.update(Dataset.from_json(header.display))
    (area,) = state.DisplayedAreaSelectionSequence
    area.DisplayedAreaTopLeftHandCorner = [1, 1]
    area.DisplayedAreaBottomRightHandCorner = [header.columns, header.rows]
    area.PresentationSizeMode = "SCALE TO FIT"
    marks = dataset_of(
        ReferencedImageSequence=[pointer_to(header)],
        GraphicLayer=LAYER,
        GraphicObjectSequence=[_outline(finding) for finding in film.result.findings],
        TextObjectSequence=[_label(finding) for finding in film.result.findings],
    )
    state.update(
        dataset_of(
            ContentLabel="AUTOMATED_QA",
            ContentDescription=report.SeriesDescription,
            ContentCreatorName=None,
            PresentationCreationDate=state.InstanceCreationDate,
            PresentationCreationTime=state.InstanceCreationTime,
            ReferencedSeriesSequence=[
                dataset_of(SeriesInstanceUID=header.series_instance_uid, ReferencedImageSequence=[pointer_to(header)])
            ],
            GraphicLayerSequence=[
                dataset_of(
                    GraphicLayer=LAYER, GraphicLayerOrder=1, GraphicLayerRecommendedDisplayCIELabValue=AMBER_IN_LAB
                )
            ],
            GraphicAnnotationSequence=[marks],
        )
    )
    return state


def _outline(finding: Finding) -> Dataset:
    left, top, right, bottom = map(float, finding.box)
    return dataset_of(
        GraphicAnnotationUnits="PIXEL",
        GraphicDimensions=2,
        NumberOfGraphicPoints=5,
        GraphicData=[left, top, right, top, right, bottom, left, bottom, left, top],
        GraphicType="POLYLINE",
        GraphicFilled="N",
        TrackingID=finding.label,
        TrackingUID=finding.tracking_uid,
    )


def _label(finding: Finding) -> Dataset:
    return dataset_of(
        AnchorPointAnnotationUnits="PIXEL",
        UnformattedTextValue=f"{wording.finding_line(finding)} ({finding.probability:.0%})",
        AnchorPoint=[float(finding.box[0]), float(finding.box[1])],
        AnchorPointVisibility="N",
    )
