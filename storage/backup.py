"""A backup is one tar file of the store's own encrypted files. It does not hold the key."""

import re
import shutil
import tarfile
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from storage.database import Database, connect
from storage.errors import StoreError
from storage.files import close_synced, make_private_folder, open_private, sync_folder
from storage.keys import Key
from storage.locks import claim, lock
from storage.store import DATABASE, FINGERPRINT, MODELS, SPOOL, Store
from storage.tombstones import FORGOTTEN

MEMBER = re.compile(
    rf"{re.escape(DATABASE)}|{re.escape(FINGERPRINT)}|{FORGOTTEN}|{SPOOL}/[0-9a-f]{{32}}|{MODELS}(/\w[\w.-]*){{1,2}}"
)
REPLACED = "replaced-"


def back_up(store: Store, target: Path) -> None:
    """Safe beside a running node: the database is copied as of one moment, with the files that it then named."""
    if target.exists():
        raise StoreError(f"{target} already exists.\nChoose another name.")
    with lock(store.folder, "spool"), tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        snapshot, draft = Path(scratch, DATABASE), Path(scratch, "backup")
        open_private(snapshot).close()
        with closing(connect(snapshot, store.key)) as copy:
            store.db.copy_to(copy)
        with closing(Database(snapshot, store.key)) as copied:
            copied.verify()
            names = copied.column("SELECT spooled FROM images WHERE spooled IS NOT NULL")
        file = open_private(draft)
        with tarfile.open(fileobj=file, mode="w") as archive:
            archive.add(snapshot, DATABASE)
            for name in (FINGERPRINT, FORGOTTEN, *(f"{SPOOL}/{name}" for name in names)):
                if (store.folder / name).exists():
                    archive.add(store.folder / name, name)
            with lock(store.folder, MODELS):
                for path in sorted(store.folder.glob(f"{MODELS}/**/*")):
                    if path.is_file() and MEMBER.fullmatch(name := path.relative_to(store.folder).as_posix()):
                        archive.add(path, name)
        close_synced(file)
        draft.rename(target)
        sync_folder(target.parent)


def restore(source: Path, folder: Path, key_file: Path, prepare: Callable[[Store], None]) -> Path | None:
    """`prepare` gets the restored store before it takes the old one's place. Returns where the old one was put."""
    Key(key_file)
    make_private_folder(folder)
    serving = claim(folder)
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".restore-") as scratch:
            _unpack(source, Path(scratch), key_file)
            if (folder / FORGOTTEN).exists():
                with open_private(Path(scratch, FORGOTTEN), "ab") as merged:
                    merged.write((folder / FORGOTTEN).read_bytes())
            with Store(Path(scratch), key_file) as store:
                store.db.verify()
                prepare(store)
            return _swap(Path(scratch), folder)
    finally:
        serving.release()


def _unpack(source: Path, scratch: Path, key_file: Path) -> None:
    make_private_folder(scratch / SPOOL)
    try:
        with tarfile.open(source, "r:") as archive:
            for member in archive:
                expected = MEMBER.fullmatch(member.name) and member.isfile()
                if not expected or not (content := archive.extractfile(member)):
                    raise tarfile.TarError
                make_private_folder((scratch / member.name).parent)
                file = open_private(scratch / member.name)
                shutil.copyfileobj(content, file)
                close_synced(file)
        fingerprint = (scratch / FINGERPRINT).read_text("ascii", "replace").strip()
    except (tarfile.TarError, FileNotFoundError):
        raise StoreError(f"{source} is not a whole priorcheck backup. Nothing was changed.") from None
    if fingerprint != Key(key_file).fingerprint:
        raise StoreError(f"{source} was made with another key than {key_file}. Nothing was changed.")


def _swap(scratch: Path, folder: Path) -> Path | None:
    """The database is moved last, so a swap that is cut short gives an error at the next start."""
    old = [path for path in (*folder.glob(f"{DATABASE}*"), folder / SPOOL, folder / MODELS) if path.exists()]
    aside = Path(tempfile.mkdtemp(dir=folder, prefix=f"{REPLACED}{time.strftime('%Y%m%d')}-")) if old else None
    if aside:
        if (folder / FINGERPRINT).exists():
            shutil.copy(folder / FINGERPRINT, aside)
        for path in old:
            path.rename(aside / path.name)
    for name in (FINGERPRINT, FORGOTTEN, SPOOL, MODELS, DATABASE):
        if (scratch / name).exists():
            (scratch / name).replace(folder / name)
    sync_folder(folder)
    return aside
