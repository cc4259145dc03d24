"""A radiologist's reports, as HL7 messages and as Structured Reports."""

import socket

import highdicom as hd
import hl7
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian, generate_uid


def segment(name, **fields):
    """`f3="x"` sets the third field."""
    values = {int(key[1:]): value for key, value in fields.items()}
    return "|".join([name, *(values.get(number, "") for number in range(1, max(values) + 1))])


def oru(text, patient="P1", accession="A1", status="F", sex="F", header="", **request):
    lines = [segment("OBX", f2="TX", f3="CXR^Chest", f5=line, f11=status) for line in text.split("\n")]
    return "\r".join(
        [
            f"MSH|^~\\&|RIS|HOSP|PRIORCHECK|HOSP|20240301120000||ORU^R01|M1|P|2.5{header}",
            segment("PID", f3=patient, f5="Müller^Zoë", f8=sex),
            segment("OBR", f1="1", f18=accession, f25=status, **request),
            *lines,
        ]
    )


def exchange(connection, block):
    """The MSA segment of the answer, or None if the node hangs up."""
    answer = b""
    try:
        connection.sendall(block)
        while not answer.endswith(b"\x1c\r") and (piece := connection.recv(4096)):
            answer += piece
    except OSError:
        return None
    return hl7.parse(answer[1:-2]).segment("MSA") if answer else None


def framed(message):
    return b"\x0b" + message.encode() + b"\x1c\r"


def send_hl7(port, message, source="127.0.0.1"):
    """The acknowledgement's code."""
    with socket.create_connection(("127.0.0.1", port), 30, (source, 0)) as connection:
        answer = exchange(connection, framed(message))
    return answer and str(answer[1])


def structured(film, findings, impression=None, signed=True, title=("18748-4", "LN", "Diagnostic Imaging Report")):
    """Laid out as TID 2000 has it."""

    def section(code, name, item, words):
        container = hd.sr.ContainerContentItem(Code(code, "DCM", name), relationship_type="CONTAINS")
        text = hd.sr.TextContentItem(Code(item, "DCM", name.rstrip("s")), words, "CONTAINS")
        container.ContentSequence = hd.sr.ContentSequence([text])
        return container

    root = hd.sr.ContainerContentItem(Code(*title))
    sections = [
        section("121060", "History", "121060", "Known effusion."),
        section("121070", "Findings", "121071", findings),
        *([section("121072", "Impressions", "121073", impression)] if impression else []),
    ]
    root.ContentSequence = hd.sr.ContentSequence(sections)
    signature = {"verifying_observer_name": "Radiologist^A", "verifying_organization": "Hospital"} if signed else {}
    report = hd.sr.EnhancedSR(
        [film], root, generate_uid(), 9, generate_uid(), 1, "RIS", True, signed, signed, **signature
    )
    report.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return report
