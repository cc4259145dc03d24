"""Reading a Structured Report as another program would, and making the objects that a PACS sends."""

import highdicom as hd
from pydicom import FileMetaDataset, uid

from node.dicom.files.values import dataset_of


def verdicts(report):
    found = hd.sr.utils.find_content_items(report, value_type="CODE", recursive=True)
    return [
        item.ConceptCodeSequence[0].CodeValue
        for item in found
        if item.ConceptNameCodeSequence[0].CodeValue == "identity"
    ]


def words(report):
    return " ".join(element.value for element in report.iterall() if element.keyword == "TextValue")


def referenced(report):
    return {element.value for element in report.iterall() if element.keyword == "ReferencedSOPInstanceUID"}


def other_object(kind, like, **attributes):
    """Something that is not a radiograph, in the study of `like`."""
    dataset = dataset_of(
        SOPClassUID=kind,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        **{keyword: like.get(keyword) for keyword in ("StudyInstanceUID", "PatientID", "StudyDate")} | attributes,
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def rejection_note(image):
    instance = dataset_of(ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID)
    series = dataset_of(SeriesInstanceUID=image.SeriesInstanceUID, ReferencedSOPSequence=[instance])
    return other_object(
        uid.KeyObjectSelectionDocumentStorage,
        image,
        Modality="KO",
        ConceptNameCodeSequence=[dataset_of(CodeValue="113038", CodingSchemeDesignator="DCM")],
        CurrentRequestedProcedureEvidenceSequence=[
            dataset_of(StudyInstanceUID=image.StudyInstanceUID, ReferencedSeriesSequence=[series])
        ],
    )


def current(reports):
    """Those that no other supersedes."""
    superseded = {
        each
        for report in reports
        for item in report.get("PredecessorDocumentsSequence", [])
        for each in referenced(item)
    }
    return [report for report in reports if report.SOPInstanceUID not in superseded]
