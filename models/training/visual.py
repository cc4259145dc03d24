"""The visual network: the encoder of a small denoising autoencoder, which says how a film looks.

It sees a film cropped, re-windowed and degraded. From its map of regions the decoder must redraw that crop as it was,
and from its vector the whole film, so neither has any use for the damage.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.datasets.labelled import FilmSet, Labelled
from models.inference.manifest import input_size
from models.training.task import Batch, Task

SIZE, GRID, DEPTH, LENGTH = input_size("visual"), 16, 8, 64
"""The map has GRID x GRID cells of DEPTH numbers, and the vector LENGTH numbers."""
DRAWN = 64
MOST_CROPPED = 0.16
TEMPERATURE, AGREEMENT = 0.15, 0.1


class VisualNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.local = nn.Sequential(_block(1, 24, 4, 4), _block(24, 40, 3, 2), _block(40, 40, 3, 1))
        self.regions = nn.Sequential(nn.Conv2d(40, DEPTH, 1), nn.BatchNorm2d(DEPTH, affine=False))
        self.whole = nn.Sequential(
            *(_block(40, 64, 3, 2), _block(64, 96, 3, 2), _block(96, 128, 3, 2)),
            *(nn.Flatten(), nn.Linear(128 * 4, LENGTH), nn.BatchNorm1d(LENGTH, affine=False)),
        )

    def forward(self, film: Tensor) -> tuple[Tensor, Tensor]:
        local = self.local(_standardised(film))
        return functional.normalize(self.whole(local).float()), self.regions(local).float()


class VisualTask(Task):
    name, size = "visual", SIZE
    steps, batch, rate = 3000, 48, 4e-3

    def __init__(self, network: nn.Module, data: FilmSet, films: Sequence[Labelled]) -> None:
        super().__init__(network, data, films)
        self.unfold = nn.Sequential(nn.Linear(LENGTH, DEPTH * GRID**2), nn.Unflatten(1, (DEPTH, GRID, GRID)))
        scale = DRAWN // GRID
        self.decoder = nn.Sequential(
            nn.Conv2d(DEPTH, 24, 3, padding=1), nn.ReLU(), nn.Conv2d(24, scale**2, 3, padding=1), nn.PixelShuffle(scale)
        )
        # Convolutions this narrow are much quicker so, on a CPU too.
        self.to(memory_format=torch.channels_last)

    @staticmethod
    def build(trunk: str | Path | None = None) -> nn.Module:
        return VisualNetwork()

    def forward(self, batch: Batch, progress: float) -> Tensor:
        films, count = batch["film"], len(batch["film"])
        crops = _cropped(films)
        vectors, regions = self.network(_damaged(torch.cat([films, crops])))
        # A unit vector's numbers are small, and the decoder expects those of the map's size.
        whole = self.decoder(self.unfold(vectors[count:] * LENGTH**0.5))
        redrawing = _error(whole, films) + _error(self.decoder(regions[count:]), crops)
        # Redrawing alone leaves the vectors of two views near each other, but not always nearer than a third film's.
        pairs = vectors[:count] @ vectors[count:].T / TEMPERATURE
        return redrawing + AGREEMENT * functional.cross_entropy(pairs, torch.arange(count, device=films.device))


def _block(given: int, made: int, kernel: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(given, made, kernel, stride, padding=kernel % 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(made), nn.ReLU())


def _standardised(films: Tensor) -> Tensor:
    centred = films - films.mean((2, 3), keepdim=True)
    return centred / (centred.square().mean((2, 3), keepdim=True) + 1e-4).sqrt()


def _error(drawn: Tensor, films: Tensor) -> Tensor:
    return functional.mse_loss(drawn.float(), _standardised(functional.avg_pool2d(films, SIZE // DRAWN)))


def _between(low: float, high: float, films: Tensor) -> Tensor:
    """A number for each film."""
    return low + (high - low) * torch.rand(len(films), 1, 1, 1, device=films.device)


def _cropped(films: Tensor) -> Tensor:
    lost = MOST_CROPPED * torch.rand(len(films), 2, device=films.device)
    moves = torch.cat([torch.diag_embed(1 - lost), (lost * (2 * torch.rand_like(lost) - 1))[..., None]], dim=2)
    # Autocast would round the positions to whole pixels.
    with torch.autocast(films.device.type, enabled=False):
        grid = functional.affine_grid(moves, list(films.shape), align_corners=False)
        return functional.grid_sample(films, grid, padding_mode="border", align_corners=False)


def _damaged(films: Tensor) -> Tensor:
    """Another window and gamma, and the noise and lost greys of lossy encoding."""
    low, high = _between(-0.05, 0.15, films), _between(0.85, 1.05, films)
    films = ((films - low) / (high - low)).clamp(1e-4, 1) ** _between(-0.55, 0.55, films).exp()
    levels = _between(48, 256, films)
    return (films * levels + torch.rand_like(films[:1])).floor() / levels
