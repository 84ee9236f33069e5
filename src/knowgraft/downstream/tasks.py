"""A task is how its rows become inputs, a head's shape, a loss, and how outputs become answers."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, softmax
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from knowgraft.knowledge.items import Item
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.models.batching import Tokens
from knowgraft.models.lm import Encoded
from knowgraft.models.span_encoder import SpanEncoder, SpanInput

Outputs = Sequence[NDArray[np.float32]]  # one for each of a row's inputs


@dataclass(frozen=True, slots=True)
class EncodedItem:
    item: Item
    inputs: list[SpanInput]
    cut: bool = False
    offsets: Sequence[Sequence[tuple[int, int]]] = ()  # for qa: in the passage, of each input's passage tokens


class Task(ABC):
    means: ClassVar[int] = 1  # how many vectors the head reads

    def __init__(self, body: SpanEncoder, labels: Sequence[str], max_length: int) -> None:
        self.body = body
        self.labels = list(labels)
        self.max_length = min(max_length, body.limit)

    def new_head(self, seed: int = 0, items: Sequence[Item] = ()) -> nn.Module:
        head = nn.utils.skip_init(nn.Linear, self.means * self.body.width, self.outputs)
        nn.init.normal_(head.weight, std=0.01, generator=torch.Generator().manual_seed(seed))
        head.bias.data = self.prior(items)
        return nn.Sequential(head).to(self.body.device)

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def prior(self, items: Sequence[Item]) -> Tensor:
        """A new head's bias."""
        return torch.zeros(self.outputs)

    def shares(self, items: Sequence[Item]) -> Tensor:
        """Starting from these spares the network from learning how common each label is, and forgetting as it does."""
        counts = Counter(label for item in items for label in item.labels)
        return torch.tensor([(counts[label] + 1) / (len(items) + 2) for label in self.labels])

    def framed(self, tokens: Tokens) -> SpanInput:
        """Cut to fit, between the model's special tokens."""
        before, after = self.body.text.frame
        kept = before + tokens[: self.max_length - len(before + after)] + after
        return SpanInput(kept, len(kept))

    def tokenized(self, texts: Sequence[str]) -> dict[str, Encoded]:
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, self.body.text.encode(list(map(Statement, distinct))), strict=True))

    def check_length(self, item: Item, length: int, what: str) -> None:
        if length > self.body.limit:
            raise item.error(f"{what} {length:,} tokens, and the model takes {self.body.limit:,}. Shorten the row.")

    @abstractmethod
    def encode(self, items: Sequence[Item]) -> list[EncodedItem]: ...

    @abstractmethod
    def loss(self, logits: Tensor, examples: Sequence[EncodedItem]) -> Tensor:
        """`logits` has a row for each input of each example."""

    @abstractmethod
    def predict(self, outputs: Outputs, example: EncodedItem) -> tuple[Any, float]:
        """The answer, and its probability."""


class Choice(Task):
    outputs = 1

    def encode(self, items: Sequence[Item]) -> list[EncodedItem]:
        texts = [
            (item.text or item.question, [self._second(item, option) for option in item.options]) for item in items
        ]
        known = self.tokenized([text for first, seconds in texts for text in (first, *seconds)])
        examples = []
        for item, (first, seconds) in zip(items, texts, strict=True):
            tokens = known[first].tokens
            options = [known[second].tokens for second in seconds]
            needed = len(self.body.pair(() if item.text else tokens, max(options, key=len)).tokens)
            self.check_length(item, needed, "the question and an option need")
            # Every option gets the same part of the passage, or length alone would tell them apart.
            kept = tokens[: max(0, self.max_length - needed)] if item.text else tokens
            examples.append(
                EncodedItem(item, [self.body.pair(kept, option) for option in options], len(kept) < len(tokens))
            )
        return examples

    @staticmethod
    def _second(item: Item, option: str) -> str:
        if not item.text:
            return option
        filled, blanks = re.subn(r"(?<!\w)_+(?!\w)", lambda _: option, item.question, count=1)
        return " ".join((filled if blanks else f"{item.question} {option}").split())

    def loss(self, logits: Tensor, examples: Sequence[EncodedItem]) -> Tensor:
        by_row = logits[:, 0].split([len(example.inputs) for example in examples])
        right = [example.item.options.index(example.item.labels[0]) for example in examples]
        padded = nn.utils.rnn.pad_sequence(list(by_row), batch_first=True, padding_value=-torch.inf)
        return cross_entropy(padded, torch.tensor(right, device=logits.device))

    def predict(self, outputs: Outputs, example: EncodedItem) -> tuple[Any, float]:
        chances = softmax(np.concatenate(outputs))
        return (example.item.options[chances.argmax()],), float(chances.max())


class OneLabelTask(Task):
    def prior(self, items: Sequence[Item]) -> Tensor:
        return self.shares(items).log()

    def loss(self, logits: Tensor, examples: Sequence[EncodedItem]) -> Tensor:
        right = [self.labels.index(example.item.labels[0]) for example in examples]
        return cross_entropy(logits, torch.tensor(right, device=logits.device))

    def predict(self, outputs: Outputs, example: EncodedItem) -> tuple[Any, float]:
        return (self.labels[outputs[0].argmax()],), float(softmax(outputs[0]).max())


class Classification(OneLabelTask):
    def encode(self, items: Sequence[Item]) -> list[EncodedItem]:
        known = self.tokenized([item.text for item in items])
        room = self.max_length - sum(map(len, self.body.text.frame))
        texts = (known[item.text].tokens for item in items)
        return [EncodedItem(item, [self.framed(own)], len(own) > room) for item, own in zip(items, texts, strict=True)]


class EntityMarkerTask(Task):
    """Entities are marked with punctuation that the model knows, so that no token is added or learned from nothing."""

    def encode(self, items: Sequence[Item]) -> list[EncodedItem]:
        known = self.tokenized([item.text for item in items])
        marks = list(map(self.body.token_of, "@#"))
        return [self._marked(item, known[item.text], marks) for item in items]

    def _marked(self, item: Item, encoded: Encoded, marks: list[int]) -> EncodedItem:
        found = list(map(encoded.within, item.spans))
        before, after = self.body.text.frame
        if not all(found):
            raise item.error("the model's tokenizer drops an entity's text. Mend the row, or delete it.")
        # (place, whether it opens, which entity): where one entity ends as the next starts, the closing mark is first.
        edges = sorted(
            (index, opens, n) for n, span in enumerate(found) for index, opens in ((span.start, 1), (span.stop, 0))
        )
        tokens = list(encoded.tokens)
        places = {}
        for shift, (index, opens, number) in enumerate(edges):
            tokens.insert(index + shift, marks[number])
            places[number, opens] = index + shift
        first = min(places.values())
        end = max(places.values()) + 1
        self.check_length(item, end - first + len(before + after), "the entities and the text between them need")
        room = max(self.max_length - len(before + after), end - first)
        start = max(0, min(first - (room - (end - first)) // 2, len(tokens) - room))
        kept = (*before, *tokens[start : start + room], *after)
        shift = len(before) - start
        spans = tuple(range(places[n, 1] + shift, places[n, 0] + shift + 1) for n in range(len(found)))
        return EncodedItem(item, [SpanInput(kept, len(kept), spans)], len(tokens) > room)


class Typing(EntityMarkerTask):
    means = 2

    def prior(self, items: Sequence[Item]) -> Tensor:
        return self.shares(items).logit()

    def loss(self, logits: Tensor, examples: Sequence[EncodedItem]) -> Tensor:
        wanted = torch.tensor([[label in example.item.labels for label in self.labels] for example in examples]).to(
            logits
        )
        return binary_cross_entropy_with_logits(logits, wanted, reduction="sum") / len(examples)

    def predict(self, outputs: Outputs, example: EncodedItem) -> tuple[Any, float]:
        chosen = tuple(label for label, logit in zip(self.labels, outputs[0], strict=True) if logit > 0)
        return chosen, float(expit(np.abs(outputs[0])).prod())


class Relations(EntityMarkerTask, OneLabelTask):
    means = 3


class Similarity(Task):
    """The cosine of mean vectors. It only watches a network that trains on something else."""

    def new_head(self, seed: int = 0, items: Sequence[Item] = ()) -> nn.Module:
        return nn.Identity()

    def encode(self, items: Sequence[Item]) -> list[EncodedItem]:
        known = self.tokenized([text for item in items for text in (item.text, item.question)])
        return [
            EncodedItem(item, [self.framed(known[text].tokens) for text in (item.text, item.question)])
            for item in items
        ]

    def loss(self, logits: Tensor, examples: Sequence[EncodedItem]) -> Tensor:
        raise TypeError("Similarity is never trained on.")

    def predict(self, outputs: Outputs, example: EncodedItem) -> tuple[Any, float]:
        return float(outputs[0] @ outputs[1] / np.linalg.norm(outputs, axis=1).prod()), 1.0
