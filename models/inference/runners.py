"""Ways to run one network on a batch."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime

from models.errors import ModelError
from models.numeric import Floats

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
GPU_BATCHES = 1, 8, 64

Outputs = list[tuple[Floats, ...]]
Runner = Callable[[Floats], Outputs]
"""From a batch to every output, for each picture."""


def session(content: bytes, provider: str, batch: int | None = None, **provider_options: str) -> Any:
    options = onnxruntime.SessionOptions()
    # Idle threads that spin would starve the listener and the other network on a small machine.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if batch:
        # With every shape known, the arithmetic on shapes is folded away, and with it the copies to the host.
        options.add_free_dimension_override_by_name("batch", batch)
    loaded = onnxruntime.InferenceSession(content, options, [(provider, provider_options)], enable_fallback=False)
    if loaded.get_providers()[0] != provider:
        raise ModelError("the CUDA or cuDNN libraries did not load")
    return loaded


def widths(loaded: Any) -> dict[str, int | str]:
    """The last dimension of the input and of each output."""
    return {each.name: each.shape[-1] for each in (*loaded.get_inputs(), *loaded.get_outputs())}


def plain(loaded: Any) -> Runner:
    return lambda films: list(zip(*loaded.run(None, {"film": films}), strict=True))


def one_by_one(loaded: Any) -> Runner:
    """Side by side on the cores. In one batch, films would share their 8-bit scales and move each other's outputs."""
    pool = ThreadPoolExecutor(CORES, "network")

    def run(film: Floats) -> tuple[Floats, ...]:
        return tuple(values[0] for values in loaded.run(None, {"film": film[None]}))

    # The threads start now, so that they have the priority of whoever loads the network.
    list(pool.map(threading.Barrier(CORES).wait, [None] * CORES))
    return lambda films: list(pool.map(run, films))


class Bound:
    """A session for each size of batch, on buffers that stay on the device, so that CUDA can replay it as one graph.

    `example` is one picture with its outputs, which give the buffers' shapes.
    """

    def __init__(
        self,
        content: bytes,
        provider: str,
        example: tuple[Floats, Sequence[Floats]],
        sizes: Sequence[int] = GPU_BATCHES,
        **provider_options: str,
    ) -> None:
        self._bound = {}
        for size in sizes:
            loaded = session(content, provider, size, **provider_options)
            allocate, device = onnxruntime.OrtValue.ortvalue_from_shape_and_type, "cuda" if provider == CUDA else "cpu"
            arrays = example[0], *example[1]
            given, *results = (allocate([size, *each.shape], each.dtype.type, device) for each in arrays)
            binding = loaded.io_binding()
            binding.bind_ortvalue_input("film", given)
            for output, buffer in zip(loaded.get_outputs(), results, strict=True):
                binding.bind_ortvalue_output(output.name, buffer)
            self._bound[size] = loaded, binding, given, results

    def __call__(self, films: Floats) -> Outputs:
        size = min(each for each in self._bound if each >= len(films))
        loaded, binding, given, results = self._bound[size]
        given.update_inplace(films if len(films) == size else np.resize(films, (size, *films.shape[1:])))
        loaded.run_with_iobinding(binding)
        return list(zip(*(each.numpy()[: len(films)].copy() for each in results), strict=True))
