"""Which model a data folder uses. It keeps its own copy of that one and of the one before."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from models.calibration.parameters import ARRAYS, THRESHOLDS, Calibration
from models.errors import ModelError
from models.inference.manifest import MANIFEST, SHIPPED, FileName, Manifest, digest
from node.config.settings import Config
from storage.files import make_private_folder, sync_folder, write_private
from storage.locks import lock
from storage.store import MODELS

CHOSEN = "chosen.json"


class Choice(BaseModel, frozen=True):
    """Each names a folder beside this file, or is None for the shipped model."""

    current: FileName | None = None
    previous: FileName | None = None


def chosen_model(config: Config | None) -> Path:
    return _folder(config.data_dir, _choice(config.data_dir).current) if config else SHIPPED


def load_model(folder: Path) -> tuple[Manifest, Calibration]:
    manifest = Manifest.load(folder)
    if not is_calibrated(manifest):
        raise ModelError(f"the model in {folder} has no calibration.\nRun `priorcheck models calibrate {folder}`.")
    for file in manifest.calibration:
        manifest.read(file)
    return manifest, Calibration.load(manifest)


def is_calibrated(manifest: Manifest) -> bool:
    return manifest.folder == SHIPPED or THRESHOLDS in manifest.calibration


def with_calibration(manifest: Manifest, calibration: Calibration) -> Manifest:
    """Writes both into the model's folder."""
    calibration.save(manifest.folder)
    hashes = {file: digest((manifest.folder / file).read_bytes()) for file in (THRESHOLDS, ARRAYS)}
    manifest = manifest.model_copy(update={"calibration": manifest.calibration | hashes})
    manifest.save()
    return manifest


def name_of(manifest: Manifest) -> str | None:
    """The same for the same weights and calibration, wherever they lie."""
    return None if manifest.folder == SHIPPED else digest(repr(sorted(manifest.files.items())).encode())[:16]


def choose(data_dir: Path, manifest: Manifest, figures: Mapping[str, float]) -> Path:
    """The choice changes in one step, and only once the copy is whole."""
    name = name_of(manifest)
    with lock(data_dir, MODELS):
        make_private_folder(data_dir / MODELS)
        if name:
            _copy(manifest.model_copy(update={"figures": {**manifest.figures, **figures}}), _folder(data_dir, name))
        try:
            before = _choice(data_dir)
        except ModelError:
            before = Choice()
        _record(data_dir, Choice(current=name, previous=before.previous if before.current == name else before.current))
    return _folder(data_dir, name)


def previous_model(data_dir: Path) -> Path:
    choice = _choice(data_dir)
    if choice.current == choice.previous:
        raise ModelError("no other model has been in use, so there is none to go back to.")
    return _folder(data_dir, choice.previous)


def _choice(data_dir: Path) -> Choice:
    try:
        return Choice.model_validate_json((data_dir / MODELS / CHOSEN).read_bytes())
    except FileNotFoundError:
        return Choice()
    except ValidationError:
        raise ModelError(f"{data_dir / MODELS / CHOSEN} is damaged.\nRun `priorcheck models use shipped`.") from None


def _folder(data_dir: Path, name: str | None) -> Path:
    return data_dir / MODELS / name if name else SHIPPED


def _copy(manifest: Manifest, target: Path) -> None:
    """File by file over an earlier copy, which mends one that is damaged without ever taking it away."""
    draft = target if target.exists() else Path(tempfile.mkdtemp(dir=target.parent, prefix=".draft-"))
    for file in manifest.files:
        write_private(draft / file, manifest.read(file))
    write_private(draft / MANIFEST, manifest.to_json().encode())
    draft.rename(target)
    sync_folder(target.parent)


def _record(data_dir: Path, choice: Choice) -> None:
    write_private(data_dir / MODELS / CHOSEN, choice.model_dump_json().encode())
    for path in (data_dir / MODELS).iterdir():
        if path.is_dir() and path.name not in (choice.current, choice.previous):
            shutil.rmtree(path)
