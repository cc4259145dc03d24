"""List the files below a folder."""

import os
from pathlib import Path

from node.support.errors import NodeError


def files_in(folder: Path, but: Path | None = None) -> list[Path]:
    """Every file below `folder`, by name, leaving out hidden ones and those in `but`."""

    def refuse(error: OSError) -> None:
        raise NodeError(f"the folder {error.filename} cannot be read: {error.strerror}.")

    found, seen = [], {but.resolve()} if but else set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = [name for name in folders if not name.startswith(".") and Path(parent, name).resolve() not in seen]
        found += [path for name in names if not name.startswith(".") and (path := Path(parent, name)).is_file()]
    return sorted(found)
