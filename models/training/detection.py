"""The arithmetic of boxes. Here a box is its centre and its size, as fractions of the film."""

import torch
from torch import Tensor
from torchvision.ops import box_convert, box_iou


def corners(boxes: Tensor) -> Tensor:
    return torch.as_tensor(box_convert(boxes, "cxcywh", "xyxy"))


def shifted(boxes: Tensor, offsets: Tensor) -> Tensor:
    centres, sizes = boxes[..., :2], boxes[..., 2:]
    return torch.cat([centres + offsets[..., :2] * sizes, sizes * offsets[..., 2:].clamp(-3, 3).exp()], -1)


def offsets_to(goals: Tensor, boxes: Tensor) -> Tensor:
    """The inverse of `shifted`."""
    centres, sizes = boxes[..., :2], boxes[..., 2:]
    return torch.cat([(goals[..., :2] - centres) / sizes, (goals[..., 2:].clamp(min=1e-3) / sizes).log()], -1)


def overlaps(these: Tensor, those: Tensor) -> Tensor:
    """For each film, the intersection over union of each of `these` with each of `those`."""
    return torch.as_tensor(box_iou(corners(these), corners(those)))


def picked(boxes: Tensor, indices: Tensor) -> Tensor:
    return boxes.gather(1, indices[..., None].expand(-1, -1, 4))


def of_whole_image(moves: Tensor, crops: Tensor) -> Tensor:
    """Moves that lead to places in a film's crop, as moves that lead to places in the image that it was cut from."""
    sizes, centres = crops[:, 2:] - crops[:, :2], crops[:, :2] + crops[:, 2:] - 1
    scaled = moves * sizes[..., None]
    return torch.cat([scaled[..., :2], scaled[..., 2:] + centres[..., None]], -1)


def moved(boxes: Tensor, moves: Tensor) -> Tensor:
    """Where boxes lie after `warp`. A turn is small, so it moves them but does not widen them."""
    linear, shifts = moves[..., :2], moves[:, None, :, 2]
    centres = (2 * boxes[..., :2] - 1 - shifts) @ torch.linalg.inv(linear).mT
    return torch.cat([(centres + 1) / 2, boxes[..., 2:] / linear.norm(dim=1)[:, None]], -1)
