"""A model is a folder: ONNX files, a manifest that names and hashes them, and a calibration. None of it is code."""

import hashlib
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError

from models.errors import ModelError

SHIPPED = Path(__file__).parents[1] / "weights"
MANIFEST = "manifest.json"
GATE = "gate"
"""An earlier identity network. A model that has one takes all but the identity vector from it."""
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Training(BaseModel, frozen=True):
    """What a network learned from, and how. It names no patient."""

    data: str
    films: int
    patients: int
    left_out: dict[str, int]
    start: str
    steps: int
    batch: int
    rate: float
    seed: int


class Network(BaseModel, frozen=True):
    title: str
    file: FileName
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    size: int
    training: Training | None = None

    @property
    def version(self) -> str:
        return self.sha256[:12]


class Manifest(BaseModel, frozen=True):
    folder: Path = Field(SHIPPED, exclude=True)
    networks: dict[str, Network]
    box_classes: list[str]
    labels: list[str]
    base: Path | None = None
    """The model that gave the networks which were not trained, if not the shipped one."""
    films: Path | None = None
    """The folder that the new networks learned from, if not the node's store."""
    calibration: dict[FileName, str] = {}
    """The hash of each of its files."""
    figures: dict[str, float] = {}

    @classmethod
    def load(cls, folder: Path = SHIPPED) -> Self:
        try:
            manifest = cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise ModelError(
                f"{folder} is not a model: it has no {MANIFEST}.\nName a folder that `priorcheck models export` wrote."
            ) from None
        except ValidationError as error:
            first = error.errors()[0]
            raise ModelError(
                f"{folder / MANIFEST} is damaged: {' '.join(map(str, first['loc']))} {first['msg']}.\n{_remedy(folder)}"
            ) from None
        if missing := {"identity", "findings", "visual"} - manifest.networks.keys():
            raise ModelError(f"{folder / MANIFEST} names no {min(missing)} network.\n{_remedy(folder)}")
        return manifest.model_copy(update={"folder": SHIPPED if folder.samefile(SHIPPED) else folder})

    def save(self) -> None:
        draft = self.folder / f".{MANIFEST}"
        draft.write_text(self.model_dump_json(indent=2, exclude_defaults=True) + "\n", "utf-8")
        draft.replace(self.folder / MANIFEST)

    @property
    def version(self) -> str:
        """What stored outputs are marked with; outputs of different versions are never compared."""
        return "-".join(network.version for network in self.networks.values())

    @property
    def files(self) -> dict[str, str]:
        """Each with its hash."""
        return {network.file: network.sha256 for network in self.networks.values()} | self.calibration

    def differs(self, other: "Manifest", name: str) -> bool:
        """Whether the two have different weights for a network."""
        return name not in other.networks or self.networks[name].sha256 != other.networks[name].sha256

    def weights(self, name: str) -> bytes:
        return self.read(self.networks[name].file)

    def read(self, file: str) -> bytes:
        content = (self.folder / file).read_bytes()
        if digest(content) != self.files[file]:
            raise ModelError(f"{self.folder / file} is not the file that the manifest names.\n{_remedy(self.folder)}")
        return content


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _remedy(folder: Path) -> str:
    return "Install priorcheck again." if folder == SHIPPED else "Copy or export the model again, or use `shipped`."
