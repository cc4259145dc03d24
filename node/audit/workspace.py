"""The store in which an audit keeps its place."""

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from models.inference.manifest import Manifest
from node.config.settings import Config
from node.modelops.opening import open_records
from node.records.records import Records
from node.support.errors import NodeError
from storage.errors import StoreError
from storage.files import make_private_folder
from storage.locks import claim
from storage.store import Store


@contextmanager
def open_workspace(
    config: Config | None, out: Path, source: Path | tuple[date, date], stored_by: str | None, model: Path
) -> Iterator[tuple[Records, Manifest]]:
    """The node's own store, or else one under `out` that goes, with its key, once the audit of `source` is complete."""
    make_private_folder(out)
    if config and stored_by:
        with Store(config.data_dir, config.key_path) as store:
            store.trail.add(time.time(), stored_by, "audited", str(source) if isinstance(source, Path) else "the PACS")
            yield open_records(config, store)
        return
    # Written as 0.1.0 wrote it, so that an audit which that began carries on.
    name = f"{source.resolve()} None" if isinstance(source, Path) else f"None {source[0]} 00:00:00"
    name += Manifest.load(model).version
    scratch = out / f".unfinished-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"
    with Store(scratch / "store", scratch / "key") as store:
        try:
            held = claim(store.folder)
        except StoreError:
            raise NodeError(f"this audit is already running, into {out}.") from None
        try:
            yield open_records(config, store, model)
        finally:
            held.release()
    shutil.rmtree(scratch)
