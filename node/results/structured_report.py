"""The Structured Report: TID 1500, shaped so that validators pass it and OHIF draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import highdicom as hd
from pydicom import DataElement, Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from models.inference.manifest import Manifest, Network
from node import __version__
from node.dicom.files.selection import FILM_CLASSES, MAKER
from node.dicom.files.values import dataset_of
from node.domain.film import Header
from node.domain.result import CheckedFilm, Identity, Result, Verdict
from node.results import wording
from node.results.groups import SCHEME, STAND_IN_CLASS, groups_of
from node.results.series import filing

FIRST_SERIES_NUMBER = 9000
IMAGING_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
DEVICE = hd.sr.CodedConcept("121007", "DCM", "Device")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")


@dataclass(frozen=True)
class Predecessor:
    uid: str
    series: str
    version: int


def build_report(
    films: Sequence[CheckedFilm],
    manifest: Manifest,
    predecessor: Predecessor | None = None,
    three_d: bool = True,
    seed: str | None = None,
) -> Dataset:
    """One report, in a series of its own, for films of one patient and study. The same `seed` gives the same UIDs."""
    series, instance = (generate_uid(entropy_srcs=[seed, level]) if seed else generate_uid(None) for level in "SI")
    version, now = predecessor.version + 1 if predecessor else 1, datetime.now()
    groups = [group for film in films for group in groups_of(film, manifest)]
    observer = hd.sr.DeviceObserverIdentifyingAttributes(uid=_device_uid(manifest.version), name=MAKER)
    context = hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(DEVICE, observer))
    evidence = [_reference(header) for film in films for header in (film.header, *film.named_priors)]
    evidence[0].update(filing(films[0].header))
    report = (hd.sr.Comprehensive3DSR if three_d else hd.sr.ComprehensiveSR)(
        evidence=evidence,
        content=hd.sr.MeasurementReport(context, IMAGING_PROCEDURE, groups),
        series_instance_uid=series,
        series_number=FIRST_SERIES_NUMBER + version,
        series_description=wording.series_description([film.result for film in films], version),
        series_date=now.date(),
        series_time=now.time(),
        content_date=now.date(),
        content_time=now.time(),
        sop_instance_uid=instance,
        instance_number=1,
        manufacturer=MAKER,
        manufacturer_model_name=MAKER,
        software_versions=__version__,
        is_complete=True,
        specific_character_set="ISO_IR 192",
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(SCHEME, name="priorcheck's own codes")],
    )
    equipment = [_equipment(network) for network in manifest.networks.values()]
    report.update(dataset_of(ContributingEquipmentSequence=equipment))
    _restore_classes(report, [header for film in films for header in (film.header, *film.named_priors)])
    if predecessor:
        report.PredecessorDocumentsSequence = [_predecessor(report, predecessor)]
    return report


def warm_up(manifest: Manifest) -> None:
    """highdicom loads the standard's tables for its first report, which would cost the first study a second."""
    uids = dict.fromkeys(("sop_instance_uid", "series_instance_uid", "study_instance_uid"), "1")
    header = Header.model_validate(uids | {"sop_class_uid": FILM_CLASSES[0]})
    build_report([CheckedFilm(0, header, Result(identity=Identity(verdict=Verdict.NO_PRIOR)), [])], manifest)


def _device_uid(version: str) -> str:
    """Changes when the weights do, as IHE AI Results asks."""
    return generate_uid(entropy_srcs=[MAKER, version])


def _restore_classes(report: Dataset, headers: Sequence[Header]) -> None:
    classes = {header.sop_instance_uid: header.sop_class_uid for header in headers}

    def restore(item: Dataset, element: DataElement) -> None:
        if element.keyword == "ReferencedSOPClassUID":
            element.value = classes[item.ReferencedSOPInstanceUID]

    report.walk(restore)


def _reference(header: Header) -> Dataset:
    parents = {"SeriesInstanceUID": header.series_instance_uid, "StudyInstanceUID": header.study_instance_uid}
    return dataset_of(SOPClassUID=STAND_IN_CLASS, SOPInstanceUID=header.sop_instance_uid, **parents)


def _equipment(network: Network) -> Dataset:
    return dataset_of(
        Manufacturer=MAKER,
        ManufacturerModelName=network.title,
        SoftwareVersions=network.version,
        DeviceUID=_device_uid(network.version),
        PurposeOfReferenceCodeSequence=[hd.sr.CodedConcept.from_code(PROCESSING_EQUIPMENT)],
    )


def _predecessor(report: Dataset, predecessor: Predecessor) -> Dataset:
    instance = dataset_of(ReferencedSOPClassUID=report.SOPClassUID, ReferencedSOPInstanceUID=predecessor.uid)
    series = dataset_of(SeriesInstanceUID=predecessor.series, ReferencedSOPSequence=[instance])
    return dataset_of(StudyInstanceUID=report.StudyInstanceUID, ReferencedSeriesSequence=[series])
