"""A run is a folder: what was asked for, the films that were kept, the learning curve, and the weights."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from models.datasets.labelled import Labelled
from models.errors import ModelError
from models.inference.manifest import Training

PLAN, KEPT, CHECKPOINT, WEIGHTS = "run.json", "films.txt", "checkpoint.pt", "weights.pt"
CURVE, CURVE_PICTURE = "curve.csv", "curve.png"


class Plan(BaseModel, frozen=True):
    network: str
    films: Path | None
    """None is the node's store."""
    start: str
    """`shipped`, `trunk`, `scratch`, a model's folder or a trunk's file."""
    steps: int
    batch: int
    rate: float
    freeze: int
    seed: int

    @property
    def base(self) -> Path | None:
        """The model that it starts from, if not the shipped one."""
        return path if (path := Path(self.start)).is_absolute() and path.is_dir() else None


class Run(BaseModel, frozen=True):
    folder: Path
    plan: Plan
    training: Training

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / PLAN).read_bytes()).model_copy(update={"folder": folder})
        except (FileNotFoundError, ValidationError):
            raise ModelError(f"{folder} holds no training run.\nName the --out of `priorcheck models train`.") from None

    def begin(self, films: Iterable[Labelled]) -> None:
        (self.folder / KEPT).write_text("".join(f"{mark(film)}\n" for film in films), "ascii")
        draft = self.folder / f".{PLAN}"
        draft.write_text(self.model_dump_json(indent=2) + "\n", "utf-8")
        draft.replace(self.folder / PLAN)

    @property
    def finished(self) -> bool:
        return (self.folder / WEIGHTS).exists()

    def kept(self, films: Iterable[Labelled]) -> list[Labelled]:
        """Those of `films` that the run began with, in that order. A store may have gained or lost some since."""
        present = {mark(film): film for film in films}
        return [present[each] for each in (self.folder / KEPT).read_text("ascii").split() if each in present]

    def check_plan(self, plan: Plan) -> None:
        for name, value in self.plan:
            if value != getattr(plan, name):
                raise ModelError(
                    f"the run in {self.folder} began with {name} {value}, not {getattr(plan, name)}.\n"
                    "Give the same options to carry on with it, or choose another --out."
                )


def mark(film: Labelled) -> str:
    """Stands for a film where its name, which may be a patient's, must not."""
    return hashlib.sha256(f"{film.film}\n{film.patient}".encode(errors="replace")).hexdigest()[:16]
