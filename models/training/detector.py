"""The findings network: a Faster R-CNN of fixed shapes, with film-level labels and a map of the anatomy."""

import itertools
import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import roi_align

from models.inference.manifest import input_size
from models.training import trunk
from models.training.detection import corners, picked, shifted

SIZE, CHANNELS, PROPOSALS = input_size("findings"), 128, 64
GRID = SIZE // trunk.PATCH
LEVELS = [5, 8, 11]
"""The trunk's blocks whose outputs are merged."""
CLASSES, LABELS, ORGANS = 6, 16, 4
ANCHOR_SIZES = [
    (side / math.sqrt(tall), side * math.sqrt(tall)) for side in (0.06, 0.12, 0.2, 0.32) for tall in (0.6, 1, 1.8)
]
POOLED, CONTEXT, UPSAMPLING = 5, 1.3, 4


class FindingsNetwork(nn.Module):
    anchors: Tensor

    def __init__(self, weights: str | Path | None = None) -> None:
        super().__init__()
        self.trunk = trunk.grey_trunk(SIZE, weights, drop_path=0.2)
        self.lateral = nn.ModuleList(nn.Conv2d(trunk.WIDTH, CHANNELS, 1) for _ in LEVELS)
        self.mix = nn.Sequential(nn.GroupNorm(8, CHANNELS), nn.ReLU(), _convolution(CHANNELS, CHANNELS), nn.ReLU())
        self.rpn = RPNHead(CHANNELS, len(ANCHOR_SIZES))
        self.roi, self.roi_out = TwoMLPHead(CHANNELS * POOLED**2, 256), nn.Linear(256, 4 + CLASSES)
        self.semantic = nn.Sequential(nn.LayerNorm(2 * trunk.WIDTH), nn.Linear(2 * trunk.WIDTH, 128))
        self.labels = nn.Sequential(nn.Dropout(0.2), nn.Linear(128, LABELS))
        self.anatomy = nn.Sequential(
            _convolution(CHANNELS, 64), nn.ReLU(), _convolution(64, ORGANS * UPSAMPLING**2), nn.PixelShuffle(UPSAMPLING)
        )
        # Findings are rare, so an untrained network starts by seeing none.
        nn.init.constant_(self.rpn.cls_logits.bias, -4.5)
        nn.init.normal_(self.roi_out.weight, std=0.001)
        nn.init.zeros_(self.roi_out.bias[:4])
        nn.init.constant_(self.roi_out.bias[4:], -3)
        middles = [(cell + 0.5) / GRID for cell in range(GRID)]
        anchors = [(x, y, *size) for y, x, size in itertools.product(middles, middles, ANCHOR_SIZES)]
        self.register_buffer("anchors", torch.tensor(anchors), persistent=False)

    def forward(self, film: Tensor) -> tuple[Tensor, ...]:
        cells, semantic = self.describe(film)
        proposals = self.propose(*self.score_anchors(cells))
        offsets, logits = self.refine(cells, proposals)
        boxes, labels = corners(shifted(proposals, offsets)).clamp(0, 1), self.labels(semantic).sigmoid()
        return boxes, logits.sigmoid(), labels, functional.normalize(semantic), self.anatomy(cells).softmax(1)

    def describe(self, film: Tensor) -> tuple[Tensor, Tensor]:
        """A map of features, and a vector for the whole film."""
        maps = self.trunk.forward_intermediates(trunk.standardise(film), LEVELS, norm=True, intermediates_only=True)
        assert isinstance(maps, list)
        merged = sum(layer(level) for layer, level in zip(self.lateral, maps, strict=True))
        return self.mix(merged), self.semantic(torch.cat([maps[-1].mean((2, 3)), maps[-1].amax((2, 3))], 1))

    def score_anchors(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """For each anchor, the log odds that something is there, and the offsets to it."""
        (odds,), (offsets,) = self.rpn([cells])
        count = len(ANCHOR_SIZES) * GRID**2
        odds, offsets = odds.permute(0, 2, 3, 1), offsets.permute(0, 2, 3, 1)
        return odds.reshape(-1, count).float(), offsets.reshape(-1, count, 4).float()

    def propose(self, odds: Tensor, offsets: Tensor) -> Tensor:
        """The best anchor of each of the best cells."""
        best, shapes = odds.reshape(-1, GRID**2, len(ANCHOR_SIZES)).max(2)
        cells = best.topk(PROPOSALS).indices
        chosen = cells * len(ANCHOR_SIZES) + shapes.gather(1, cells)
        return shifted(self.anchors[chosen], picked(offsets, chosen)).detach()

    def refine(self, cells: Tensor, proposals: Tensor) -> tuple[Tensor, Tensor]:
        """For each proposal, the offsets to a better box and each class's log odds."""
        # Counted so, and not by `len`, the size of the batch stays open in the exported graph.
        film_numbers = torch.ones_like(proposals[..., :1]).cumsum(0) - 1
        seen = corners(torch.cat([proposals[..., :2], CONTEXT * proposals[..., 2:]], -1))
        regions = torch.cat([film_numbers, GRID * seen], -1).flatten(0, 1)
        pooled = roi_align(cells.float(), regions, POOLED, sampling_ratio=2, aligned=True)
        answers = self.roi_out(self.roi(pooled)).float().view(-1, proposals.shape[1], 4 + CLASSES)
        return 0.2 * answers[..., :4], answers[..., 4:]


def _convolution(given: int, made: int) -> nn.Conv2d:
    return nn.Conv2d(given, made, 3, padding=1)
