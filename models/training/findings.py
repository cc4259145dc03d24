"""How the findings network learns: from whatever boxes, labels and masks each film has."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_convert, sigmoid_focal_loss

from models.datasets.labelled import FilmSet, Labelled
from models.datasets.truth import boxes_of, check_labels, labels_of, trust_in_absence
from models.inference.manifest import Manifest
from models.training import augment, trunk
from models.training.detection import moved, of_whole_image, offsets_to, overlaps, picked, shifted
from models.training.detector import CLASSES, ORGANS, SIZE, FindingsNetwork
from models.training.devices import full_precision
from models.training.task import Batch, Sampler, Task, weighted
from models.training.weights import load_weights

MOST_BOXES = 12
# Films with boxes are few. Those with neither labels nor a class are unlike the rest, and teach only their boxes.
BOXED, UNLABELLED = 3, 0.3
TRACED = 1 / 13
"""The share of a batch, at its end, that teaches the anatomy."""
MIRRORED = 0.3


class FindingsTask(Task):
    """Where no film has a mask, the shipped network's own maps are learned, so that the anatomy is not forgotten."""

    name, size = "findings", SIZE
    steps, batch, rate = 3500, 52, 1e-4
    needs = "labels or boxes, and at least 512 px"
    network: FindingsNetwork

    def __init__(self, network: nn.Module, data: FilmSet, films: Sequence[Labelled]) -> None:
        super().__init__(network, data, films)
        self._labels = Manifest.load().labels

    @staticmethod
    def build(trunk: str | Path | None = None) -> nn.Module:
        return FindingsNetwork(trunk)

    @staticmethod
    def usable(data: FilmSet, films: Sequence[Labelled]) -> list[Labelled]:
        check_labels(films, Manifest.load().labels)
        large = [film for film in films if film.full_size]
        supervised = [film for film in large if _says_something(data, film)]
        only_traced = [film for film in large if data.has_mask(film) and not _says_something(data, film)]
        return supervised and supervised + only_traced

    def sampler(self, films: Sequence[Labelled]) -> Sampler:
        traced = [film for film in films if self.data.has_mask(film)] or films
        supervised = weighted([self._weight(film) for film in films])

        def draw(random: np.random.Generator, count: int) -> list[Labelled]:
            last = [traced[index] for index in random.integers(len(traced), size=_traced(count))]
            return [films[index] for index in supervised(random, count - len(last))] + last

        return draw

    def targets(self, films: Sequence[Labelled]) -> Batch:
        supervised, traced = films[: -_traced(len(films))], films[-_traced(len(films)) :]
        boxes, classes = torch.zeros(len(supervised), MOST_BOXES, 4), torch.full((len(supervised), MOST_BOXES), -1)
        for row, film in enumerate(supervised):
            for column, (number, box) in enumerate(self._boxes(film)[:MOST_BOXES]):
                boxes[row, column], classes[row, column] = torch.tensor(box), number
        targets = {
            "boxes": box_convert(boxes, "xyxy", "cxcywh"),
            "classes": classes,
            "trust": torch.tensor([trust_in_absence(film, self.data.drawn.get(film.film, ())) for film in supervised]),
            "labels": torch.tensor([labels_of(film, self._labels) for film in supervised]),
        }
        if self.data.has_mask(traced[0]):
            masks = [cv2.resize(self.data.mask(film), (SIZE, SIZE), interpolation=cv2.INTER_NEAREST) for film in traced]
            targets["masks"] = torch.from_numpy(np.stack(masks))
        return targets

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        return trunk.layered_groups(self.network, rate)

    def forward(self, batch: Batch, progress: float) -> Tensor:
        count, films = len(batch["boxes"]), batch["film"]
        with full_precision(films):
            moves = augment.random_moves(films, degrees=12, zoom=0.2, shift=0.15)
            moves[:count, 0] *= torch.where(torch.rand(count, 1, device=films.device) < MIRRORED, -1, 1)
            plain = augment.warp(films, moves, SIZE)
            films = augment.other_maker(plain)
            films[count:] = augment.hidden(films[count:], 0.5)
            moves = of_whole_image(moves, batch["crop"])
            boxes = moved(batch["boxes"], moves[:count])
        cells, semantic = self.network.describe(films)
        odds, offsets = self.network.score_anchors(cells[:count])
        proposals = torch.cat([self.network.propose(odds, offsets), self._near(boxes, batch["classes"] >= 0)], 1)
        refined, logits = self.network.refine(cells[:count], proposals)
        labels, anatomy = self.network.labels(semantic[:count]), self.network.anatomy(cells[count:]).float()
        with full_precision(films):
            if "masks" in batch:
                organs = _organs(batch["masks"], moves[count:], anatomy.shape[-1])
            else:
                organs = self._teacher(plain[count:])[-1]
            return (
                _anchor_loss(self.network.anchors.expand(count, -1, -1), odds, offsets, boxes, batch)
                + _proposal_loss(proposals, logits, refined, boxes, batch)
                + 0.7 * trunk.known_binary_losses(labels, batch["labels"]).sum() / count
                + 2 * functional.cross_entropy(anatomy, organs)
            )

    @cached_property
    def _teacher(self) -> nn.Module:
        # Its first weights are random, and must not use up the numbers that the step was seeded for.
        with torch.random.fork_rng(devices=[]):
            trainer = load_weights(FindingsNetwork(), Manifest.load().weights(self.name))
        return trainer.to(self.network.anchors.device).eval().requires_grad_(False)

    def _boxes(self, film: Labelled) -> list[tuple[int, Any]]:
        return boxes_of(film, self.data.drawn.get(film.film, ()))

    def _weight(self, film: Labelled) -> float:
        labelled = 1 if film.labels or film.rsna_class else UNLABELLED if _says_something(self.data, film) else 1e-9
        return labelled * (BOXED if self._boxes(film) else 1)

    def _near(self, boxes: Tensor, real: Tensor) -> Tensor:
        """Two more proposals near each drawn box, so that the box head learns before the proposals are good."""
        boxes, real, anchors = boxes.repeat(1, 2, 1), real.repeat(1, 2), self.network.anchors
        anywhere = anchors[torch.randint(len(anchors), real.shape, device=real.device)]
        return torch.where(real[..., None], shifted(boxes, 0.12 * torch.randn_like(boxes)), anywhere)


def _says_something(data: FilmSet, film: Labelled) -> bool:
    return bool(film.labels or film.rsna_class or film.boxed_by or film.film in data.drawn)


def _traced(count: int) -> int:
    return math.ceil(count * TRACED - 1e-9)


def _organs(masks: Tensor, moves: Tensor, side: int) -> Tensor:
    """Each organ's share of each cell, after the background's."""
    layers = torch.stack([masks == organ for organ in range(1, ORGANS)], 1).float()
    organs = augment.warp(layers, moves, side)
    return torch.cat([(1 - organs.sum(1, keepdim=True)).clamp(min=0), organs], 1)


def _anchor_loss(anchors: Tensor, odds: Tensor, offsets: Tensor, boxes: Tensor, batch: Batch) -> Tensor:
    shared = overlaps(anchors, boxes) * (batch["classes"] >= 0)[:, None]
    best, nearest = shared.max(2)
    # However small or odd a box, the anchors that fit it best must learn it.
    on_box = (best >= 0.5) | ((shared >= 0.9 * shared.amax(1, keepdim=True)) & (shared > 0.05)).any(2)
    weights = torch.where(on_box, 1, (best < 0.3) * (batch["trust"].mean(1, keepdim=True) + 0.1))
    finding: Tensor = (weights * sigmoid_focal_loss(odds, on_box.float())).sum()
    placing = _misplacement(offsets, anchors, picked(boxes, nearest))[on_box].sum()
    return (finding + placing) / on_box.sum().clamp(min=8)


def _proposal_loss(proposals: Tensor, logits: Tensor, offsets: Tensor, boxes: Tensor, batch: Batch) -> Tensor:
    shared = overlaps(proposals, boxes) * (batch["classes"] >= 0)[:, None]
    membership = batch["classes"][:, None, :, None] == torch.arange(CLASSES, device=boxes.device)
    by_class = (shared[..., None] * membership).amax(2)
    # The score to learn rises with the overlap, so that it also says how well the box fits.
    scores, weights = ((by_class - 0.25) / 0.3).clamp(0, 1), torch.where(by_class > 0.25, 1, batch["trust"][:, None])
    naming = functional.binary_cross_entropy_with_logits(logits, scores, weights, reduction="sum")
    best, nearest = shared.max(2)
    placing = _misplacement(offsets, proposals, picked(boxes, nearest))[best > 0.4].sum()
    return (0.5 * naming + placing) / (best > 0.4).sum().clamp(min=16)


def _misplacement(offsets: Tensor, boxes: Tensor, goals: Tensor) -> Tensor:
    return (offsets - offsets_to(goals, boxes)).abs().sum(2)
