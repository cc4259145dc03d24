"""Received objects on disk, each encrypted with AES-256-GCM: a 12-byte nonce, the ciphertext, a 16-byte tag."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from storage.errors import StoreError
from storage.files import close_synced, make_private_folder, open_private

NONCE, TAG = 12, 16
STRIDE = 2 << 20


class Draft:
    """A file that is encrypted as it is written, so that no object has to fit in memory or touch the disk bare."""

    def __init__(self, path: Path, key: bytes) -> None:
        self.path = path
        nonce = secrets.token_bytes(NONCE)
        self._cipher = Cipher(algorithms.AES(key), modes.GCM(nonce)).encryptor()
        self._cipher.authenticate_additional_data(path.name.encode())
        self._file = open_private(path)
        self._written, self._started = self._file.write(nonce), 0

    def write(self, content: bytes | bytearray | memoryview) -> None:
        self._written += self._file.write(self._cipher.update(content))
        if self._written - self._started >= STRIDE and hasattr(os, "posix_fadvise"):
            # Linux takes this as the sign to start writing, so little is left to wait for at the end.
            os.posix_fadvise(self._file.fileno(), self._started, self._written - self._started, os.POSIX_FADV_DONTNEED)
            self._started = self._written

    def finish(self) -> str:
        """Finish and sync the file, and return its name."""
        self._file.write(self._cipher.finalize() + self._cipher.tag)
        close_synced(self._file)
        return self.path.name

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # on a full disk, closing fails to flush
            self._file.close()


class Spool:
    """File names are random, so nothing that a sender wrote ever becomes a path."""

    def __init__(self, folder: Path, key: bytes) -> None:
        self.folder = folder
        self._key = key
        make_private_folder(folder)

    def draft(self) -> Draft:
        return Draft(self.folder / secrets.token_hex(16), self._key)

    def size(self, name: str) -> int:
        try:
            return (self.folder / name).stat().st_size - NONCE - TAG
        except FileNotFoundError:
            return 0

    def read(self, name: str) -> bytes:
        try:
            encrypted = memoryview((self.folder / name).read_bytes())
            return AESGCM(self._key).decrypt(encrypted[:NONCE], encrypted[NONCE:], name.encode())
        except (FileNotFoundError, InvalidTag, ValueError):
            raise StoreError("its file in the spool is missing or damaged; send it again") from None

    def delete(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def names(self) -> set[str]:
        return {path.name for path in self.folder.iterdir()}

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.folder).free
