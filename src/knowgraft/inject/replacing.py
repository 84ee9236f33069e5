"""WKLM (Xiong et al. 2020): tell a true mention from another entity of its type."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from knowgraft.engine.language.learner import Learner
from knowgraft.engine.language.requests import Cloze
from knowgraft.errors import KnowgraftError
from knowgraft.inject.lessons import TextLesson, blank_loss
from knowgraft.inject.masking import OBJECT_WEIGHT, Example, random_tokens
from knowgraft.inject.material import Material
from knowgraft.knowledge.passages import Passage

MASKED_SHARE, MASKED_WEIGHT, BATCH, TRIES = 0.05, 0.25, 48, 20


def replacement_loss(logits: Tensor, is_true: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, is_true.to(logits))


class Judge(nn.Module):
    """The log-odds that a mention is true, from the tokens on both sides of it and its own first and last."""

    def __init__(self, learner: Learner) -> None:
        super().__init__()
        self.layer = nn.Linear(4 * learner.width, 1, device=learner.device)
        nn.init.zeros_(self.layer.weight)
        nn.init.zeros_(self.layer.bias)

    def forward(self, states: Tensor) -> Tensor:
        logits: Tensor = self.layer(states.view(-1, self.layer.in_features))[:, 0]
        return logits


def judged_row(learner: Learner, example: Example, spans: Sequence[range], hidden: Sequence[range] = ()) -> Cloze:
    """After the hidden places come four for each span."""
    row, shift = learner.layout.cloze(example.tokens, hidden), len(learner.text.frame[0])
    edges = (shift + at for span in spans for at in (span.start - 1, span.start, span.stop - 1, span.stop))
    return row._replace(places=(*row.places, *(max(0, min(at, len(row.tokens) - 1)) for at in edges)))


def chances(learner: Learner, judge: nn.Module, asked: Sequence[tuple[Example, list[range]]]) -> list[float]:
    """That each span of each example is true."""
    rows = [judged_row(learner, example, spans) for example, spans in asked if spans]
    with torch.no_grad():
        batches = (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
        return [each for some in batches for each in judge(learner.predict_with_states(some)[1]).sigmoid().tolist()]


class ReplaceLesson(TextLesson):
    def __init__(self, learner: Learner, material: Material) -> None:
        super().__init__(learner, material, random_tokens)
        assert material.knowledge
        self.head, self._types = Judge(learner), material.knowledge.types
        # Stand-ins are drawn from the mentions, so that how common or how written a name is tells nothing.
        self._pools: dict[str, list[tuple[str, str]]] = {}
        for passage in material.passages:
            for mention in passage.mentions:
                if mention.entity in self._types:
                    self._pools.setdefault(self._types[mention.entity], []).append(
                        (passage.surface(mention), mention.entity)
                    )
        lone = sorted(kind for kind, pool in self._pools.items() if len({entity for _, entity in pool}) < 2)
        if len(lone) == len(self._pools):
            cause = f"each type, such as {lone[0]!r}, has one member in the text" if lone else "no entity has a type"
            raise KnowgraftError(
                f"No mention can be replaced: {cause}. Give --graph, or --entities with a type column."
            )
        self._pools = {kind: pool for kind, pool in self._pools.items() if kind not in lone}
        said = (
            f"{len(lone):,} types have one member in the text, which is never replaced: "
            f"{', '.join(map(repr, lone[:5]))}."
        )
        material.notices += [said] * bool(lone)

    def _swapped(self, passage: Passage, number: int, draw: random.Random) -> Passage | None:
        """Never for an entity that the graph links to another of the passage's, which could make a true sentence."""
        mention, links = passage.mentions[number], self.material.links
        pool, others = self._pools.get(self._types.get(mention.entity, "")), {each.entity for each in passage.mentions}
        for name, entity in draw.choices(pool, k=TRIES) if pool else ():
            linked = any((entity, other) in links or (other, entity) in links for other in others)
            if not linked and entity not in others and name.lower() != passage.surface(mention).lower():
                return passage.renamed(number, name, entity)
        return None

    def _pair(self, passage: Passage, draw: random.Random) -> tuple[int, Passage] | None:
        objects = {tail for _, tail in self.material.stated(passage)}
        weights = [OBJECT_WEIGHT if each.entity in objects else 1.0 * bool(each.entity) for each in passage.mentions]
        for number in draw.choices(range(len(weights)), weights, k=3) if any(weights) else ():
            if false := self._swapped(passage, number, draw):
                return number, false
        return None

    def _asked(self, passages: Sequence[Passage], numbers: Sequence[int]) -> list[tuple[Example, list[range]]]:
        return [
            (
                example,
                [span for mention, span in example.mentions if number >= 0 and mention == passage.mentions[number]],
            )
            for passage, number, example in zip(passages, numbers, self.examples(passages), strict=True)
        ]

    def loss(self, chosen: Sequence[int], draw: random.Random) -> Tensor:
        passages, numbers, truths = [], [], []
        for passage in (self.material.passages[at] for at in chosen):
            number, false = self._pair(passage, draw) or (-1, passage)
            truths.append(draw.random() < 0.5)
            passages.append(passage if truths[-1] else false)
            numbers.append(number)
        rows, labels = [], []
        for (example, spans), is_true in zip(self._asked(passages, numbers), truths, strict=True):
            inside = {at for _, span in example.mentions for at in span}
            free = [at for at in range(example.length) if at not in inside]
            hidden = sorted(draw.sample(free, min(len(free), max(1, round(MASKED_SHARE * example.length)))))
            rows.append(judged_row(self.learner, example, spans, [range(at, at + 1) for at in hidden]))
            labels += [is_true] * len(spans)
        old = self.rehearsed(draw)
        logits, states = self.learner.predict_with_states([*rows, *(each.row for each in old)])
        is_blank = torch.tensor(
            [at < len(row.targets) for row in rows for at in range(len(row.places))], dtype=torch.bool
        )
        own, blanked = len(is_blank), [row for row in rows if row.targets]
        total = self.rehearsal.loss(logits[own:], old) if self.rehearsal else 0 * logits.sum()
        if blanked:
            total = total + MASKED_WEIGHT * blank_loss(logits[:own][is_blank], blanked)
        assert self.head
        return total + replacement_loss(self.head(states[:own][~is_blank]), torch.tensor(labels)) if labels else total

    def figures(self) -> dict[str, float]:
        from sklearn.metrics import roc_auc_score

        draw, numbers, passages, swapped = random.Random(0), [], [], []
        for passage in self.material.held_out:
            for number in range(len(passage.mentions)):
                if other := self._swapped(passage, number, draw):
                    numbers.append(number)
                    passages.append(passage)
                    swapped.append(other)
        assert self.head
        true, false = (chances(self.learner, self.head, self._asked(each, numbers)) for each in (passages, swapped))
        if not (true and false):
            return {}
        area = float(roc_auc_score([1] * len(true) + [0] * len(false), true + false))
        return {"replacement AUC": 100 * area, "held-out mentions": len(true)}
