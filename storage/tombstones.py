"""Who has been forgotten, as keyed hashes. The list lies outside the database, so that a restore cannot undo it."""

import hmac
from pathlib import Path

from storage.files import close_synced, open_private
from storage.store import Store

FORGOTTEN = "forgotten"


class Tombstones:
    """One copy is in the data folder and one beside the key, which outlives the loss of that folder."""

    def __init__(self, store: Store) -> None:
        self._secret = store.key.derive("tombstones")
        self._inside = store.folder / FORGOTTEN
        self.beside_key: Path = store.key.path.with_name(f"{store.key.path.name}.{FORGOTTEN}")

    def mark(self, name: str) -> str:
        return hmac.new(self._secret, name.encode(), "sha256").hexdigest()

    def add(self, name: str, now: float) -> bool:
        """Returns whether the copy beside the key could be written too."""
        self._append(self._inside, name, now)
        try:
            self._append(self.beside_key, name, now)
        except OSError:
            return False
        return True

    def times(self) -> dict[str, float]:
        """For each mark, when it was last forgotten."""
        files = (path for path in (self._inside, self.beside_key) if path.exists())
        lines = (line.split() for path in files for line in path.read_text().splitlines())
        return dict(sorted((parts[0], float(parts[1])) for parts in lines if len(parts) == 2))

    def _append(self, path: Path, name: str, now: float) -> None:
        file = open_private(path, "ab")
        file.write(f"\n{self.mark(name)} {now}\n".encode())
        close_synced(file)
