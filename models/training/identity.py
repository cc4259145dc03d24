"""The identity network: who is on a film, what the header should say of them, and how the film lies."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.datasets.labelled import FilmSet, Labelled, by_patient
from models.inference.manifest import POSES, Manifest, input_size
from models.training import augment, trunk
from models.training.devices import from_every_process, full_precision
from models.training.task import Batch, Sampler, Task, weighted

SIZE, TRAITS, LENGTH = input_size("identity"), Manifest.load().traits, 256
MALE, AGE, AP, INVERTED = map(TRAITS.names.index, ("male", "age", "ap", "inverted"))
MARGIN, SHARPNESS, TEMPERATURE = 0.35, 32, 0.06
CENTRE_RATE, CENTRE_LENGTH = 15, 0.5
# Two changed copies of one film teach less than two films do.
SINGLE_FILM, MOST_COUNTED = 0.2, 25
POSED = 0.11
FEWEST_TO_NORMALISE = 32


class IdentityNetwork(nn.Module):
    def __init__(self, weights: str | Path | None = None) -> None:
        super().__init__()
        self.trunk = trunk.grey_trunk(SIZE, weights, drop_path=0.1)
        pooled = 2 * trunk.WIDTH
        linear = nn.Linear(pooled, LENGTH, bias=False)
        self.embed = nn.Sequential(nn.BatchNorm1d(pooled), linear, nn.BatchNorm1d(LENGTH))
        self.traits = nn.Sequential(nn.Linear(pooled, 256), nn.ReLU(), nn.Linear(256, 4 + POSES))

    def forward(self, film: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens = self.trunk.forward_features(trunk.standardise(film))
        features = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
        return functional.normalize(self.embed(features).float()), self.traits(features).float(), features


class IdentityTask(Task):
    """A batch is pairs of one patient's films. Each must lie nearest its partner, and nearest its patient's centre."""

    name, size = "identity", SIZE
    steps, batch, rate = 4000, 256, 2e-4
    needs = "a patient ID"
    personal = "centres", "placed"
    placed: Tensor

    def __init__(self, network: nn.Module, data: FilmSet, films: Sequence[Labelled]) -> None:
        super().__init__(network, data, films)
        self._numbers = {patient: number for number, patient in enumerate(dict.fromkeys(f.patient for f in films))}
        self.centres = nn.Parameter(CENTRE_LENGTH * functional.normalize(torch.randn(len(self._numbers), LENGTH)))
        self.register_buffer("placed", torch.zeros(len(self._numbers), dtype=torch.bool))

    @staticmethod
    def build(trunk: str | Path | None = None) -> nn.Module:
        return IdentityNetwork(trunk)

    @property
    def side(self) -> int:
        """A little larger than the input, so that zooming in loses no detail."""
        return SIZE * 8 // 7

    @staticmethod
    def usable(data: FilmSet, films: Sequence[Labelled]) -> list[Labelled]:
        return [film for film in films if film.patient]

    def sampler(self, films: Sequence[Labelled]) -> Sampler:
        histories = by_patient(films)
        patients = weighted([math.sqrt(min(len(own), MOST_COUNTED)) if own[1:] else SINGLE_FILM for own in histories])

        def draw(random: np.random.Generator, count: int) -> list[Labelled]:
            # Twice as many as are needed are drawn, so that different patients can come first.
            drawn = patients(random, count)
            chosen = [histories[index] for index in [*dict.fromkeys(drawn), *drawn][: max(count // 2, 1)]]
            return [own[index] for own in chosen for index in random.choice(len(own), 2, replace=len(own) < 2)]

        return draw

    def targets(self, films: Sequence[Labelled]) -> Batch:
        owners = [film.patient for film in films]
        return {
            "centre": torch.tensor([self._numbers.get(owner, -1) for owner in owners]),
            "patient": torch.tensor([owners.index(owner) for owner in owners]),
            "traits": torch.tensor([_traits_of(film) for film in films]),
        }

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        centres = {"params": [self.centres], "lr": CENTRE_RATE * rate, "weight_decay": trunk.DECAY}
        return [*trunk.layered_groups(self.network, rate), centres]

    def forward(self, batch: Batch, progress: float) -> Tensor:
        count = len(batch["film"])
        with full_precision(batch["film"]):
            films, poses, inverted = _posed(_retaken(batch["film"]))
        # The statistics of a few films would spoil those that the network came with.
        self.network.get_submodule("embed").train(self.training and count >= FEWEST_TO_NORMALISE)
        vectors, traits, _ = self.network(films)
        with full_precision(films):
            loss = _pair_loss(vectors[:count], batch["patient"]) + _header_loss(traits[:count], batch["traits"])
            loss += 2 * functional.binary_cross_entropy_with_logits(traits[:, INVERTED], inverted.float())
            loss += 4 * functional.cross_entropy(traits[:, -POSES:], poses)
            if self.training:
                loss += self._centre_loss(vectors[:count], batch["centre"], MARGIN * min(5 * progress, 1))
        return loss

    def _centre_loss(self, vectors: Tensor, patients: Tensor, margin: float) -> Tensor:
        """CosFace."""
        self._place(from_every_process(vectors.detach()), from_every_process(patients))
        cosines = vectors @ functional.normalize(self.centres).T
        margins = torch.zeros_like(cosines).scatter_(1, patients[:, None], margin)
        return functional.cross_entropy(SHARPNESS * (cosines - margins), patients)

    @torch.no_grad()
    def _place(self, vectors: Tensor, patients: Tensor) -> None:
        """A centre starts among its patient's first films: a random one would drag a trained network away."""
        means = functional.normalize((patients[:, None] == patients).float() @ vectors)
        self.centres[patients] = torch.where(self.placed[patients, None], self.centres[patients], CENTRE_LENGTH * means)
        self.placed[patients] = True


def _traits_of(film: Labelled) -> list[float]:
    known = {
        "male": math.nan if film.sex is None else float(film.sex == "M"),
        "age": math.nan if film.age is None else (film.age - TRAITS.age_middle) / TRAITS.age_spread,
        "ap": math.nan if film.view is None else float(film.view == "AP"),
    }
    return [known.get(name, math.nan) for name in TRAITS.names]


def _retaken(films: Tensor) -> Tensor:
    films = augment.warp(films, augment.random_moves(films, degrees=20, zoom=0.25, shift=0.15), SIZE, elastic=0.015)
    films = augment.cables(augment.hidden(augment.other_maker(films), 0.4), 0.5)
    return augment.multiscale(augment.collimator_edges(films, 0.3), 0.55)


def _posed(films: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The films and then copies of a few, turned or mirrored; each one's pose; and which have inverted greys."""
    poses = torch.randint(1, POSES, (math.ceil(POSED * len(films)),)).tolist()
    posed = zip(films[::2], poses, strict=False)
    copies = [torch.rot90(film.flip(-1) if pose >= 4 else film, pose % 4, (-2, -1)) for film, pose in posed]
    numbers = torch.tensor([0] * len(films) + poses, device=films.device)
    inverted = torch.rand(len(numbers), device=films.device) < torch.where(numbers > 0, 0.3, 0.01)
    films = torch.cat([films, torch.stack(copies)])
    return torch.where(inverted[:, None, None, None], 1 - films, films), numbers, inverted


def _pair_loss(vectors: Tensor, patients: Tensor) -> Tensor:
    partners = torch.arange(len(vectors), device=vectors.device) ^ 1
    # Neither a film itself, nor another of its patient's, is a stranger to it.
    own = (patients[:, None] == patients).scatter(1, partners[:, None], False)
    return functional.cross_entropy((vectors @ vectors.T / TEMPERATURE).masked_fill(own, -math.inf), partners)


def _header_loss(traits: Tensor, truth: Tensor) -> Tensor:
    known = (~truth.isnan()).sum(0).clamp(min=1)
    either = trunk.known_binary_losses(traits[:, [MALE, AP]], truth[:, [MALE, AP]]).sum(0) / known[[MALE, AP]]
    years = (traits[:, AGE] - truth[:, AGE].nan_to_num()).abs() * ~truth[:, AGE].isnan()
    return either.sum() + 2 * years.sum() / known[AGE]
