"""A signed report, however it came, and how a study's several versions become one."""

import hashlib
from collections.abc import Sequence
from datetime import date, datetime

from pydantic import BaseModel

from node.domain.film import Header
from node.domain.patient import Sex
from node.reports.sentences import Sentence, sentences_of
from node.reports.vocabulary import WORD, Vocabulary, load_vocabulary

WHOLE = {"findings", "impression"}


class Report(BaseModel, frozen=True):
    text: str
    reason: str = ""
    """Why the film was asked for, where that came apart from the text."""
    patients: dict[str, str] = {}
    """Each of the patient's IDs, with its issuer."""
    accessions: tuple[str, ...] = ()
    """Every number by which the sender knows the order."""
    study: str = ""
    sex: Sex | None = None
    birth_date: date | None = None
    age: float | None = None
    signed: datetime | None = None
    addendum: bool = False
    """Whether it adds to an earlier text, and is not whole by itself."""
    withdrawn: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def is_about(self, header: Header) -> bool:
        """Two hospitals may use the same numbers, so issuers must not conflict unless the UID settles it."""
        issuer = self.patients.get(header.patient_key or "")
        if issuer is None:
            return False
        if self.study == header.study_instance_uid:
            return True
        issuers_agree = issuer == header.issuer or not (issuer and header.issuer)
        return header.accession_number in self.accessions and issuers_agree


def is_heading(label: str) -> bool:
    return tuple(WORD.findall(label.lower())) in load_vocabulary().headings


def with_headings(pieces: Sequence[tuple[str, str]]) -> str:
    """Labelled pieces as one text. A label that names no section ends the section before it."""
    lines, last = [], None
    for label, words in pieces:
        heading = label.upper() if is_heading(label) else last and "FINDINGS"
        if heading != last and not words.upper().lstrip().startswith(f"{heading}:"):
            lines.append(f"\n{heading}:")
        lines.append(words)
        last = heading
    return "\n".join(lines).strip()


def standing(reports: Sequence[Report], vocabulary: Vocabulary) -> Report | None:
    """What a study's reports come to. They are given in the order of arrival, which counts where a time is missing."""
    if all(report.signed for report in reports):
        reports = sorted(reports, key=lambda report: report.signed.timestamp() if report.signed else 0)
    current = None
    for report in reports:
        sentences = sentences_of(report.text, vocabulary)
        if report.withdrawn:
            current = None
        elif current and not sentences:
            continue  # the same report again, as a PDF
        elif _only_adds(report, sentences, current, vocabulary):
            text = report.text if sentences and sentences[0].section == "addendum" else f"ADDENDUM:\n{report.text}"
            whole = f"{current.text}\n\n{text}" if current else text
            current = report.model_copy(update={"text": whole, "addendum": current is None or current.addendum})
        else:
            current = report.model_copy(update={"addendum": False})
    return current


def _only_adds(report: Report, sentences: Sequence[Sentence], earlier: Report | None, vocabulary: Vocabulary) -> bool:
    """An addendum may have an impression of its own, and may be sent alone or with the text that it amends."""
    if earlier and " ".join(earlier.text.split()) in " ".join(report.text.split()):
        return False
    if report.addendum and earlier:
        return not {"addendum", "findings"} <= _headed(sentences)
    if _headed(sentences) & WHOLE:
        return False
    # Text above the first heading counts as findings, but may be only a letterhead or a note of a telephone call.
    above = (mark for each in sentences if each.section == "findings" for mark in each.marks(vocabulary))
    amends = earlier is not None or "addendum" in _headed(sentences)
    return report.addendum or (amends and not any(mark.term.findings or mark.term.part for mark in above))


def _headed(sentences: Sequence[Sentence]) -> set[str]:
    return {each.section for each in sentences if each.part}
