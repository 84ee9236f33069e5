"""One step of Adam, on the gradients of some batches and of all the processes."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from knowgraft.runtime import distributed
from knowgraft.training.schedule import MAX_GRADIENT_NORM

ParameterGroups = list[tuple[list[nn.Parameter], float]]  # each with its peak learning rate


class _Loss(nn.Module):
    """The trained weights and their loss as one module, which is what Accelerate prepares."""

    def __init__(self, weights: list[nn.Parameter], loss_at: Callable[[int], Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights)
        self._loss_at = loss_at

    def forward(self, batch: int) -> Tensor:
        return self._loss_at(batch)


class Optimizer:
    def __init__(self, groups: ParameterGroups, loss_at: Callable[[int], Tensor], is_parallel: bool) -> None:
        self.weights = [weight for weights, _ in groups for weight in weights]
        self.processes = distributed.world_size() if is_parallel else 1
        self._adam = torch.optim.Adam(
            [{"params": weights, "lr": rate, "peak": rate} for weights, rate in groups if weights], fused=True
        )
        self._loss: nn.Module = _Loss(self.weights, loss_at)
        self._accelerator = distributed.accelerator() if is_parallel else None
        if self._accelerator:
            with distributed.noticing_lost_process():
                self._loss = self._accelerator.prepare(self._loss)

    def step(self, batches: Sequence[int], rate_share: float) -> bool:
        """Gives whether the losses were numbers."""
        total = 0.0
        for batch in batches:
            is_last = batch == batches[-1]
            unshared = self._accelerator.no_sync(self._loss) if self._accelerator and not is_last else nullcontext()
            with unshared, distributed.noticing_lost_process():
                loss = self._loss(batch) / len(batches)
                loss.backward()
            total += loss.item()
        for group in self._adam.param_groups:
            # For Adam, the rate grows with the root of the batch (Malladi et al. 2022).
            group["lr"] = group["peak"] * rate_share * math.sqrt(self.processes)
        nn.utils.clip_grad_norm_(self.weights, MAX_GRADIENT_NORM)
        self._adam.step()
        self._adam.zero_grad()
        return math.isfinite(total)

    @torch.no_grad()
    def load_weights(self, values: Sequence[Tensor]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.copy_(value)

    def state(self) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {f"now.{index}": weight for index, weight in enumerate(self.weights)}
        for index, moments in self._adam.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": moment for name, moment in moments.items()}
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        self.load_weights([tensors[f"now.{index}"] for index in range(len(self.weights))])
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            if key.startswith("optimizer."):
                _, index, name = key.split(".")
                moments.setdefault(int(index), {})[name] = tensor
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})
