"""Against forgetting: on general sentences and on facts that it is sure of, the model is held to its old answers."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from knowgraft.knowledge.general_text import general_sentences
from knowgraft.knowledge.names import is_telling
from knowgraft.knowledge.verbaliser import Statement, fill
from knowgraft.models.grouping import by_length
from knowgraft.models.lm.requests import Cloze
from knowgraft.models.lm.trainable import TrainableLM

PROMPTS = Path(__file__).with_name("prompts.txt")
SENTENCES_A_STEP = 6
MAX_SENTENCES = 720
MASKED_SHARE = 0.2
BELIEFS_A_STEP = 12
MAX_BELIEFS = 1500
TRIED_A_BELIEF = 3
TOP = 32
WEIGHT = 3.0
TOKENS_A_BATCH = 1024


def divergence(logits: Tensor, tokens: Tensor, chances: Tensor) -> Tensor:
    """From the old distribution, of which the likeliest tokens are known and the rest counts as one more."""
    own = logits.log_softmax(1).gather(1, tokens)
    rest, old_rest = ((1 - each.sum(1)).clamp(min=1e-6) for each in (own.exp(), chances))
    return (torch.xlogy(chances, chances) - chances * own).sum(1) + old_rest * (old_rest / rest).log()


class TeacherOutput(NamedTuple):
    row: Cloze
    tokens: Tensor  # at each place, the untouched model's likeliest
    chances: Tensor


class PredictionDistillation:
    def __init__(self, model: TrainableLM, weight: float, steps: int) -> None:
        self._model = model
        self._weight = WEIGHT * weight
        draw = random.Random(0)
        self._pools = [
            (self._sentences(min(MAX_SENTENCES, steps * SENTENCES_A_STEP), draw), SENTENCES_A_STEP),
            (self._beliefs(min(MAX_BELIEFS, steps * BELIEFS_A_STEP), draw), BELIEFS_A_STEP),
        ]

    def _sentences(self, count: int, draw: random.Random) -> list[TeacherOutput]:
        model = self._model
        rows = []
        texts = model.text.encode(list(map(Statement, general_sentences(measured=False))))
        causal = model.kind == "causal"
        for index in range(min(count, len(texts)) if causal else count):
            tokens = texts[index % len(texts)].tokens[: model.limit]
            places = range(len(tokens))
            hidden = places if causal else sorted(draw.sample(places, 1 + int(MASKED_SHARE * len(places))))
            rows.append(model.layout.cloze(tokens, [range(index, index + 1) for index in hidden]))
        return self._asked(rows)

    def _beliefs(self, count: int, draw: random.Random) -> list[TeacherOutput]:
        """The model names things, is asked about those, and is held to the answers that it is surest of."""
        spellings = self._model.text.spellings
        prompts = PROMPTS.read_text(encoding="utf-8").splitlines()[1:]
        named = (
            token for each in self._filled([(prompt, "It") for prompt in prompts]) for token in each.tokens[0].tolist()
        )
        words = (spellings[token].strip() for token in named if token < len(spellings))
        names = sorted({word for word in words if word.isalpha() and is_telling(word)}) or ["It"]
        found = self._filled([(draw.choice(prompts), draw.choice(names)) for _ in range(TRIED_A_BELIEF * count)])
        return sorted(found, key=lambda each: -float(each.chances[0, 0]))[:count]

    def _filled(self, questions: Sequence[tuple[str, str]]) -> list[TeacherOutput]:
        model = self._model
        texts = model.text.encode([fill(prompt, name, "a", capital=True) for prompt, name in questions])
        return self._asked(
            [model.layout.cloze(text.tokens, [text.answer]) for text in texts if len(text.tokens) <= model.limit]
        )

    def _asked(self, rows: Sequence[Cloze]) -> list[TeacherOutput]:
        found: list[TeacherOutput] = []
        for members in by_length([row.source + row.tokens for row in rows], TOKENS_A_BATCH):
            with torch.no_grad():
                some = [rows[index] for index in members]
                logits = self._model.predict(some)
            top = logits.softmax(1).topk(min(TOP, logits.shape[1]))
            sizes = [len(row.places) for row in some]
            found += map(TeacherOutput, some, top.indices.split(sizes), top.values.split(sizes), strict=True)
        return found

    def draw(self, draw: random.Random) -> list[TeacherOutput]:
        return [each for pool, count in self._pools for each in draw.sample(pool, min(count, len(pool)))]

    def loss(self, logits: Tensor, drawn: Sequence[TeacherOutput]) -> Tensor:
        """Each row counts alike."""
        tokens = torch.cat([each.tokens for each in drawn])
        chances = torch.cat([each.chances for each in drawn])
        shares = logits.new_tensor([1 / len(each.tokens) for each in drawn for _ in range(len(each.tokens))])
        return self._weight * divergence(logits, tokens, chances) @ shares / len(drawn)
