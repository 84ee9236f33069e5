"""int8 for a network that stays in torch: its linear layers alone run on ONNX Runtime."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from knowgraft.models.onnx.quantization import OPSET, Range, quantized
from knowgraft.models.onnx.runtime import open_session
from knowgraft.runtime.threads import thread_count


class Int8Linear(nn.Module):
    def __init__(self, layer: Any, seen: Range) -> None:
        super().__init__()
        # Some networks look at a layer's weight, if only for its type.
        self.weight = layer.weight
        self.bias = layer.bias
        weight = (layer.weight if isinstance(layer, Conv1D) else layer.weight.T).numpy()
        bias = np.zeros(weight.shape[1], np.float32) if layer.bias is None else layer.bias.numpy()
        graph = helper.make_graph(
            [helper.make_node("Gemm", ["inputs", "weight", "bias"], ["outputs"])],
            "linear",
            [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, None)],
            [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, None)],
            [numpy_helper.from_array(weight, "weight"), numpy_helper.from_array(bias, "bias")],
        )
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        self._session = open_session(quantized(model.SerializeToString(), {"inputs": seen}, True), thread_count())

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.from_numpy(self._session.run(None, {"inputs": inputs.numpy()})[0])


def use_int8(network: nn.Module, run_on_samples: Callable[[], object]) -> None:
    """Replace the linear layers that the samples reach."""
    seen: dict[nn.Module, list[Range]] = {}

    def note(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        seen.setdefault(layer, []).append(Range.of(arguments[0].numpy()))

    layers = [layer for layer in network.modules() if type(layer) in (nn.Linear, Conv1D)]
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    with torch.inference_mode():
        run_on_samples()
    for hook in hooks:
        hook.remove()
    for module in list(network.modules()):
        for name, layer in module.named_children():
            if layer in seen:
                setattr(module, name, Int8Linear(layer, Range.joined(seen[layer])))
