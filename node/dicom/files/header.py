"""A DICOM data set into a Header."""

import re
from datetime import date, datetime, time
from typing import Any

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid
from pydicom.valuerep import validate_value

from node.dicom.files.display import read_display
from node.dicom.files.values import items, parse_time, text, whole
from node.domain.film import Header, View
from node.domain.patient import PLACEHOLDER_BIRTH_DATES, SEXES, parse_date

# An unidentified patient's birth date and age are made up at registration.
PLACEHOLDER_NAME = re.compile(r"\b(UNKNOWN|UNIDENTIFIED|TRAUMA|UNBEKANNT|INCONNUE?|DESCONOCID[OA])\b", re.IGNORECASE)
OLDEST = 115
VIEWS: dict[str, View] = {"AP": "AP", "PA": "PA"}
YEARS_IN = {"Y": 1.0, "": 1.0, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}


def read_header(dataset: Dataset) -> Header:
    """Never raises: equipment leaves any attribute empty or malformed."""
    instance = text(dataset, "SOPInstanceUID")
    day, clock = _acquired(dataset)
    birth_date, age = _birth_and_age(dataset, day)
    return Header(
        sop_instance_uid=instance,
        sop_class_uid=text(dataset, "SOPClassUID") or SecondaryCaptureImageStorage,
        series_instance_uid=text(dataset, "SeriesInstanceUID") or generate_uid(entropy_srcs=[instance, "series"]),
        study_instance_uid=text(dataset, "StudyInstanceUID") or generate_uid(entropy_srcs=[instance, "study"]),
        accession_number=text(dataset, "AccessionNumber"),
        patient_id=text(dataset, "PatientID"),
        issuer=read_issuer(dataset),
        birth_date=birth_date,
        sex=SEXES.get(text(dataset, "PatientSex").upper()),
        age=age,
        view=VIEWS.get(text(dataset, "ViewPosition").upper()),
        station=text(dataset, "StationName"),
        acquired=datetime.combine(day, clock or time()) if day else None,
        timed=bool(day and clock),
        rows=whole(dataset, "Rows") or 0,
        columns=whole(dataset, "Columns") or 0,
        filing=read_filing(dataset),
        display=read_display(dataset),
    )


def can_be_referred_to(header: Header) -> bool:
    """Many UIDs break the standard's rules and work all the same. These are the ones that cannot be written."""
    uids = header.sop_class_uid, header.sop_instance_uid, header.series_instance_uid, header.study_instance_uid
    return all(re.fullmatch(r"[!-\[\]-~]+", each) for each in uids)


def read_issuer(dataset: Dataset) -> str:
    qualifiers = items(dataset, "IssuerOfPatientIDQualifiersSequence")
    return text(dataset, "IssuerOfPatientID") or (text(qualifiers[0], "UniversalEntityID") if qualifiers else "")


def read_filing(dataset: Dataset) -> dict[str, Any]:
    """What files a result beside its image. Invalid values are left out, since they would make the result invalid."""
    filing = _valid(
        dataset, "PatientName", "AccessionNumber", "StudyID", "StudyTime", "StudyDescription", "ReferringPhysicianName"
    )
    # These decide whose record a result lands in, so they are copied even if they break a rule.
    for keyword in ("PatientID", "IssuerOfPatientID"):
        if written := text(dataset, keyword):
            setattr(filing, keyword, written)
    for keyword in ("PatientBirthDate", "StudyDate"):
        if (day := parse_date(text(dataset, keyword))) and 1000 <= day.year < 3000:
            setattr(filing, keyword, f"{day:%Y%m%d}")
    if (sex := text(dataset, "PatientSex")) in ("M", "F", "O"):
        filing.PatientSex = sex
    universal = "UniversalEntityID", "UniversalEntityIDType"
    for keyword, parts in (
        ("IssuerOfPatientIDQualifiersSequence", (*universal, "IdentifierTypeCode")),
        ("IssuerOfAccessionNumberSequence", (*universal, "LocalNamespaceEntityID")),
    ):
        if kept := [valid for item in items(dataset, keyword)[:1] if (valid := _valid(item, *parts))]:
            setattr(filing, keyword, kept)
    return filing.to_json_dict()


def _valid(dataset: Dataset, *keywords: str) -> Dataset:
    kept = Dataset()
    for keyword in keywords:
        written, vr = text(dataset, keyword), dictionary_VR(keyword)
        if vr == "TM":
            written = written.replace(":", "") if re.fullmatch(r"[0-9:.]+", written) else ""
        if not written or re.search(r"[\\\x00-\x1f\x7f]", written):
            continue
        if vr == "PN" and any(group.count("^") > 4 for group in written.split("=")):
            continue
        try:
            validate_value(vr, written, config.RAISE)
        except ValueError:
            continue
        setattr(kept, keyword, written)
    return kept


def _acquired(dataset: Dataset) -> tuple[date | None, time | None]:
    stamp = text(dataset, "AcquisitionDateTime")
    levels = "Acquisition", "Study", "Series", "Content"
    written = [(stamp[:8], stamp[8:]), *((text(dataset, f"{at}Date"), text(dataset, f"{at}Time")) for at in levels)]
    moments = [(day, parse_time(clock)) for raw, clock in written if (day := parse_date(raw)) and day.year > 1901]
    # Film scanners and anonymisers leave other dates far from the study's, which is the one that the PACS goes by.
    if study := parse_date(text(dataset, "StudyDate")):
        moments = [moment for moment in moments if abs((moment[0] - study).days) <= 31]
    if not moments:
        return None, None
    day = moments[0][0]
    return day, next((clock for other, clock in moments if other == day and clock), None)


def _birth_and_age(dataset: Dataset, day: date | None) -> tuple[date | None, float | None]:
    if PLACEHOLDER_NAME.search(text(dataset, "PatientName")):
        return None, None
    found = re.fullmatch(r"([0-9]{1,3}) ?([YMWD]?)", text(dataset, "PatientAge").upper())
    stated = int(found[1]) * YEARS_IN[found[2]] if found else 0
    birth = parse_date(text(dataset, "PatientBirthDate"))
    counted = (day - birth).days / 365.25 if birth and day else None
    if birth and (birth in PLACEHOLDER_BIRTH_DATES or not 1880 < birth.year < 2200):
        # Equipment works the age out from the birth date, placeholder or not.
        birth, counted, stated = None, None, 0 if counted and abs(counted - stated) < 1.5 else stated
    if counted is not None and not 0 < counted <= OLDEST:
        birth = counted = None
    age = stated if 0 < stated <= OLDEST else counted
    return birth, age
