"""Reports from files: text, HL7 messages, Structured Reports, or a CSV file with one in each row."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from models.datasets.tables import read_rows
from node.dicom.files.reader import read_dataset
from node.dicom.files.structured import read_report
from node.domain.patient import SEXES
from node.hl7.messages import parse_message, reports_in
from node.reports.parser import check_length
from node.reports.report import Report
from node.reports.texts import kind_of, read_text
from node.support.errors import NodeError, Skipped, Unreadable

SECTIONS = "indication", "comparison", "findings", "impression", "addendum"
STATUSES = {
    **dict.fromkeys(("f", "signed", "verified", "finalized", "finalised", "c", "corrected"), "final"),
    **dict.fromkeys(("a", "amended", "addended"), "addendum"),
    **dict.fromkeys(("p", "prelim", "draft", "unsigned"), "preliminary"),
    **dict.fromkeys(("x", "canceled"), "cancelled"),
}


def _column(*names: str) -> Any:
    spellings = (name.replace("_", gap) for name in names for gap in ("_", " ", "", "-"))
    return Field("", validation_alias=AliasChoices(*spellings))


class Row(BaseModel, frozen=True):
    patient: str = _column("patient_id", "patient", "mrn")
    issuer: str = ""
    accession: str = _column("accession_number", "accession")
    study: str = _column("study_instance_uid", "study_uid")
    status: Annotated[
        Literal["final", "addendum", "preliminary", "cancelled"],
        BeforeValidator(lambda cell: STATUSES.get(cell.lower(), cell.lower())),
    ] = "final"
    sex: str = ""
    age: Annotated[float, Field(ge=0, le=130)] | None = None
    text: str = _column("text", "report", "report_text")
    indication: str = _column("indication", "reason", "history")
    comparison: str = ""
    findings: str = ""
    impression: str = _column("impression", "conclusion")
    addendum: str = ""

    def report(self) -> Report:
        parts = [(name.upper(), getattr(self, name)) for name in SECTIONS]
        headed = [f"{heading}: {words}" for heading, words in parts if words]
        # Whole text goes first, since it may have no heading of its own.
        return Report(
            text="\n\n".join(filter(None, [self.text, *headed])),
            patients={self.patient: self.issuer} if self.patient else {},
            accessions=(self.accession,) if self.accession else (),
            study=self.study,
            sex=SEXES.get(self.sex.upper()),
            age=self.age,
            addendum=self.status == "addendum",
            withdrawn=self.status == "cancelled",
        )


def read_reports(paths: Iterable[Path]) -> Iterator[Report]:
    """The signed reports in these files, and in all files below these folders."""
    from node.support.folders import files_in

    for path in paths:
        for file in files_in(path) if path.is_dir() else [path]:
            try:
                yield from _of_file(file)
            except (Unreadable, Skipped) as error:
                raise NodeError(f"{file} gives no report: {error}.") from None


def reports_to_match(paths: Iterable[Path]) -> list[Report]:
    """All are read and checked before any is kept."""
    reports = list(read_reports(paths))
    if reports and not any(report.accessions or report.study for report in reports):
        raise NodeError("no report names its study.\nAdd a column `accession` or `study_instance_uid`.")
    for report in reports:
        check_length(report.text)
    return reports


def _of_file(path: Path) -> list[Report]:
    kind = kind_of(path)
    if kind == "table":
        rows = list(read_rows(path, Row))
        if not any(row.text or row.findings or row.impression or row.addendum for row in rows):
            raise Unreadable(
                "its first line should name the columns, and one of them `text`, `findings` or `impression`"
            )
        return [row.report() for row in rows if row.status != "preliminary"]
    if kind == "dicom":
        return list(filter(None, [read_report(read_dataset(path, pixels=False))]))
    if kind == "hl7":
        messages = re.split(rb"(?<![^\r\n\x0b\xbf])(?=MSH\|)", path.read_bytes())[1:]
        return [report for message in messages for report in reports_in(parse_message(message))]
    return [Report(text=read_text(path), accessions=(path.stem,), study=path.stem)]
