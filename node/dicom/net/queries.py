"""Finding films in a PACS, a level at a time as the standard asks, so that nothing else is pulled."""

import re
from dataclasses import dataclass
from datetime import date

from pydicom import Dataset

from node.dicom.files.header import read_header
from node.dicom.files.selection import FILM_CLASSES, RADIOGRAPHY, SERIES_PREFIX, SPECIAL_PROCESSING, UNSPECIFIC
from node.dicom.files.values import text, whole
from node.dicom.net.archive import Archive, Instance
from node.domain.film import Header

PATIENT_KEYS = "PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"
STUDY_KEYS = "StudyInstanceUID", "StudyDate", "StudyTime", "AccessionNumber", "StudyDescription", "ModalitiesInStudy"
CHEST = re.compile(r"CHEST|THORA|T[OÓ]RA[XC]|\bCXR\b|LUNG|PULMO|POUMON", re.IGNORECASE)
ELSEWHERE = re.compile(
    r"\b(HAND|FINGER|THUMB|WRIST|ELBOW|FOREARM|HUMERUS|SHOULDER|FOOT|FEET|TOE|ANKLE|KNEE|TIBIA|FEMUR|HIP|PELVIS|SPINE"
    r"|LUMBAR|CERVICAL|SKULL|DENTAL|ABDOMEN|KUB)S?\b",
    re.IGNORECASE,
)
LATERAL = re.compile(r"\b(LAT(ERAL)?|LL|RL|SEITL\w*|PROFIL)\b", re.IGNORECASE)
SCANS = {"CT", "MR", "US", "PT", "NM", "MG", "XA", "RF"}
# A longer series is a scan or a cine run, whatever it is called.
LONGEST_SERIES = 12


@dataclass(frozen=True)
class Listed:
    """A study as the PACS lists it."""

    header: Header
    modalities: frozenset[str]
    elsewhere: bool
    """Whether its description names another part of the body. It only decides what is tried first."""

    @property
    def may_hold_films(self) -> bool:
        digitised = self.modalities & {*UNSPECIFIC} and not self.modalities & SCANS
        return bool(not self.modalities or self.modalities & {*RADIOGRAPHY} or digitised)


def studies_of_patient(archive: Archive, patient_id: str) -> list[Listed]:
    # A PACS takes * ? and \ as a pattern and may ignore case, so its answers are compared again, exactly.
    found = _studies(archive, PatientID=re.sub(r"[*\\]", "?", patient_id))
    return [study for study in found if study.header.patient_id == patient_id]


def studies_of_day(archive: Archive, day: date) -> list[Listed]:
    return _studies(archive, StudyDate=f"{day:%Y%m%d}")


def owners_of(archive: Archive, study: str) -> list[Header]:
    """The patients under whom the study's images are filed now; our own results may linger under another."""
    found = _studies(archive, StudyInstanceUID=study)
    return [each.header for each in found if each.header.study_instance_uid == study and each.modalities != {"SR"}]


def holds(archive: Archive, film: Header) -> bool:
    keys = {"StudyInstanceUID": film.study_instance_uid, "SeriesInstanceUID": film.series_instance_uid}
    found = archive.find("IMAGE", **keys, SOPInstanceUID=film.sop_instance_uid)
    return any(text(answer, "SOPInstanceUID") == film.sop_instance_uid for answer in found)


def radiographs(archive: Archive, study: Listed) -> list[Instance]:
    """The study's instances that may be films, the likeliest first."""
    uid, ranked = study.header.study_instance_uid, []
    keys = dict.fromkeys(("SeriesInstanceUID", "Modality", "SeriesDescription"), "")
    listed = archive.find("SERIES", StudyInstanceUID=uid, **keys)
    scanned = any(text(series, "Modality").upper() in SCANS for series in listed)
    for series in listed:
        series_uid, words = text(series, "SeriesInstanceUID"), text(series, "SeriesDescription")
        if not series_uid or text(series, "Modality").upper() not in RADIOGRAPHY + (() if scanned else UNSPECIFIC):
            continue
        if words.startswith(SERIES_PREFIX):
            continue  # one of our own pictures
        unlikely = bool(LATERAL.search(words) or SPECIAL_PROCESSING.search(words.upper()))
        wanted = dict.fromkeys(("SOPInstanceUID", "SOPClassUID", "InstanceNumber"), "")
        images = archive.find("IMAGE", StudyInstanceUID=uid, SeriesInstanceUID=series_uid, **wanted)
        ranked += [
            ((unlikely, whole(image, "InstanceNumber") or 0), Instance(uid, series_uid, text(image, "SOPInstanceUID")))
            for image in (images if len(images) <= LONGEST_SERIES else ())
            if text(image, "SOPInstanceUID") and text(image, "SOPClassUID") in ("", *FILM_CLASSES)
        ]
    return [instance for _, instance in sorted(ranked, key=lambda pair: pair[0])]


def _studies(archive: Archive, **wanted: str) -> list[Listed]:
    found = archive.find("STUDY", **dict.fromkeys(PATIENT_KEYS + STUDY_KEYS, "") | wanted)
    return [_listed(answer) for answer in found if text(answer, "StudyInstanceUID")]


def _listed(answer: Dataset) -> Listed:
    modalities = frozenset(filter(None, text(answer, "ModalitiesInStudy").upper().split("\\")))
    words = text(answer, "StudyDescription")
    return Listed(read_header(answer), modalities, bool(ELSEWHERE.search(words) and not CHEST.search(words)))
