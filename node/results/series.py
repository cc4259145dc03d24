"""What the objects of a result share: where they are filed, and who made them."""

from datetime import datetime

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from node.dicom.files.values import dataset_of
from node.domain.film import Header

TYPE_2 = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
SHARED = (
    *("SpecificCharacterSet", "SeriesDate", "SeriesTime", "StudyInstanceUID"),
    *("Manufacturer", "ManufacturerModelName", "SoftwareVersions", "ContributingEquipmentSequence"),
)


def filing(header: Header) -> Dataset:
    """The patient and study of a film."""
    dataset = dataset_of(**dict.fromkeys(TYPE_2))
    dataset.update(Dataset.from_json(header.filing))
    return dataset


def beside(report: Dataset, header: Header, sop_class: str, modality: str, offset: int, number: int) -> Dataset:
    """The start of instance `number` in a series that goes with `report`, from whose UID its own follow."""
    dataset, now = filing(header), datetime.now()
    dataset.update(
        dataset_of(
            **{keyword: report[keyword].value for keyword in SHARED},
            SOPClassUID=sop_class,
            SOPInstanceUID=generate_uid(entropy_srcs=[report.SOPInstanceUID, modality, str(number)]),
            SeriesInstanceUID=generate_uid(entropy_srcs=[report.SOPInstanceUID, modality]),
            Modality=modality,
            SeriesNumber=report.SeriesNumber + offset,
            SeriesDescription=report.SeriesDescription,
            BodyPartExamined="CHEST",
            InstanceNumber=number,
            InstanceCreationDate=f"{now:%Y%m%d}",
            InstanceCreationTime=f"{now:%H%M%S}",
        )
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return dataset


def pointer_to(header: Header) -> Dataset:
    return dataset_of(ReferencedSOPClassUID=header.sop_class_uid, ReferencedSOPInstanceUID=header.sop_instance_uid)
