"""What kind of file a report is in. Plain text needs none of the heavy readers."""

from pathlib import Path
from typing import Literal

from node.support.errors import NodeError

LARGEST_MESSAGE = 16_000_000


def kind_of(path: Path) -> Literal["table", "dicom", "hl7", "text"]:
    if path.suffix.lower() in (".csv", ".tsv"):
        return "table"
    if not path.is_file():
        return "text"
    with path.open("rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM" or path.suffix.lower() == ".dcm":
        return "dicom"
    return "hl7" if start.lstrip(b"\xef\xbb\xbf\x0b\r\n ").startswith((b"MSH|", b"BHS|", b"FHS|")) else "text"


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_MESSAGE + 1)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise NodeError(f"{path} is not UTF-8 text.\nSave it again with the encoding UTF-8.")
    if len(text) > LARGEST_MESSAGE:
        raise NodeError(f"{path} is over {LARGEST_MESSAGE // 10**6} MB, which no report is.\nGive each its own file.")
    return text
