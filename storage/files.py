"""Files that only their owner can read, and that survive a power cut."""

import os
from pathlib import Path
from typing import BinaryIO


def make_private_folder(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def open_private(path: Path, mode: str = "xb") -> BinaryIO:
    file: BinaryIO = open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))  # type: ignore[assignment]  # noqa: SIM115
    return file


def close_synced(file: BinaryIO) -> None:
    with file:
        file.flush()
        os.fsync(file.fileno())
    sync_folder(Path(file.name).parent)


def write_private(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that nobody ever reads half of it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    file = open_private(draft, "wb")
    file.write(content)
    close_synced(file)
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
