"""A model is a folder: ONNX files, a manifest that names and hashes them, and a calibration."""

import hashlib
import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from models.errors import ModelError

SHIPPED = Path(__file__).parent / "weights"


class Network(BaseModel, frozen=True):
    title: str
    file: str
    sha256: str
    size: int

    @property
    def version(self) -> str:
        return self.sha256[:12]


class Manifest(BaseModel, frozen=True):
    folder: Path
    networks: dict[str, Network]
    box_classes: list[str]
    labels: list[str]

    @classmethod
    def load(cls, folder: Path = SHIPPED) -> Self:
        return cls(folder=folder, **json.loads((folder / "manifest.json").read_bytes()))

    @property
    def version(self) -> str:
        """What stored outputs are marked with; outputs of different versions are never compared."""
        return "-".join(network.version for network in self.networks.values())

    def weights(self, name: str) -> bytes:
        path = self.folder / self.networks[name].file
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.networks[name].sha256:
            raise ModelError(f"{path} is not the file that the manifest names. Install priorcheck again.")
        return content
