"""Write a network's transformer blocks again, with fused attention and narrower numbers.

Blocks are found by the names of their parameters. All outside them stays as it is: the heads are cheap, and the
standardising of a blank film overflows half precision.
"""

import itertools
from typing import Any, Literal

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from models.numeric import Floats

Form = Literal["int8", "half"]
CONTRIB = "com.microsoft"
HEAD_WIDTH = 64


def rewrite(content: bytes, form: Form) -> bytes:
    """A network without such blocks comes back unchanged."""
    model = onnx.load_from_string(content)
    graph, writer = model.graph, _Writer(model.graph, form)
    users = {name: node for node in reversed(graph.node) if node.op_type != "Identity" for name in node.input}
    blocks: dict[str, list[NodeProto]] = {}
    for prefix in (f"trunk.blocks.{depth}." for depth in itertools.count()):
        if f"{prefix}ls2.gamma" not in users:
            break
        first, last = users[f"{prefix}norm1.weight"], users[users[f"{prefix}ls2.gamma"].output[0]]
        blocks[last.output[0]] = writer.block(prefix, first, last.output[0])
    if not blocks:
        return content
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed([new for old in graph.node for new in blocks.get(old.output[0], [old])]):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(node.input)
    weights = [tensor for tensor in (*graph.initializer, *writer.constants) if tensor.name in needed]
    graph = helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, weights)
    opsets = [*model.opset_import, helper.make_opsetid(CONTRIB, 1)]
    tuned = helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version)
    return bytes(tuned.SerializeToString())


def stored_weights(graph: onnx.GraphProto) -> dict[str, Floats]:
    """By PyTorch's names, with those that are stored in 8 bits multiplied out."""
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for name in [name.removesuffix(":int8") for name in stored if name.endswith(":int8")]:
        stored[name] = stored[f"{name}:int8"] * stored[f"{name}:scale"]
    # The exporter keeps equal weights once.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    return stored


class _Writer:
    def __init__(self, graph: onnx.GraphProto, form: Form) -> None:
        self._stored = stored_weights(graph)
        self._half, self._names = form == "half", (f"tuned/{number}" for number in itertools.count())
        self.constants: list[TensorProto] = []

    def block(self, prefix: str, first: NodeProto, output: str) -> list[NodeProto]:
        """The running sum between the layers, where a few values grow large, keeps full precision."""
        self._nodes: list[NodeProto] = []
        self._prefix, self._norm = prefix, {each.name: helper.get_attribute_value(each) for each in first.attribute}
        stream, heads = first.input[0], len(self._weight("norm1.weight")) // HEAD_WIDTH
        together, parts = self._linear(self._normed(stream, "norm1"), "attn.qkv"), [prefix + each for each in "QKV"]
        self._nodes.append(helper.make_node("Split", [together], parts, axis=-1, num_outputs=3))
        attended = self._node("MultiHeadAttention", *parts, domain=CONTRIB, num_heads=heads)
        stream = self._node("Add", stream, self._widened(self._linear(attended, "attn.proj", "ls1.gamma")))
        hidden = self._node("Gelu", self._linear(self._normed(stream, "norm2"), "mlp.fc1"))
        added = self._widened(self._linear(hidden, "mlp.fc2", "ls2.gamma", spiky=True))
        return [*self._nodes, helper.make_node("Add", [stream, added], [output])]

    def _normed(self, values: str, layer: str) -> str:
        weights = (f"{self._prefix}{layer}.{part}" for part in ("weight", "bias"))
        normed = self._node("LayerNormalization", values, *weights, **self._norm)
        return self._node("Cast", normed, to=TensorProto.FLOAT16) if self._half else normed

    def _widened(self, values: str) -> str:
        return self._node("Cast", values, to=TensorProto.FLOAT) if self._half else values

    def _linear(self, values: str, layer: str, gain: str | None = None, spiky: bool = False) -> str:
        factor = self._weight(gain) if gain else np.float32(1)
        weight, bias = self._weight(f"{layer}.weight").T * factor, self._weight(f"{layer}.bias") * factor
        if self._half:
            product = self._node("MatMul", values, self._constant(weight, np.float16))
            return self._node("Add", product, self._constant(bias, np.float16))
        # The file's own 8-bit values come back exactly, so only the activations are rounded anew.
        scale = np.abs(weight).max(axis=0).clip(1e-20) / 127
        packed = self._constant(np.rint(weight / scale), np.int8), self._constant(scale)
        if not spiky:
            return self._node("DynamicQuantizeMatMul", values, *packed, "", self._constant(bias), domain=CONTRIB)
        # One scale serves a whole film, so each token is first divided by its peak, or a few would drown the rest.
        peak = self._node("Max", self._node("ReduceMax", values, self._constant([-1], np.int64)), self._constant(0.5))
        product = self._node("DynamicQuantizeMatMul", self._node("Div", values, peak), *packed, domain=CONTRIB)
        return self._node("Add", self._node("Mul", product, peak), self._constant(bias))

    def _weight(self, name: str) -> Floats:
        return self._stored[self._prefix + name]

    def _constant(self, values: Any, kind: Any = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, kind, order="C"), next(self._names)))
        return self.constants[-1].name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(operator, inputs, [name := next(self._names)], name, **attributes))
        return name
