"""HL7 v2 ORU messages into reports."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import hl7

from node.domain.patient import PLACEHOLDER_BIRTH_DATES, SEXES, parse_date
from node.reports.report import Report, with_headings
from node.support.errors import Skipped, Unreadable

CHARACTER_SETS = {f"8859/{part}": f"iso8859-{part}" for part in (*range(1, 10), 15)}
# Where senders put the accession number: IHE's place first, then the filler's and the placer's order numbers.
ACCESSIONS = ("OBR", 18), ("IPC", 1), ("OBR", 3), ("OBR", 2)
STUDY_UID = "113014"
# OBX-3: HL7's suffixes for narrative text, and LOINC's sections.
HEADINGS = {
    **dict.fromkeys(("IMP", "19005-8"), "Impression"),
    **dict.fromkeys(("ADT", "55107-7"), "Addendum"),
    **dict.fromkeys(("18785-6", "11329-0", "55752-0"), "Indication"),
}
ESCAPES = {"F": 1, "R": 2, "S": 3, "T": 4}


@dataclass
class _Order:
    """An OBR with the segments that follow it."""

    patient: Any
    segments: list[Any] = field(default_factory=list)

    def all(self, name: str) -> list[Any]:
        return [segment for segment in self.segments if str(segment[0]) == name]


def parse_message(content: bytes) -> Any:
    """In the character set that MSH-18 names, and else in UTF-8, which ASCII is part of."""
    header = re.split(rb"[\r\n]", content.lstrip(), maxsplit=1)[0].decode("ascii", "replace")
    if not re.match(r"MSH[^\w\s]{6}", header) or len(set(header[3:8])) < 5:
        raise Unreadable("it does not start with an MSH segment")
    fields = [*header.split(header[3]), *[""] * 18]
    text = content.strip(b"\x1c\r\n ").decode(CHARACTER_SETS.get(fields[17], "utf-8"), "replace")
    try:
        # A line feed ends a segment only where one plainly follows, since some senders leave them in the text.
        return hl7.parse(re.sub(rf"\r[\r\n]*|\n+(?=[A-Z][A-Z0-9]{{2}}{re.escape(header[3])})", "\r", text))
    except Exception as error:  # the library raises many kinds on bad text
        raise Unreadable("it is not a well-formed HL7 message") from error


def reports_in(message: Any) -> list[Report]:
    """Those that are signed, or that cancel one."""
    if value(message[0], 9) != "ORU":
        raise Skipped("it is not an ORU message")
    reports = [report for order in _orders(message) if (report := _report(order))]
    if not any(str(segment[0]) == "OBR" for segment in message):
        raise Unreadable("it has no OBR segment")
    for report in reports:
        if not report.patients:
            raise Unreadable("it has no patient ID in PID-3")
        if not (report.accessions or report.study):
            raise Unreadable("it has no accession number in OBR-18, OBR-3 or OBR-2")
    return reports


def value(segment: Any, number: int, component: int = 1) -> str:
    """Of the field's first repetition, and the component's first part. Empty if it is missing or null."""
    return next((parts[component - 1] for parts in _repetitions(segment, number) if len(parts) >= component), "")


def _repetitions(segment: Any, number: int) -> Iterator[list[str]]:
    for each in _raw(segment, number).split(segment.separators[2]) if segment else ():
        parts = (part.split(segment.separators[4])[0].strip() for part in each.split(segment.separators[3]))
        yield ["" if part == '""' else _unescaped(segment, part) for part in parts]


def _raw(segment: Any, number: int) -> str:
    return str(segment[number]) if segment and number < len(segment) else ""


def _unescaped(segment: Any, text: str) -> str:
    """The library's own logs the text at a sequence that it does not know, and drops all after a lone backslash."""

    def meaning(found: re.Match[str]) -> str:
        code = found[1]
        if code in ESCAPES:
            return str(segment.separators[ESCAPES[code]])
        if code[0] == "X":
            return bytes.fromhex(code[1:]).decode("latin-1")
        breaks = code[:3] in (".br", ".sp", ".ce")
        return str(segment.esc) if code == "E" else "\n" if breaks else " " * (code[0] == ".")

    mark = re.escape(segment.esc)
    return re.sub(rf"{mark}([FRSTEHN]|X(?:[0-9A-Fa-f]{{2}})+|\.[a-z]{{2}} ?[-+]?\d*){mark}", meaning, text)


def _orders(message: Any) -> Iterator[_Order]:
    orders, patient = list[_Order](), None
    for segment in message:
        name = str(segment[0])
        if name == "PID":
            patient = segment
        # Several orders that were reported together may share the text of the last.
        if name == "OBR" and not (orders and orders[-1].patient is patient and _shares(orders[-1], segment)):
            orders.append(_Order(patient))
        if orders:
            orders[-1].segments.append(segment)
    return iter(orders)


def _shares(order: _Order, request: Any) -> bool:
    return not order.all("OBX") and value(order.segments[0], 25) == value(request, 25)


def _report(order: _Order) -> Report | None:
    request, patient = order.segments[0], order.patient
    uids = [value(each, 5) for each in order.all("OBX") if value(each, 3) == STUDY_UID]
    observations = (each for each in order.all("OBX") if value(each, 3) != STUDY_UID)
    texts = [each for each in observations if value(each, 2) in ("TX", "FT", "ST", "")]
    kept = [each for each in texts if value(each, 11) not in ("D", "W")]
    status, own = value(request, 25), {value(each, 11) for each in kept} - {""}
    withdrawn = status == "X" or bool(texts and not kept)
    # OBR-25's A means "some results", but is also sent for an addendum, so the text's own status decides.
    if not (withdrawn or status in ("F", "C") or (status in ("", "A") and own and own <= {"F", "C", "A"})):
        return None
    uids += [value(each, number) for name, number in (("ZDS", 1), ("IPC", 3)) for each in order.all(name)]
    accessions = (value(each, number) for name, number in ACCESSIONS for each in order.all(name))
    identifiers = [parts for number in (2, 3) for parts in _repetitions(patient, number) if parts[0]]
    born = parse_date(value(patient, 7)[:8])
    return Report(
        text=with_headings([_labelled(each) for each in kept]),
        reason=value(request, 31, 2) or value(request, 31) or value(request, 13),
        patients={parts[0]: "".join(parts[3:4]) for parts in identifiers},
        accessions=tuple(dict.fromkeys(filter(None, accessions))),
        study=next(filter(None, uids), ""),
        sex=SEXES.get(value(patient, 8).upper()),
        birth_date=None if born in PLACEHOLDER_BIRTH_DATES else born,
        signed=_moment(value(request, 22)),
        addendum=status == "A" or "A" in own,
        withdrawn=withdrawn,
    )


def _labelled(observation: Any) -> tuple[str, str]:
    """Text is taken whole, since senders seldom escape its ^ and &."""
    separators: Sequence[str] = observation.separators
    codes = _raw(observation, 3).replace(separators[4], separators[3]).split(separators[3])
    label = next((HEADINGS[code] for code in codes if code in HEADINGS), value(observation, 3, 2) or codes[0])
    return label, _unescaped(observation, _raw(observation, 5).replace(separators[2], "\n"))


def _moment(written: str) -> datetime | None:
    with contextlib.suppress(ValueError, OverflowError):
        if moment := hl7.parse_datetime(written):
            return datetime.fromtimestamp(moment.timestamp(), UTC)
    return None
