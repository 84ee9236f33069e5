"""Against forgetting: on general sentences and on facts that it is sure of, the model is held to its old answers."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from knowgraft.engine import batching
from knowgraft.engine.general import general_sentences
from knowgraft.engine.language.learner import Learner
from knowgraft.engine.language.requests import Cloze
from knowgraft.knowledge.names import is_telling
from knowgraft.knowledge.verbaliser import Statement, fill

PROMPTS = Path(__file__).with_name("prompts.txt")
SENTENCES_A_STEP, MAX_SENTENCES, MASKED_SHARE = 6, 720, 0.2
BELIEFS_A_STEP, MAX_BELIEFS, TRIED_A_BELIEF = 12, 1500, 3
TOP, WEIGHT, TOKENS_A_BATCH = 32, 3.0, 1024


def divergence(logits: Tensor, tokens: Tensor, chances: Tensor) -> Tensor:
    """From the old distribution, of which the likeliest tokens are known and the rest counts as one more."""
    own = logits.log_softmax(1).gather(1, tokens)
    rest, old_rest = ((1 - each.sum(1)).clamp(min=1e-6) for each in (own.exp(), chances))
    return (torch.xlogy(chances, chances) - chances * own).sum(1) + old_rest * (old_rest / rest).log()


class Known(NamedTuple):
    row: Cloze
    tokens: Tensor  # at each place, the untouched model's likeliest
    chances: Tensor


class Rehearsal:
    def __init__(self, learner: Learner, weight: float, steps: int) -> None:
        self._learner, self._weight, draw = learner, WEIGHT * weight, random.Random(0)
        self._pools = [
            (self._sentences(min(MAX_SENTENCES, steps * SENTENCES_A_STEP), draw), SENTENCES_A_STEP),
            (self._beliefs(min(MAX_BELIEFS, steps * BELIEFS_A_STEP), draw), BELIEFS_A_STEP),
        ]

    def _sentences(self, count: int, draw: random.Random) -> list[Known]:
        learner, rows = self._learner, []
        texts, causal = (
            learner.text.encode(list(map(Statement, general_sentences(measured=False)))),
            learner.kind == "causal",
        )
        for at in range(min(count, len(texts)) if causal else count):
            places = range(len(tokens := texts[at % len(texts)].tokens[: learner.limit]))
            hidden = places if causal else sorted(draw.sample(places, 1 + int(MASKED_SHARE * len(places))))
            rows.append(learner.layout.cloze(tokens, [range(at, at + 1) for at in hidden]))
        return self._asked(rows)

    def _beliefs(self, count: int, draw: random.Random) -> list[Known]:
        """The model names things, is asked about those, and is held to the answers that it is surest of."""
        spellings, prompts = self._learner.text.spellings, PROMPTS.read_text(encoding="utf-8").splitlines()[1:]
        named = (
            token for each in self._filled([(each, "It") for each in prompts]) for token in each.tokens[0].tolist()
        )
        words = (spellings[token].strip() for token in named if token < len(spellings))
        names = sorted({word for word in words if word.isalpha() and is_telling(word)}) or ["It"]
        found = self._filled([(draw.choice(prompts), draw.choice(names)) for _ in range(TRIED_A_BELIEF * count)])
        return sorted(found, key=lambda each: -float(each.chances[0, 0]))[:count]

    def _filled(self, questions: Sequence[tuple[str, str]]) -> list[Known]:
        learner = self._learner
        texts = learner.text.encode([fill(prompt, name, "a", capital=True) for prompt, name in questions])
        return self._asked(
            [learner.layout.cloze(each.tokens, [each.answer]) for each in texts if len(each.tokens) <= learner.limit]
        )

    def _asked(self, rows: Sequence[Cloze]) -> list[Known]:
        found: list[Known] = []
        for members in batching.by_length([row.source + row.tokens for row in rows], TOKENS_A_BATCH):
            with torch.no_grad():
                logits = self._learner.predict(some := [rows[at] for at in members])
            top, sizes = logits.softmax(1).topk(min(TOP, logits.shape[1])), [len(row.places) for row in some]
            found += map(Known, some, top.indices.split(sizes), top.values.split(sizes))
        return found

    def draw(self, draw: random.Random) -> list[Known]:
        return [each for pool, count in self._pools for each in draw.sample(pool, min(count, len(pool)))]

    def loss(self, logits: Tensor, drawn: Sequence[Known]) -> Tensor:
        """Each row counts alike."""
        tokens, chances = torch.cat([each.tokens for each in drawn]), torch.cat([each.chances for each in drawn])
        shares = logits.new_tensor([1 / len(each.tokens) for each in drawn for _ in range(len(each.tokens))])
        return self._weight * divergence(logits, tokens, chances) @ shares / len(drawn)
