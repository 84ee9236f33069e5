"""The one error that bad input raises."""

import importlib
from collections.abc import Collection
from types import ModuleType


class KnowgraftError(Exception):
    """Bad input. The message names the file, the place, the cause and the fix."""


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise KnowgraftError(f"{option} cannot be {value!r}. Use one of: {', '.join(map(str, choices))}.")


def check_range(option: str, value: float | None, low: float, high: float) -> None:
    """None stands for "choose for me", and passes."""
    if value is not None and not low <= value <= high:
        raise KnowgraftError(f"{option} cannot be {value}. Use a number from {low:,} to {high:,}.")


def check_seed(seed: int) -> None:
    check_range("--seed", seed, 0, 2**32 - 1)


def check_training(
    epochs: float | None, learning_rate: float | None, max_minutes: float | None = None, seeds: int = 1
) -> None:
    check_range("--epochs", epochs, 1e-6, 1000)
    check_range("--learning-rate", learning_rate, 1e-9, 1)
    check_range("--max-minutes", max_minutes, 0.001, 1_000_000)
    check_range("--seeds", seeds, 1, 100)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise KnowgraftError(
            f'{purpose} needs {module.partition(".")[0]}. Run: pip install "knowgraft[{extra}]"'
        ) from error
