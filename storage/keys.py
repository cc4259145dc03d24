"""The store's key: 32 random bytes in a file of their own, from which each use derives its own."""

import hmac
import secrets
from pathlib import Path
from typing import Self

from storage.errors import StoreError
from storage.files import make_private_folder, write_private


class Key:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._secret = bytes.fromhex(path.read_text("ascii"))
        except FileNotFoundError:
            raise StoreError(
                f"the key file {path} is missing, and the store cannot be read without it.\n"
                "Put it back from your copy, or set key_file to where it is."
            ) from None
        except OSError as error:
            raise StoreError(
                f"the key file {path} cannot be read: {error.strerror}.\nRun as the node's user."
            ) from None
        except ValueError:
            self._secret = b""
        if len(self._secret) != 32:
            raise StoreError(f"{path} is not a key file: it should hold 64 hexadecimal digits.")

    @classmethod
    def load_or_create(cls, path: Path) -> Self:
        if not path.exists():
            make_private_folder(path.parent)
            write_private(path, f"{secrets.token_hex(32)}\n".encode())
        return cls(path)

    def derive(self, purpose: str) -> bytes:
        return hmac.digest(self._secret, purpose.encode(), "sha256")

    @property
    def fingerprint(self) -> str:
        """Tells a wrong key from a damaged database, and gives nothing away."""
        return self.derive("fingerprint").hex()[:32]
