"""One object on its way into the spool, as received."""

import threading
import zlib
from functools import lru_cache
from io import BytesIO

from pydicom import Dataset
from pydicom.filereader import read_dataset
from pydicom.uid import UID
from pynetdicom.dsutils import create_file_meta, encode_file_meta

from node.support.errors import NodeError
from storage.spool import Draft, Spool

HEAD = 256 << 10
AFTER_STUDY_UID = 0x0020000E
MEGABYTE = 1_000_000


class NoRoom(NodeError):
    """An object cannot be kept, and its sender must hold on to it."""


class Arrival:
    """Only its first bytes stay in memory. `finish` raises any fault, since the sender is answered only at the end."""

    def __init__(self, spool: Spool, sop_class: str, uid: str, syntax: str, largest: float, reserve: float) -> None:
        self.sop_class, self.uid, self._syntax = sop_class, uid, UID(syntax)
        self._spool, self._largest, self._reserve = spool, largest, reserve
        self._head, self._size, self._room = bytearray(), 0, 0.0
        self._draft: Draft | None = None
        self._fault: str | None = None
        self._lock = threading.RLock()
        self.settled = False

    def write(self, content: bytes | bytearray) -> None:
        self._head += memoryview(content)[: HEAD - len(self._head)]
        self._size += len(content)
        with self._lock:
            if self._fault:
                return
            try:
                if self._draft is None:
                    self._room = self._spool.free_bytes() - self._reserve
                if self._size > self._largest:
                    raise NoRoom(f"the object is over the limit of {self._largest / MEGABYTE:g} MB")
                if self._size > self._room:
                    raise NoRoom(f"the disk has less than {self._reserve / MEGABYTE:g} MB free")
                if self._draft is None:
                    self._draft = self._spool.draft()
                    self._draft.write(_preamble(self._syntax))
                self._draft.write(content)
            except (OSError, NoRoom) as error:
                self.discard(_describe(error))

    def finish(self) -> str:
        """Sync the file and return its name in the spool."""
        with self._lock:
            try:
                if self._draft and not self._fault:
                    name, self.settled = self._draft.finish(), True
                    return name
            except OSError as error:
                self.discard(_describe(error))
            raise NoRoom(self._fault or "the object is empty")

    def discard(self, why: str = "the connection was lost") -> None:
        with self._lock:
            if not self.settled:
                self._fault, self.settled = why, True
                if self._draft:
                    self._draft.discard()

    def peek(self) -> Dataset:
        """The attributes up to the Study Instance UID, as far as they can be read from the first bytes."""
        try:
            syntax = self._syntax if self._syntax.is_transfer_syntax else UID("1.2.840.10008.1.2.1")
            inflater = zlib.decompressobj(-zlib.MAX_WBITS)
            head = inflater.decompress(self._head, HEAD) if syntax.is_deflated else self._head
            encoding = syntax.is_implicit_VR, syntax.is_little_endian
            return read_dataset(BytesIO(head), *encoding, stop_when=lambda tag, *_: tag >= AFTER_STUDY_UID)
        except Exception:  # noqa: BLE001 - it is stored all the same, and the decoder will say what is wrong
            return Dataset()


@lru_cache
def _preamble(syntax: UID) -> bytes:
    """Only the syntax is needed to read the data set, which names its own class and instance."""
    meta = create_file_meta(sop_class_uid=UID("0"), sop_instance_uid=UID("0"), transfer_syntax=syntax)
    return bytes(128) + b"DICM" + encode_file_meta(meta)


def _describe(error: Exception) -> str:
    return f"the spool cannot be written: {error.strerror}" if isinstance(error, OSError) else str(error)
