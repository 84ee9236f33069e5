"""Choose the device, the precision and the fastest matrix kernels."""

import timeit
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import GELUActivation, NewGELUActivation
from transformers.pytorch_utils import Conv1D

from knowgraft.errors import KnowgraftError
from knowgraft.models.architectures import architecture_of
from knowgraft.models.loading import quiet_libraries

# Packed weights and snapshots are second copies, which larger networks cannot afford.
MAX_PARAMETERS_TO_COPY = 600_000_000
_FEW_ROWS = 32
_TYPICAL_ROWS = 1024
_LARGE_PRODUCT = 400_000
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "int8": torch.float32}  # between the layers


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise KnowgraftError(f"The device {name!r} is not available here. Use `device='auto'` or cpu.") from error
    return torch.device(name)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fastest_precision(device: torch.device) -> str:
    return "bfloat16" if has_fast_bfloat16(device) else "float32"


def choose_attention(network: Any, device: torch.device, longest: int) -> None:
    """On short texts plain products beat the CPU's fused attention, whose backward pass is ten times slower."""
    if device.type == "cpu" and architecture_of(network.config).packs and longest <= 512:
        use_plain_attention(network)


def use_plain_attention(network: Any) -> None:
    with quiet_libraries():  # a network that has no other kind warns that it cannot change
        network.set_attn_implementation("eager")


def is_large(network: nn.Module) -> bool:
    return sum(parameter.numel() for parameter in network.parameters()) > MAX_PARAMETERS_TO_COPY


class OneDnnLinear(nn.Module):
    """A linear layer for inference, with its weights laid out once and GELU fused in if wanted."""

    def __init__(self, layer: Any, gelu: str = "") -> None:
        """`gelu` names its approximation: "none" or "tanh"."""
        super().__init__()
        # Some networks look at a layer's weight, if only for its type.
        self.weight = layer.weight
        self.bias = layer.bias
        self._is_transposed = isinstance(layer, Conv1D)
        self._gelu = gelu
        self._packed: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        weight = self.weight.T if self._is_transposed else self.weight
        # Laying the weights out takes longer than one short text does. In float32 the two ways agree to rounding.
        if inputs.numel() < _FEW_ROWS * inputs.shape[-1] and inputs.dtype == torch.float32 and self._packed is None:
            plain = nn.functional.linear(inputs, weight, self.bias)
            return nn.functional.gelu(plain, approximate=self._gelu) if self._gelu else plain
        if self._packed is None:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), _TYPICAL_ROWS)
        after = "gelu" if self._gelu else "none"
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self._packed, self.bias, after, [], self._gelu)
        return outputs


@cache
def _onednn_is_worth_it(dtype: torch.dtype) -> bool:
    """Timed, since the winner depends on the processor and on how torch was built."""
    layer = nn.utils.skip_init(nn.Linear, 384, 768, dtype=dtype).requires_grad_(False)
    for parameter in layer.parameters():
        parameter.fill_(0.01)
    inputs = torch.ones(_TYPICAL_ROWS, 384, dtype=dtype)
    try:
        fast = OneDnnLinear(layer)
        ours = min(timeit.repeat(lambda: fast(inputs), number=1, repeat=5))
    except AttributeError, TypeError, RuntimeError:  # the kernel is private, and some builds and processors lack it
        return False
    # At a draw oneDNN still wins, by the fused GELU.
    return ours < 1.25 * min(timeit.repeat(lambda: layer(inputs), number=1, repeat=5))


def freeze(network: nn.Module, dtype: torch.dtype) -> None:
    network.requires_grad_(False)
    # Buffers keep their precision: rotary frequencies in bfloat16 would scramble positions.
    for parameter in network.parameters():
        parameter.data = parameter.data.to(dtype)


def speed_up(network: nn.Module, device: torch.device, dtype: torch.dtype, leave: nn.Module | None = None) -> None:
    """Rewrite a network, in place, for inference only."""
    freeze(network, dtype)
    if device.type == "cpu" and not is_large(network) and _onednn_is_worth_it(dtype):
        _use_onednn(network, leave)


def _use_onednn(module: nn.Module, leave: nn.Module | None) -> None:
    for name, child in module.named_children():
        parts = {part: type(layer) for part, layer in child.named_children()}
        if child is leave:
            continue
        if type(child) in (nn.Linear, Conv1D):
            setattr(module, name, OneDnnLinear(child))
        elif parts == {"dense": nn.Linear, "intermediate_act_fn": GELUActivation}:
            setattr(module, name, OneDnnLinear(child.dense, gelu="none"))
        else:
            if parts.get("c_fc") is Conv1D and parts.get("act") is NewGELUActivation:
                child.c_fc = OneDnnLinear(child.c_fc, gelu="tanh")
                child.act = nn.Identity()
            _use_onednn(child, leave)


def affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """One product on the CPU. oneDNN compiles a kernel for each new shape, which only a large product repays."""
    if len(inputs) * len(weight) >= _LARGE_PRODUCT and _onednn_is_worth_it(inputs.dtype):
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return outputs
    return torch.addmm(bias, inputs, weight.T)
