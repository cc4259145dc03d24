"""The DINOv2 trunk that the identity and findings networks share."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from models.errors import ModelError

PUBLIC = "vit_small_patch14_dinov2.lvd142m"
WIDTH, PATCH, BLOCKS = 384, 14, 12
HEAD_RATE, SLOWER_BY_BLOCK, DECAY = 5, 0.9, 0.05
"""The layers after the trunk learn this many times as fast as its last block."""


def grey_trunk(size: int, weights: str | Path | None, drop_path: float) -> VisionTransformer:
    """`weights` is `PUBLIC`, which is downloaded, or a safetensors file of it."""
    source = {"file": str(weights)} if isinstance(weights, Path) else None
    try:
        trunk = timm.create_model(
            PUBLIC,
            pretrained=weights is not None,
            pretrained_cfg_overlay=source,
            in_chans=1,
            num_classes=0,
            img_size=size,
            drop_path_rate=drop_path,
        )
    except Exception as error:  # the hub, safetensors and torch share no narrower base
        raise ModelError(
            f"the trunk {weights} could not be loaded ({type(error).__name__}).\n"
            f"Download model.safetensors from https://huggingface.co/timm/{PUBLIC} and name it with --from."
        ) from error
    assert isinstance(trunk, VisionTransformer)
    return trunk


def standardise(films: Tensor) -> Tensor:
    centred = films - films.mean((2, 3), keepdim=True)
    return centred / ((centred * centred).mean((2, 3), keepdim=True).sqrt() + 1e-4)


def depth_of(name: str) -> int | None:
    """How far into the trunk a network's parameter lies: 0 before its blocks, `BLOCKS` at its end, None after it."""
    parts = name.split(".")
    if parts[0] != "trunk":
        return None
    return int(parts[2]) + 1 if parts[1] == "blocks" else BLOCKS if parts[1] == "norm" else 0


def freeze(network: nn.Module, blocks: int) -> None:
    for name, parameter in network.named_parameters():
        if blocks and (depth := depth_of(name)) is not None and depth <= blocks:
            parameter.requires_grad_(False)


def layered_groups(network: nn.Module, rate: float) -> list[dict[str, Any]]:
    """The nearer the input, the slower. Only matrices and kernels decay."""
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        depth = depth_of(name)
        own = rate * (HEAD_RATE if depth is None else SLOWER_BY_BLOCK ** (BLOCKS - depth))
        groups.setdefault((own, DECAY if parameter.ndim in (2, 4) else 0), []).append(parameter)
    return [{"params": each, "lr": own, "weight_decay": decay} for (own, decay), each in groups.items()]


def known_binary_losses(logits: Tensor, truth: Tensor) -> Tensor:
    """0 where the truth is NaN."""
    losses = functional.binary_cross_entropy_with_logits(logits.float(), truth.nan_to_num(), reduction="none")
    return torch.where(truth.isnan(), 0, losses)
