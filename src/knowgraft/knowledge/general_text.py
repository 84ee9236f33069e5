"""The bundled general sentences, against which forgetting is both prevented and measured."""

from pathlib import Path

GENERAL_TEXT = Path(__file__).with_name("general_text.txt")
# Every so-many-th text or pair is only measured, never trained on.
MEASURED_EVERY = 5


def general_sentences(measured: bool) -> list[str]:
    lines = GENERAL_TEXT.read_text(encoding="utf-8").splitlines()[1:]
    return [line for index, line in enumerate(lines) if (index % MEASURED_EVERY == 0) == measured]
