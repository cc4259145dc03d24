"""A network as an ONNX file that keeps PyTorch's names, so that one file both runs and trains further."""

import io
import warnings
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from models.errors import ModelError
from models.inference.rewriting import stored_weights

Module = TypeVar("Module", bound=nn.Module)
FEWEST_PACKED = 100_000
"""Matrices of this many numbers are stored in 8 bits, with a scale for each row."""
OPSET = 20


def to_onnx(network: nn.Module, size: int, outputs: Sequence[str]) -> bytes:
    file = io.BytesIO()
    # The newer exporter, like constant folding, transposes the weights and renames them.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 1, size, size),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            do_constant_folding=False,
            opset_version=OPSET,
            input_names=["film"],
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in ("film", *outputs)},
        )
    return file.getvalue()


def load_weights(network: Module, content: bytes) -> Module:
    stored = stored_weights(onnx.load_from_string(content).graph)
    for name, values in network.state_dict().items():
        if name in stored and stored[name].shape == values.shape:
            values.copy_(torch.tensor(stored[name]))
        elif not name.endswith("num_batches_tracked"):
            raise ModelError(
                f"the ONNX file has no weight {name} of this shape.\nStart from a model that was exported."
            )
    return network


def packed(content: bytes, dithered: bool) -> bytes:
    """Large matrices in 8 bits, which ONNX Runtime multiplies out once, when it loads the file.

    Weights that came from 8 bits and were trained a little would round back. Dithering keeps the change on average.
    """
    model, random = onnx.load_from_string(content), np.random.default_rng(0)
    graph, tensors, unpacking = model.graph, [], []
    for tensor in graph.initializer:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        if values.ndim != 2 or values.size < FEWEST_PACKED:
            tensors.append(numpy_helper.from_array(values, name))
            continue
        scales = np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-12) / 127
        steps = np.floor(values / scales + (random.random(values.shape, np.float32) if dithered else 0.5))
        tensors.append(numpy_helper.from_array(steps.clip(-127, 127).astype(np.int8), f"{name}:int8"))
        tensors.append(numpy_helper.from_array(scales, f"{name}:scale"))
        unpacking.append(helper.make_node("Cast", [f"{name}:int8"], [f"{name}:float"], to=onnx.TensorProto.FLOAT))
        unpacking.append(helper.make_node("Mul", [f"{name}:float", f"{name}:scale"], [name]))
    nodes = [*unpacking, *graph.node]
    graph.ClearField("initializer")
    graph.ClearField("node")
    graph.initializer.extend(tensors)
    graph.node.extend(nodes)
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())
