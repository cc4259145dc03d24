"""A model is a folder: ONNX files, a manifest that names and hashes them, and a calibration. None of it is code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, NamedTuple, Self, TypeVar

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError, field_validator

from models.errors import ModelError

SHIPPED = Path(__file__).parents[1] / "weights"
MANIFEST = "manifest.json"
GATE = "gate"
"""An earlier identity network. A model that has one takes all but the identity vector from it."""
OUTPUTS = {
    "identity": ("identity", "traits", "features"),
    "findings": ("boxes", "scores", "labels", "semantic", "anatomy"),
    "visual": ("visual", "regions"),
}
"""What each network's file must return, in this order, for its one input `film`."""
POSES = 8
Parsed = TypeVar("Parsed", bound=BaseModel)
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Versions(NamedTuple):
    """The start of each network's hash. Outputs of different versions of one network are never compared."""

    identity: str
    findings: str = ""
    visual: str = ""
    gate: str = ""

    @classmethod
    def parse(cls, joined: str) -> Self:
        return cls(*joined.split("-"))

    def __str__(self) -> str:
        return "-".join(filter(None, self))

    @property
    def retrieval(self) -> str:
        """Those of the networks behind a retrieval vector."""
        return f"{self.findings}-{self.visual}"


class Traits(BaseModel, frozen=True):
    """What the columns of the output `traits` mean. After the named ones come the log odds of the `POSES` poses."""

    names: list[str]
    age_middle: float
    age_spread: PositiveFloat
    """An age in years is `age_middle` plus the column `age` times this."""

    @field_validator("names")
    @classmethod
    def _complete(cls, names: list[str]) -> list[str]:
        if sorted(names) != ["age", "ap", "inverted", "male"]:
            raise ValueError("must be age, ap, inverted and male, in the network's order")
        return names


UNSTATED_TRAITS = Traits(names=["male", "age", "ap", "inverted"], age_middle=50, age_spread=20)
"""For the manifests and analyses that 0.1.0 wrote, which do not say."""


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
    size: PositiveInt
    """The side of its input, in pixels."""
    training: Training | None = None

    @property
    def version(self) -> str:
        return self.sha256[:12]


class Manifest(BaseModel, frozen=True):
    folder: Path = Field(SHIPPED, exclude=True)
    networks: dict[str, Network]
    traits: Traits = UNSTATED_TRAITS
    box_classes: list[str]
    labels: list[str]
    """The columns of the outputs `scores` and `labels`."""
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
            manifest = read_json(cls, folder / MANIFEST)
        except (FileNotFoundError, NotADirectoryError):
            raise ModelError(
                f"{folder} is not a model: it has no {MANIFEST}.\nName a folder that `priorcheck models export` wrote."
            ) from None
        if missing := OUTPUTS.keys() - manifest.networks.keys():
            raise ModelError(f"{folder / MANIFEST} names no {min(missing)} network.\n{_remedy(folder)}")
        return manifest.model_copy(update={"folder": SHIPPED if folder.samefile(SHIPPED) else folder})

    def to_json(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True) + "\n"

    def save(self) -> None:
        draft = self.folder / f".{MANIFEST}"
        draft.write_text(self.to_json(), "utf-8")
        draft.replace(self.folder / MANIFEST)

    @property
    def versions(self) -> Versions:
        return Versions(*(self.networks[name].version for name in Versions._fields if name in self.networks))

    @property
    def version(self) -> str:
        return str(self.versions)

    def check_tensors(self, name: str, widths: Mapping[str, int | str]) -> None:
        """Refuse a file whose input and outputs, each given with its last dimension, are not those described here."""
        traits, size = len(self.traits.names) + POSES, self.networks[name].size
        stated = {"film": size, "traits": traits, "labels": len(self.labels)}
        names = ["film", *OUTPUTS.get(name, OUTPUTS["identity"])]
        faults = [f"the tensors {', '.join(widths)}, and not {', '.join(names)}"] * (list(widths) != names)
        for tensor, width in widths.items():
            if isinstance(width, int) and width != stated.get(tensor, width):
                faults.append(f"a `{tensor}` of {width}, where the manifest says {stated[tensor]}")
        if faults:
            raise ModelError(f"{self.folder / self.networks[name].file} has {faults[0]}.\n{_remedy(self.folder)}")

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


def input_size(name: str) -> int:
    """That of the shipped network. Training builds its networks to take the same."""
    return Manifest.load().networks[name].size


def read_json(kind: type[Parsed], path: Path) -> Parsed:
    """One of a model's JSON files."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{' '.join(map(str, first['loc']))} {first['msg'].removeprefix('Value error, ')}"
        raise ModelError(f"{path} is damaged: {fault}.\n{_remedy(path.parent)}") from None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _remedy(folder: Path) -> str:
    return "Install priorcheck again." if folder == SHIPPED else "Copy or export the model again, or use `shipped`."
