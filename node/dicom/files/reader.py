"""A DICOM file into a header and a picture, or the reason why not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Literal

from pydicom import Dataset, dcmread, uid

from models.inference.picture import Picture
from node.dicom.files.header import can_be_referred_to, read_header
from node.dicom.files.pixels import read_greys
from node.dicom.files.selection import why_not_a_film
from node.dicom.files.structured import read_report
from node.dicom.files.values import items, text
from node.domain.film import Header
from node.reports.parser import check_length
from node.reports.report import Report
from node.support.errors import Skipped, Unreadable

SYNTAX_OF_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
# The titles of IHE's rejection notes: quality, patient safety, wrong worklist entry, retention expired.
REJECTION_TITLES = {"113001", "113037", "113038", "113039"}
TOO_MUCH_MEMORY = "reading it would take more memory than any radiograph needs"


@dataclass(frozen=True)
class Refusal:
    """Why an object is not taken as a film."""

    status: Literal["skipped", "unreadable"]
    reason: str
    rejects: tuple[str, ...] = ()
    """The instances that the object withdraws, if it is a rejection note."""
    report: Report | None = None


@dataclass(frozen=True)
class Contents:
    """What a file holds."""

    header: Header | None
    image: Picture | Refusal
    tags: dict[str, str] = field(default_factory=dict)
    """The attributes that were asked for by keyword."""


def read_contents(source: bytes | Path, keywords: Sequence[str] = ()) -> Contents:
    """Never raises: whatever is wrong with the file becomes a Refusal."""
    header = None
    try:
        dataset = read_dataset(source, pixels=False)
        header = read_header(dataset)
        if rejects := _rejected(dataset):
            return Contents(header, Refusal("skipped", "it is a rejection note", rejects))
        if report := read_report(dataset):
            check_length(report.text)
            return Contents(header, Refusal("skipped", "it is a report, and goes to the reading check", report=report))
        if reason := why_not_a_film(dataset):
            raise Skipped(reason)
        if not can_be_referred_to(header):
            raise Unreadable("its UIDs are damaged, so no result could refer to it")
        picture = Picture.of(read_greys(read_dataset(source)), header.rows)
        if not picture.pixels.any():
            raise Skipped("the image is blank")
        return Contents(header, picture, tags={keyword: text(dataset, keyword) for keyword in keywords})
    except Skipped as error:
        return Contents(header, Refusal("skipped", str(error)))
    except Unreadable as error:
        return Contents(header, Refusal("unreadable", str(error)))
    except MemoryError:
        return Contents(header, Refusal("unreadable", TOO_MUCH_MEMORY))
    except Exception as error:  # noqa: BLE001 - one odd file must not stop the others; its text may name the patient
        return Contents(header, Refusal("unreadable", f"it is malformed ({type(error).__name__})"))


def read_dataset(source: bytes | Path, pixels: bool = True) -> Dataset:
    """Read a DICOM file, with or without its preamble and file meta information."""
    try:
        file = BytesIO(source) if isinstance(source, bytes) else source
        dataset = dcmread(file, stop_before_pixels=not pixels, force=True)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise Unreadable(f"it cannot be opened: {error.strerror}") from error
    except RecursionError as error:
        raise Unreadable("its sequences are nested too deeply") from error
    except MemoryError as error:
        raise Unreadable(TOO_MUCH_MEMORY) from error
    except Exception as error:  # the parser raises many kinds on bad bytes
        raise Unreadable("it is not DICOM, or is damaged or cut off") from error
    if "DirectoryRecordSequence" in dataset:
        raise Skipped("it is a DICOMDIR index")
    if not text(dataset, "SOPInstanceUID"):
        raise Unreadable("it is not DICOM, or is damaged: it has no SOP Instance UID")
    if not text(dataset.file_meta, "TransferSyntaxUID"):
        implicit, little = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = SYNTAX_OF_ENCODING[bool(implicit), bool(little)]
    return dataset


def _rejected(dataset: Dataset) -> tuple[str, ...]:
    titles = {text(item, "CodeValue") for item in items(dataset, "ConceptNameCodeSequence")}
    if text(dataset, "SOPClassUID") != uid.KeyObjectSelectionDocumentStorage or not titles & REJECTION_TITLES:
        return ()
    return tuple(
        text(instance, "ReferencedSOPInstanceUID")
        for study in items(dataset, "CurrentRequestedProcedureEvidenceSequence")
        for series in items(study, "ReferencedSeriesSequence")
        for instance in items(series, "ReferencedSOPSequence")
    )
