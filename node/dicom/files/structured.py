"""A Structured Report into a radiologist's report, if it is one."""

from collections.abc import Iterator
from datetime import UTC, datetime, time

from pydicom import Dataset, uid

from node.dicom.files.header import read_header
from node.dicom.files.selection import is_ours, made_by_software
from node.dicom.files.values import items, parse_time, text
from node.domain.patient import parse_date
from node.reports.report import Report, is_heading, with_headings

REPORT_CLASSES = (
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
)
DEVICE_OBSERVER, PERSON_OBSERVER = "121012", "121008"
# DICOM's and LOINC's codes for sections, whose meanings may be written in any way.
HEADINGS = {
    **dict.fromkeys(("121060", "11329-0", "121062", "55115-0", "121109", "18785-6", "55752-0"), "Indication"),
    **dict.fromkeys(("121070", "59776-5", "18782-3"), "Findings"),
    **dict.fromkeys(("121072", "19005-8", "121076", "55110-1"), "Impression"),
    **dict.fromkeys(("121078", "55107-7"), "Addendum"),
    **dict.fromkeys(("121066", "55114-3", "18834-2"), "Comparison"),
}


def read_report(dataset: Dataset) -> Report | None:
    if text(dataset, "SOPClassUID") not in REPORT_CLASSES or not _is_signed(dataset) or _is_a_machines(dataset):
        return None
    header, requests = read_header(dataset), items(dataset, "ReferencedRequestSequence")
    accessions = (text(each, "AccessionNumber") for each in (dataset, *requests))
    return Report(
        text=with_headings(list(_texts(dataset, ""))),
        reason=next(filter(None, (text(each, "ReasonForTheRequestedProcedure") for each in requests)), ""),
        patients={header.patient_id: header.issuer} if header.patient_key else {},
        accessions=tuple(dict.fromkeys(filter(None, accessions))),
        study=header.study_instance_uid,
        sex=header.sex,
        birth_date=header.birth_date,
        signed=_signed(dataset),
        addendum=_code(dataset)[1].lower().startswith("addendum"),
    )


def _is_signed(dataset: Dataset) -> bool:
    stage = text(dataset, "PreliminaryFlag")
    return stage == "FINAL" or (stage != "PRELIMINARY" and text(dataset, "VerificationFlag") == "VERIFIED")


def _is_a_machines(dataset: Dataset) -> bool:
    """Reports have LOINC's titles, or a site's. DICOM's own are for doses, CAD, measurements and logs."""
    observers = {_code(item)[0] for item in items(dataset, "ContentSequence")}
    titled = any(text(each, "CodingSchemeDesignator") == "DCM" for each in items(dataset, "ConceptNameCodeSequence"))
    unaided = DEVICE_OBSERVER in observers and PERSON_OBSERVER not in observers
    return is_ours(dataset) or made_by_software(dataset) or unaided or (titled and _code(dataset)[0] not in HEADINGS)


def _code(item: Dataset, keyword: str = "ConceptNameCodeSequence") -> tuple[str, str]:
    return next(((text(each, "CodeValue"), text(each, "CodeMeaning")) for each in items(item, keyword)), ("", ""))


def _texts(container: Dataset, section: str) -> Iterator[tuple[str, str]]:
    """Each piece of text, with the name of the outermost section that it is in."""
    for item in items(container, "ContentSequence"):
        if text(item, "RelationshipType") == "CONTAINS":
            code, meaning = _code(item)
            label = section or HEADINGS.get(code) or (meaning if is_heading(meaning) else "")
            if words := text(item, "TextValue") or _code(item, "ConceptCodeSequence")[1]:
                # An item such as "Pneumothorax" with the value "Absent" needs its name.
                named = meaning and code not in HEADINGS and not is_heading(meaning)
                yield label, (f"{meaning}: {words}" if named else words) + "\n"
            yield from _texts(item, label)


def _signed(dataset: Dataset) -> datetime | None:
    stamps = [text(each, "VerificationDateTime") for each in items(dataset, "VerifyingObserverSequence")]
    stamp = max(stamps, default="") or text(dataset, "ContentDate") + text(dataset, "ContentTime")
    day = parse_date(stamp[:8])
    return datetime.combine(day, parse_time(stamp[8:]) or time()).astimezone(UTC) if day and day.year > 1970 else None
