"""Random changes to a batch of films, made on its device, so that a network learns what other rooms would show it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from models.training.trunk import standardise


def random_moves(films: Tensor, degrees: float, zoom: float, shift: float) -> Tensor:
    """For each film, a 2 x 3 map from places in the result to places in the film, both from -1 to 1."""

    def within(limit: float) -> Tensor:
        return _each(films, -limit, limit).flatten()

    angle = within(math.radians(degrees)) * _each(films, 0, 1).flatten()
    scale, aspect = within(zoom).exp(), within(zoom / 2).exp()
    wide, tall = scale * aspect, scale / aspect
    top = torch.stack([angle.cos() * wide, -angle.sin() * tall, within(shift)], 1)
    bottom = torch.stack([angle.sin() * wide, angle.cos() * tall, within(shift)], 1)
    return torch.stack([top, bottom], 1)


def warp(films: Tensor, moves: Tensor, side: int, elastic: float = 0) -> Tensor:
    grid = functional.affine_grid(moves, [len(films), 1, side, side], align_corners=False)
    if elastic:
        grid = grid + elastic * _field(films, 5, side, channels=2).permute(0, 2, 3, 1)
    return functional.grid_sample(films, grid, align_corners=False)


def other_maker(films: Tensor) -> Tensor:
    """Another tone curve, local contrast, sharpness, evenness of exposure, noise and window."""
    side = films.shape[-1]
    films = films.clamp(1e-4, 1) ** _each(films, -0.6, 0.6).exp()
    films = films + _each(films, -0.1, 0.1) * torch.sin(math.tau * films)
    broad = _resized(functional.adaptive_avg_pool2d(films, 16), side)
    films = films + _some(films, 0.6) * _each(films, -0.2, 1) * (films - broad)
    soft = functional.avg_pool2d(films, 3, 1, 1, count_include_pad=False)
    films = films + _some(films, 0.6) * _each(films, -1, 1.5) * (films - soft)
    films = films * (1 + _some(films, 0.5) * 0.08 * _field(films, 4, side))
    films = films + _some(films, 0.4) * _each(films, 0, 0.02) * torch.randn_like(films)
    return ((films - _each(films, -0.1, 0.1)) * _each(films, 0.85, 1.2)).clamp(0, 1)


def multiscale(films: Tensor, share: float) -> Tensor:
    """A modern detector's processing: faint detail lifted at each scale of a pyramid, and broad tones flattened."""
    coarse, details, compression = films, [], _each(films, -0.6, 0)
    for _ in range(4):
        finer, coarse = coarse, functional.avg_pool2d(coarse, 2)
        detail = finer - _resized(coarse, finer.shape[-1])
        details.append(detail * _each(films, -0.3, 0.5).exp() * ((detail.abs() + 0.004) / 0.03) ** compression)
    rebuilt = coarse - _each(films, 0, 0.65) * _resized(functional.avg_pool2d(coarse, 2), coarse.shape[-1])
    for detail in reversed(details):
        rebuilt = _resized(rebuilt, detail.shape[-1]) + detail
    windowed = standardise(rebuilt) * _each(films, 0.1, 0.22) + _each(films, 0.4, 0.6)
    return films.lerp(windowed.clamp(0, 1), _some(films, share))


def cables(films: Tensor, share: float) -> Tensor:
    """Up to four, each drawn along the line where a smooth field is zero."""
    side = films.shape[-1]
    fields = _field(films, 4, side, channels=4, mode="bicubic")
    slopes = torch.hypot(*torch.gradient(fields, dim=(2, 3))) + 1e-4
    lines = torch.exp(-(fields / slopes / _each(fields, 0.4, 1.1)).square())
    brightest = (lines * _each(fields, 0.04, 0.3) * _some(fields, 0.5)).amax(1, keepdim=True)
    return (films + brightest * _some(films, share) * (_field(films, 4, side) + 0.7).clamp(0, 1)).clamp(0, 1)


def collimator_edges(films: Tensor, share: float) -> Tensor:
    across, down = _places(films)
    for _ in range(2):
        angle = _each(films, 0, 4).floor() * math.pi / 2 + _each(films, -0.2, 0.2)
        past_edge = angle.cos() * across + angle.sin() * down - _each(films, 0.65, 1)
        films = films.lerp(_each(films, 0, 1), (80 * past_edge).sigmoid() * _some(films, share))
    return films


def hidden(films: Tensor, share: float) -> Tensor:
    """A patch of haze, perhaps mottled, as disease gives, and a blanked rectangle."""

    def region(least: float, most: float) -> list[Tensor]:
        return [(axis - _each(films, -0.8, 0.8)) / _each(films, least, most) for axis in _places(films)]

    across, down = region(0.16, 0.6)
    haze = torch.exp(-(across.square() + down.square()).square()) * _each(films, 0.4, 1) * _some(films, share)
    mottle = 1 + 0.3 * _some(films, 0.5) * _field(films, 40, films.shape[-1])
    films = films.lerp(_each(films, 0.5, 0.9), (haze * mottle).clamp(0, 1))
    across, down = region(0.1, 0.5)
    return films.lerp(_each(films, 0, 1), ((across.abs() < 1) & (down.abs() < 1)) * _some(films, share))


def _each(films: Tensor, low: float, high: float) -> Tensor:
    """A number for each film and channel."""
    return films.new_empty(*films.shape[:2], 1, 1).uniform_(low, high)


def _some(films: Tensor, share: float) -> Tensor:
    return (_each(films, 0, 1) < share).float()


def _field(films: Tensor, knots: int, side: int, channels: int = 1, mode: str = "bilinear") -> Tensor:
    noise = films.new_empty(len(films), channels, knots, knots).normal_()
    return functional.interpolate(noise, side, mode=mode, align_corners=True)


def _resized(films: Tensor, side: int) -> Tensor:
    return functional.interpolate(films, side, mode="bilinear")


def _places(films: Tensor) -> tuple[Tensor, Tensor]:
    axis = torch.linspace(-1, 1, films.shape[-1], device=films.device)
    return axis, axis[:, None]
