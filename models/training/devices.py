"""Where training runs: on the CPU or a GPU, in one process or in each of those that torchrun starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from models.errors import ModelError

PRECISIONS = {"32": torch.float32, "bf16": torch.bfloat16, "16": torch.float16}


@dataclass(frozen=True)
class Place:
    device: torch.device
    precision: torch.dtype
    rank: int
    processes: int

    @classmethod
    def choose(cls, device: str, precision: str) -> "Place":
        processes, rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        gpus, wanted = torch.cuda.device_count(), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        if device == "cpu" or (device == "auto" and not gpus):
            return cls(torch.device("cpu"), PRECISIONS.get(precision, torch.float32), rank, processes)
        if gpus < wanted:
            raise ModelError(
                f"each process needs a GPU of its own, and PyTorch finds {gpus} for {wanted}.\n"
                "Check NVIDIA's driver and torchrun's --nproc-per-node, or pass --device cpu."
            )
        gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(gpu)
        best = torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        return cls(gpu, PRECISIONS.get(precision, best), rank, processes)

    def __str__(self) -> str:
        where = f"{self.processes} processes on {self.device.type}" if self.processes > 1 else self.device.type
        return f"{where}, in {str(self.precision).removeprefix('torch.')}"

    @property
    def leads(self) -> bool:
        """Only one process writes."""
        return self.rank == 0

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32)

    @contextmanager
    def joined(self) -> Iterator[None]:
        if self.processes > 1:
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
        try:
            yield
        finally:
            if self.processes > 1:
                distributed.destroy_process_group()


def full_precision(beside: Tensor) -> torch.autocast:
    """For places in a picture, and for losses."""
    return torch.autocast(beside.device.type, enabled=False)


def from_every_process(values: Tensor) -> Tensor:
    """One after another, without gradients. Each process must ask, with the same shape."""
    if not distributed.is_initialized():
        return values
    parts = [torch.empty_like(values) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, values.contiguous())
    return torch.cat(parts)
