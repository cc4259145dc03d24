"""The Structured Report: TID 1500, shaped so that validators pass it and OHIF draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import DataElement, Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from models.manifest import Manifest, Network
from node import __version__
from node.checks.values import Finding, Identity, Result, Verdict
from node.dicom.selection import FILM_CLASSES, MAKER
from node.dicom.values import dataset_of
from node.film import Header
from node.results import wording
from node.results.checked import Checked

SCHEME = "99PRIORCHECK"
FIRST_SERIES_NUMBER = 9000
PERCENT, COUNT = Code("%", "UCUM", "%"), Code("1", "UCUM", "no units")
IMAGING_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
COMMENT, DEVICE = Code("121106", "DCM", "Comment"), hd.sr.CodedConcept("121007", "DCM", "Device")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")
FINDING_TYPES = {
    "opacity": Code("112001", "DCM", "Opacity"),
    "effusion": Code("60046008", "SCT", "Pleural effusion"),
    "mass": Code("4147007", "SCT", "Mass"),
}
ZONES = {
    "upper": Code("281392002", "SCT", "Upper zone of lung"),
    "middle": Code("281393007", "SCT", "Middle zone of lung"),
    "lower": Code("281394001", "SCT", "Lower zone of lung"),
}
SIDES = {"right": Code("24028007", "SCT", "Right"), "left": Code("7771000", "SCT", "Left")}
# highdicom looks each image's class up in the standard, where a maker's private one is not to be found.
STAND_IN_CLASS = FILM_CLASSES[0]
TYPE_2 = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
)


@dataclass(frozen=True)
class Predecessor:
    uid: str
    series: str
    version: int


def build_report(
    films: Sequence[Checked],
    manifest: Manifest,
    predecessor: Predecessor | None = None,
    three_d: bool = True,
    seed: str | None = None,
) -> Dataset:
    """One report, in a series of its own, for films of one patient and study. The same `seed` gives the same UIDs."""
    series, instance = (generate_uid(entropy_srcs=[seed, level]) if seed else generate_uid(None) for level in "SI")
    version, now = predecessor.version + 1 if predecessor else 1, datetime.now()
    groups = [group for film in films for group in _groups(film, manifest)]
    observer = hd.sr.DeviceObserverIdentifyingAttributes(uid=_device_uid(manifest.version), name=MAKER)
    context = hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(DEVICE, observer))
    evidence = [_reference(header) for film in films for header in (film.header, *film.named_priors)]
    evidence[0].update(dataset_of(**dict.fromkeys(TYPE_2)))
    evidence[0].update(Dataset.from_json(films[0].header.filing))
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
    report.update(
        dataset_of(ContributingEquipmentSequence=[_equipment(network) for network in manifest.networks.values()])
    )
    _restore_classes(report, [header for film in films for header in (film.header, *film.named_priors)])
    if predecessor:
        report.PredecessorDocumentsSequence = [_predecessor(report, predecessor)]
    return report


def warm_up(manifest: Manifest) -> None:
    """highdicom loads the standard's tables for its first report, which would cost the first study a second."""
    header = Header(
        sop_instance_uid="1", sop_class_uid=FILM_CLASSES[0], series_instance_uid="1", study_instance_uid="1"
    )
    build_report([Checked(header, Result(identity=Identity(verdict=Verdict.NO_PRIOR)), [])], manifest)


def _groups(film: Checked, manifest: Manifest) -> list[Any]:
    identity, findings = (
        hd.sr.AlgorithmIdentification(network.title, network.version)
        for network in (manifest.networks["identity"], manifest.networks["findings"])
    )
    result = film.result
    requests = [wording.REQUESTS[alert.kind].capitalize() for alert in result.alerts]
    measured = (
        (_code("similarity", "Similarity to priors"), round(100 * result.identity.similarity, 1), PERCENT)
        if result.identity.similarity is not None
        else (_code("priors", "Priors compared"), 0, COUNT)
    )
    verdict = _label(
        film,
        "Identity check",
        ". ".join([wording.identity_line(result.identity), *requests]),
        measured,
        height=0,
        algorithm=identity,
        codes=[
            (
                _code("identity", "Identity check"),
                _code(result.identity.verdict, wording.VERDICTS[result.identity.verdict]),
            ),
            *(
                (_code("alert", "Alert"), _code(alert.kind, request))
                for alert, request in zip(result.alerts, requests, strict=True)
            ),
        ],
        remarks=[
            *filter(None, [result.identity.reason]),
            *(alert.reason for alert in result.alerts),
            *(_prior_line(prior, result) for prior in film.named_priors),
        ],
        priors=film.named_priors,
    )
    scope = _label(
        film,
        "Scope",
        wording.NOT_ASSESSED,
        (_code("regions", "Regions marked"), len(result.findings), COUNT),
        height=0.82,
        algorithm=findings,
        remarks=[*result.notes, wording.INTENDED_USE],
    )
    return [verdict, *(_region(finding, film.header, findings) for finding in result.findings), scope]


def _label(
    film: Checked,
    name: str,
    comment: str,
    measured: tuple[Code, float, Code],
    height: float,
    algorithm: hd.sr.AlgorithmIdentification,
    remarks: Sequence[str],
    codes: Sequence[tuple[Code, Code]] = (),
    priors: Sequence[Header] = (),
) -> Any:
    """Words at the film's edge. OHIF shows nothing at all if one group lacks a number tied to a place."""
    point = np.array([[0, height * film.header.rows]]).round() + 1
    anchor = hd.sr.CoordinatesForMeasurement("POINT", point, _source(film.header))
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(generate_uid(None), name),
        algorithm_id=algorithm,
        measurements=[hd.sr.Measurement(*measured, referenced_coordinates=[anchor])],
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(*pair) for pair in codes],
        source_images=[
            hd.sr.SourceImageForMeasurementGroup(STAND_IN_CLASS, header.sop_instance_uid)
            for header in (film.header, *priors)
        ],
    )
    for concept, text in [(COMMENT, comment), *((_code("remark", "Remark"), remark) for remark in remarks)]:
        group[0].ContentSequence.append(hd.sr.TextContentItem(concept, text, relationship_type="CONTAINS"))
    return group


def _region(finding: Finding, header: Header, algorithm: hd.sr.AlgorithmIdentification) -> Any:
    left, top, right, bottom = finding.box
    # With the usual five points, OHIF covers the image with a prompt that does nothing.
    outline = [(left, top), ((left + right) // 2, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    # OHIF labels a region with its numbers and never with its type or side, so the number's name says them.
    words = wording.finding_line(finding)
    name = _code(f"p-{finding.label}-{(finding.side or 'x')[0]}{finding.zone[0]}", f"{words}, probability")
    return hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(generate_uid(None), words),
        referenced_region=hd.sr.ImageRegion("POLYLINE", np.array(outline, float), _source(header)),
        finding_type=FINDING_TYPES[finding.label],
        finding_sites=[hd.sr.FindingSite(ZONES[finding.zone], laterality=SIDES.get(finding.side or ""))],
        algorithm_id=algorithm,
        measurements=[hd.sr.Measurement(name, round(100 * finding.probability), PERCENT)],
    )


def _prior_line(prior: Header, result: Result) -> str:
    when = f"of {prior.acquired:%Y-%m-%d}" if prior.acquired else "without a date"
    return f"Similarity to the film {when}: {result.identity.priors[prior.sop_instance_uid]:.0%}."


def _code(value: str, meaning: str) -> Code:
    return Code(str(value), SCHEME, meaning)


def _device_uid(version: str) -> str:
    """Changes when the weights do, as IHE AI Results asks."""
    return generate_uid(entropy_srcs=[MAKER, version])


def _restore_classes(report: Dataset, headers: Sequence[Header]) -> None:
    classes = {header.sop_instance_uid: header.sop_class_uid for header in headers}

    def restore(item: Dataset, element: DataElement) -> None:
        if element.keyword == "ReferencedSOPClassUID":
            element.value = classes[item.ReferencedSOPInstanceUID]

    report.walk(restore)


def _source(header: Header) -> hd.sr.SourceImageForRegion:
    return hd.sr.SourceImageForRegion(STAND_IN_CLASS, header.sop_instance_uid)


def _reference(header: Header) -> Dataset:
    return dataset_of(
        SOPClassUID=STAND_IN_CLASS,
        SOPInstanceUID=header.sop_instance_uid,
        SeriesInstanceUID=header.series_instance_uid,
        StudyInstanceUID=header.study_instance_uid,
    )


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
