"""Linear layers in 8-bit integers, after SmoothQuant (Xiao et al. 2023).

Unlike the paper, each layer chooses its own migration strength, and its bias makes up for the weights' rounding. A
text's vector does not depend on the others in its batch, as it would under ONNX Runtime's own dynamic quantisation.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from knowgraft.models.onnx.runtime import open_session

Floats = NDArray[np.float32]
OPSET = 18
STRENGTHS = (0.5, 0.6, 0.7, 0.8, 0.9)
# Seven bits: without VNNI, a CPU adds two products in 16 bits, which eight would overflow.
LARGEST_WEIGHT = 63
_TINY = 1e-8
_CONTRIB = "com.microsoft"


@dataclass(frozen=True)
class Range:
    """What a layer's input held on the calibration texts, by channel."""

    low: Floats
    high: Floats
    mean: Floats
    variance: Floats
    tokens: int

    @classmethod
    def of(cls, values: Floats) -> Range:
        rows = values.reshape(-1, values.shape[-1])
        return cls(rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0), rows.var(axis=0), len(rows))

    @classmethod
    def joined(cls, parts: Sequence[Range]) -> Range:
        tokens = sum(part.tokens for part in parts)
        mean = np.sum([part.mean * part.tokens for part in parts], axis=0) / tokens
        variance = np.sum([(part.variance + (part.mean - mean) ** 2) * part.tokens for part in parts], axis=0) / tokens
        low = np.min([part.low for part in parts], axis=0)
        return cls(low, np.max([part.high for part in parts], axis=0), mean, variance, tokens)


@dataclass(frozen=True)
class _Linear:
    node: Any
    weight: Floats  # (inputs, outputs)
    bias: Floats | float
    output: str  # after the bias


def ranges_of(graph: bytes, batches: Sequence[Mapping[str, Any]]) -> dict[str, Range]:
    """By the name of each tensor that a linear layer reads."""
    model = onnx.load_from_string(graph)
    names = list(_linear_layers(model))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(model.SerializeToString())
    seen = defaultdict(list)
    for batch in batches if names else ():
        for name, values in zip(names, session.run(names, batch), strict=True):
            seen[name].append(Range.of(values))
    return {name: Range.joined(parts) for name, parts in seen.items()}


def quantized(graph: bytes, ranges: Mapping[str, Range], by_token: bool) -> bytes:
    """With `by_token`, each token has its own scale. That is slower, and suits models with a few huge activations."""
    model = onnx.load_from_string(graph)
    writer = _Writer(model)
    replacements: dict[str, list[Any]] = {}  # by a node's first output
    for name, layers in _linear_layers(model).items():
        seen = ranges[name]
        weights = np.hstack([layer.weight for layer in layers])
        steps, zero = _best_steps(seen, weights, STRENGTHS[:1] if by_token else STRENGTHS)
        smoothed = writer.node("Mul", name, 1 / steps)
        scale = None
        if by_token:
            largest = writer.node("ReduceMax", writer.node("Abs", smoothed), np.array([-1]))
            scale = writer.node("Div", writer.node("Max", largest, np.float32(_TINY)), np.float32(127))
            smoothed = writer.node("Div", smoothed, scale)
            zero = 128
        integers = writer.node("QuantizeLinear", smoothed, np.float32(1), np.uint8(zero))
        for layer in layers:
            weight, weight_steps = _rounded(layer.weight * steps[:, None])
            rounding = layer.weight - weight * weight_steps / steps[:, None]
            bias = (layer.bias + seen.mean @ rounding).astype(np.float32)
            inputs = integers, weight, np.float32(1), weight_steps, np.uint8(zero), ""
            if scale is None:
                writer.node("MatMulIntegerToFloat", *inputs, bias, domain=_CONTRIB)
            else:
                product = writer.node("MatMulIntegerToFloat", *inputs, domain=_CONTRIB)
                writer.node("Add", writer.node("Mul", product, scale), bias)
            replacements[layer.output] = []
            replacements[layer.node.output[0]] = writer.finished(layer.output)
    for node, table in _embedding_tables(model):
        # Most of what is left to load, and their rounding is far below that of the layers.
        writer.node("Cast", writer.node("Gather", table.astype(np.float16), node.input[1]), to=TensorProto.FLOAT)
        replacements[node.output[0]] = writer.finished(node.output[0])
    nodes = [new for node in model.graph.node for new in replacements.get(node.output[0], [node])]
    read = {name for node in nodes for name in node.input}
    constants = [constant for constant in model.graph.initializer if constant.name in read]
    body = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, constants)
    opsets = [*model.opset_import, helper.make_opsetid(_CONTRIB, 1)]
    return bytes(helper.make_model(body, opset_imports=opsets, ir_version=model.ir_version).SerializeToString())


def _best_steps(seen: Range, weights: Floats, strengths: Sequence[float]) -> tuple[Floats, int]:
    """What one integer step is worth in each channel, and the integer that stands for 0."""
    reach = np.maximum(seen.high, -seen.low) + _TINY
    heaviest = np.abs(weights).max(axis=1) + _TINY
    tried = []
    for strength in strengths:
        smoothing = reach**strength / heaviest ** (1 - strength)
        low = min(float((seen.low / smoothing).min()), 0)
        step = (max(float((seen.high / smoothing).max()), _TINY) - low) / 255
        steps = (smoothing * step).astype(np.float32)
        scaled = weights * steps[:, None]
        # The variance that rounding adds to the outputs: the inputs' share, and the weights'.
        noise = np.square(scaled).sum() + np.square(_weight_steps(scaled)).sum() * (seen.variance / steps**2).sum()
        tried.append((noise, steps, round(-low / step)))
    _, steps, zero = min(tried, key=lambda each: each[0])
    return steps, zero


def _weight_steps(weight: Floats) -> Floats:
    steps: Floats = np.maximum(np.abs(weight).max(axis=0), 1e-30) / LARGEST_WEIGHT
    return steps


def _rounded(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    steps = _weight_steps(weight)
    return np.round(weight / steps).astype(np.int8), steps


def _linear_layers(model: Any) -> dict[str, list[_Linear]]:
    """The products with a constant matrix, by the tensor that they read."""
    constants = {constant.name: constant for constant in model.graph.initializer}
    readers = defaultdict(list)
    for node in model.graph.node:
        for name in node.input:
            readers[name].append(node)

    def constant(name: str, dimensions: int) -> Floats | None:
        is_such = name in constants and len(constants[name].dims) == dimensions
        return numpy_helper.to_array(constants[name]) if is_such else None

    layers = defaultdict(list)
    for node in model.graph.node:
        if node.op_type not in ("MatMul", "Gemm") or (weight := constant(node.input[1], 2)) is None:
            continue
        last = node
        bias = None
        if node.op_type == "Gemm":
            if len(node.input) < 3 or (bias := constant(node.input[2], 1)) is None:
                continue
            weight = weight.T if any(each.name == "transB" and each.i for each in node.attribute) else weight
        elif [reader.op_type for reader in readers[node.output[0]]] == ["Add"]:
            (addition,) = readers[node.output[0]]
            bias = constant(next((name for name in addition.input if name != node.output[0]), ""), 1)
            last = node if bias is None else addition
        layers[node.input[0]].append(_Linear(node, weight, 0.0 if bias is None else bias, last.output[0]))
    return layers


def _embedding_tables(model: Any) -> Iterator[tuple[Any, Floats]]:
    tables = {each.name: each for each in model.graph.initializer if each.data_type == TensorProto.FLOAT}
    for node in model.graph.node:
        if node.op_type == "Gather" and node.input[0] in tables and not any(each.i for each in node.attribute):
            yield node, numpy_helper.to_array(tables[node.input[0]])


class _Writer:
    """New nodes, whose inputs are names or else constants."""

    def __init__(self, model: Any) -> None:
        self._constants = model.graph.initializer
        self._nodes: list[Any] = []
        self._count = 0

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Gives the name of its output."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = self._name()
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def finished(self, output: str) -> list[Any]:
        """The nodes since the last call, of which the last now gives this output."""
        nodes = self._nodes
        nodes[-1].output[0] = output
        self._nodes = []
        return nodes

    def _constant(self, value: Any) -> str:
        name = self._name()
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _name(self) -> str:
        self._count += 1
        return f"int8/{self._count}"
