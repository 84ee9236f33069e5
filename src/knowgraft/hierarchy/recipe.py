"""The choices that decide how a hierarchy is taught."""

from dataclasses import dataclass

from knowgraft.errors import check_choice, check_range

# The keys of `LOSSES` and `GEOMETRIES`, which cannot be looked at without loading torch.
LOSS_NAMES = ("ternary", "triplet")
GEOMETRY_NAMES = ("cosine", "poincare", "order")

# Unless told: enough passes for about this many steps, within these bounds.
USUAL_STEPS, MAX_STEPS = 320, 2000
MIN_EPOCHS, MAX_EPOCHS = 2, 15
# For a network 384 wide. Wider ones need less, and LoRA's small matrices more.
LEARNING_RATE, LORA_FACTOR = 1e-4, 8


@dataclass(frozen=True)
class Recipe:
    properties: tuple[str, ...]
    template: str
    loss: str
    geometry: str
    adapter: bool
    retention: float
    epochs: float | None
    learning_rate: float | None

    def __post_init__(self) -> None:
        check_choice("--loss", self.loss, LOSS_NAMES)
        check_choice("--geometry", self.geometry, GEOMETRY_NAMES)
        check_range("--retention", self.retention, 0, 1000)

    def steps(self, steps_an_epoch: int) -> int:
        if self.epochs is not None:
            return max(1, round(self.epochs * steps_an_epoch))
        return min(max(USUAL_STEPS, MIN_EPOCHS * steps_an_epoch), MAX_EPOCHS * steps_an_epoch, MAX_STEPS)

    def rate(self, width: int) -> float:
        return self.learning_rate or LEARNING_RATE * 384 / max(width, 96) * (LORA_FACTOR if self.adapter else 1)
