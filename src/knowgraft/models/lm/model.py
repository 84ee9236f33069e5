"""A language model of any kind, which scores texts, fills blanks and replies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import Indices
from knowgraft.knowledge.sentences import SENTENCE_END
from knowgraft.models import batching, kernels
from knowgraft.models.batching import Tokens
from knowgraft.models.grouping import by_equal_length
from knowgraft.models.lm.batches import ROW_TOKENS, LMBatch, plain_batches, tree_batches
from knowgraft.models.lm.bounds import totals_by_rounds, totals_by_vocabulary
from knowgraft.models.lm.generation import Decoding, Generation, greedy
from knowgraft.models.lm.info import LMBackbone
from knowgraft.models.lm.requests import Request, SpanLayout
from knowgraft.models.options import ModelOptions
from knowgraft.models.resolve import ModelSource
from knowgraft.models.tokens import Encoded
from knowgraft.progress import Progress, no_progress
from knowgraft.runtime import distributed

Floats = NDArray[np.float32]
# What of a statement is scored. "rest" is the answer and all that follows it.
Part = Literal["text", "answer", "rest"]
# Larger batches of float32 outgrow a processor's cache.
CPU_BATCH_TOKENS = 2048
# Requests are made and scored about this many tokens at a time, which bounds their memory.
TOKENS_AT_A_TIME = 2_000_000
MAX_SOFT_TOKENS = 64
MAX_REPLY_TOKENS = 48


class Completion(NamedTuple):
    text: str
    log_probability: float


class LanguageModel(LMBackbone):
    def __init__(self, source: ModelSource, options: ModelOptions, learning: bool = False) -> None:
        """Scores are in float32 unless asked otherwise. With `learning`, gradients pass, and speed comes first."""
        self._passes_gradients = learning
        self._is_soft = False
        if learning and options.precision == "int8":
            options.check_int8(trains=True)
        super().__init__(source, options)
        reader = self.network.get_encoder() if self.kind == "encoder-decoder" else self.network
        self._embeddings = reader.get_input_embeddings()

    def _auto_precision(self) -> str:
        return super()._auto_precision() if self._passes_gradients else "float32"

    def _speed_up(self) -> None:
        if self._passes_gradients:
            kernels.freeze(self.network, self.dtype)
        else:
            kernels.speed_up(self.network, self.device, self.dtype, leave=self._head.layer)

    def part_of(self, encoded: Encoded, part: Part) -> range:
        if part == "text":
            return range(len(encoded.tokens))
        answer = encoded.answer
        return range(answer.start, len(encoded.tokens)) if part == "rest" and answer else answer

    def score(
        self, texts: Sequence[Encoded], part: Part = "text", whole_words: bool = True, progress: Progress = no_progress
    ) -> list[Floats]:
        """The log-probability of each token in that part of each text."""
        return distributed.chunked_map(lambda some: self._score(some, part, whole_words, progress), texts)

    def _score(self, texts: Sequence[Encoded], part: Part, whole_words: bool, progress: Progress) -> list[Floats]:
        found: list[Floats] = []
        costs = np.cumsum([0, *(text.length ** (1 if self.kind == "causal" else 2) for text in texts)])
        cuts = [0, *np.flatnonzero(np.diff(costs[:-1] // TOKENS_AT_A_TIME)) + 1, len(texts)]
        for start, stop in pairwise(cuts):

            def report(share: float, start: int = start, stop: int = stop) -> None:
                progress("Scoring", start + (stop - start) * share, len(texts))

            grouped = [self._requests(text, part, whole_words) for text in texts[start:stop]]
            values = self._values(list(chain.from_iterable(grouped)), report)
            bounds = pairwise(np.cumsum([0, *map(len, grouped)]))
            found += [np.concatenate(values[first:end] or [np.zeros(0, np.float32)]) for first, end in bounds]
        return found

    def _values(self, requests: Sequence[Request], report: Callable[[float], None] = lambda _: None) -> list[Floats]:
        """The log-probabilities of each request's targets."""
        done = 0
        values: list[Floats] = [np.zeros(0, np.float32)] * len(requests)
        for members, scores in self._scored(requests, self._batches(requests)):
            for member, own in zip(members, scores, strict=True):
                # The chance that a span ends there goes to its last token.
                values[member] = np.append(own[:-2], own[-2:].sum()) if requests[member].source else own
            done += len(members)
            report(done / len(requests))
        return values

    def totals(self, texts: Sequence[Encoded], part: Part = "text", progress: Progress = no_progress) -> Floats:
        return np.array([each.sum() for each in self.score(texts, part, progress=progress)], np.float32)

    def totals_against(
        self, texts: Sequence[Encoded], rivals: Indices, part: Part = "text", progress: Progress = no_progress
    ) -> Floats:
        """The same, except that a text below its rival may get any number between its total and the rival's.

        Args:
            texts: What is scored.
            rivals: For each text, the position of the one that it is compared with, which is its own rival.
            part: What of each is scored.
            progress: Told how many are settled.
        """
        if self.kind == "encoder-decoder":
            return self.totals(texts, part, progress)
        grouped = [self._requests(text, part, True) for text in texts]

        def report(share: float) -> None:
            progress("Scoring", share * len(texts), len(texts))

        if self.kind == "masked":
            answers = [
                text.answer if part == "text" else range(len(own)) for text, own in zip(texts, grouped, strict=True)
            ]
            totals = totals_by_rounds(grouped, answers, rivals, self._values, report)
            report(1)
            return totals
        requests = list(chain.from_iterable(grouped))
        with torch.inference_mode():
            if len(requests) < len(texts) or not self._head.is_linear(next(plain_batches(requests[:1], None))):
                return self.totals(texts, part, progress)
            totals = self._checked(totals_by_vocabulary(self._head, requests, self._batches(requests), rivals))
        report(1)
        return totals

    def fill(self, texts: Sequence[Encoded], begun: Sequence[Tokens] = ()) -> Iterator[tuple[list[int], list[Floats]]]:
        """Some of the texts at a time, and each token's log-probability where their answers are, after `begun`."""
        requests = self._blanks(texts, begun)
        for batch in self._batches(requests):
            with torch.inference_mode():
                logits, rows = self._head.logits(batch)
                found = self._checked(logits.log_softmax(1))
            yield batch.members, [found[row] for row in rows.tolist()]

    def complete(self, texts: Sequence[Encoded], progress: Progress = no_progress) -> list[Completion]:
        """What a causal model or an encoder-decoder writes in place of each text's answer.

        A reply to a question runs to the end of the model's turn, and any other text to the end of its sentence.
        """
        found = {}
        for is_turn in (True, False):
            chosen = [
                index for index, text in enumerate(texts) if is_turn == bool(text.prompt and self.prompter.takes_turns)
            ]
            decoding = Decoding(MAX_REPLY_TOKENS) if is_turn else Decoding(MAX_REPLY_TOKENS, self._ends_sentence)
            written = self._write(self._blanks([texts[index] for index in chosen]), decoding, progress)
            for index, (tokens, log_probability) in zip(chosen, written, strict=True):
                found[index] = Completion(self.text.continuation(tokens).strip(), log_probability)
        return [found[index] for index in range(len(texts))]

    def generate(
        self, requests: Sequence[Request], decoding: Decoding, progress: Progress = no_progress
    ) -> list[Generation]:
        """The likeliest continuation of each request's tokens, within the model's length limit."""
        found: dict[int, Generation] = {}
        lengths = [(len(request.tokens), len(request.source), decoding.most) for request in requests]
        for members in by_equal_length(lengths, self._batch_tokens):
            batch = [requests[index] for index in members]
            within_limit = replace(decoding, most=min(decoding.most, self.limit + 1 - len(batch[0].tokens)))
            found.update(zip(members, greedy(self.network, batch, self._end_tokens, within_limit), strict=True))
            progress("Answering", len(found), len(requests))
        return [found[index] for index in range(len(requests))]

    def _write(self, requests: Sequence[Request], decoding: Decoding, progress: Progress) -> list[Generation]:
        """Where a model with a memory mixes that in."""
        return self.generate(requests, decoding, progress)

    def _ends_sentence(self, tokens: Sequence[int]) -> bool:
        return bool(SENTENCE_END.search(self.text.continuation(tokens)))

    @cached_property
    def _end_tokens(self) -> set[int]:
        stated = getattr(self.network.generation_config, "eos_token_id", None)
        ends = {self.text.tokenizer.eos_token_id, *self.turn_markers}
        ends.update(stated if isinstance(stated, list) else [stated])
        if isinstance(self.layout, SpanLayout):
            ends.add(self.layout.closing)
        return ends - {None}

    @property
    def _batch_tokens(self) -> int:
        return CPU_BATCH_TOKENS if self.device.type == "cpu" else batching.batch_tokens(self.device) // 8

    def _blanks(self, texts: Sequence[Encoded], begun: Sequence[Tokens] = ()) -> list[Request]:
        return [
            self.layout.blank(self._read(text), text.answer, start, text.prompt)
            for text, start in zip(texts, begun or [()] * len(texts), strict=True)
        ]

    def loss(self, texts: Sequence[Encoded], part: Part) -> Tensor:
        requests = [request for text in texts for request in self._requests(text, part, True)]
        batch = next(plain_batches(requests, None))
        logits, rows = self._head.logits(batch)
        return torch.nn.functional.cross_entropy(logits[rows], self._targets(requests, batch))

    @property
    def vector_scale(self) -> float:
        return float(self._embeddings.weight.float().std())

    def new_soft_prompt(self) -> torch.nn.Parameter:
        return torch.nn.Parameter(torch.zeros(MAX_SOFT_TOKENS, self._embeddings.weight.shape[1], device=self.device))

    @contextmanager
    def soft_prompt(self, shifts: Tensor) -> Iterator[None]:
        """Meanwhile, the vector of a statement's nth token that is neither subject nor answer moves by `shifts[n]`."""
        size = len(self._embeddings.weight)
        slots = []

        def split(_: object, arguments: tuple[Tensor]) -> Tensor:
            slots.append(arguments[0] // size)
            return arguments[0] % size

        def shifted(_: object, __: object, vectors: Tensor) -> Tensor:
            return vectors + torch.nn.functional.pad(shifts, (0, 0, 1, 0))[slots.pop()].to(vectors.dtype)

        self._is_soft = True
        try:
            with self._embeddings.register_forward_pre_hook(split), self._embeddings.register_forward_hook(shifted):
                yield
        finally:
            self._is_soft = False

    def _read(self, encoded: Encoded) -> Tokens:
        """A soft token is numbered past the vocabulary, so that it batches and is shared like any other."""
        if encoded.length > self.limit:
            raise KnowgraftError(
                f"The text {encoded.statement.text[:40]!r}... has {encoded.length:,} tokens, "
                f"and {self.name} takes {self.limit:,}. Shorten it."
            )
        if not self._is_soft:
            return encoded.tokens
        tokens = list(encoded.tokens)
        own = {*encoded.answer, *encoded.within(encoded.statement.subject)}
        for slot, index in enumerate(
            [index for index in range(len(tokens)) if index not in own][:MAX_SOFT_TOKENS], start=1
        ):
            tokens[index] += slot * len(self._embeddings.weight)
        return tuple(tokens)

    def _requests(self, encoded: Encoded, part: Part, whole_words: bool) -> list[Request]:
        scored = self.part_of(encoded, part)
        return self.layout.scored(encoded, self._read(encoded), scored, whole_words) if scored else []

    def _batches(self, requests: Sequence[Request]) -> Iterator[LMBatch]:
        widest = max((len(request.tokens) for request in requests), default=0) + ROW_TOKENS
        config: Any = self.network.config.get_text_config()
        # A window is counted in places along the row, which in a tree are not a text's own positions.
        windows = (getattr(config, name, None) for name in ("sliding_window", "window_size", "attention_chunk_size"))
        fits = all(not window or window > widest for window in (*windows, self.positions))
        if self.kind == "causal" and len(requests) > 1 and fits and self.takes_trees:
            return tree_batches(requests, self._batch_tokens, self.dtype)
        return plain_batches(requests, self._batch_tokens)

    @cached_property
    def takes_trees(self) -> bool:
        """Tried, not looked up: recurrent layers and position biases ignore a tree's mask or its positions."""
        texts = [(5, 6, *tail) for tail in ((7, 8, 9, 10, 11), (7, 9, 8, 7), (9, 7, 5, 8))]
        requests = [Request(tokens[:-1], 0, tokens[1:]) for tokens in texts]

        def scores(batches: Iterator[LMBatch]) -> Floats:
            found = {
                index: own for scored in self._scored(requests, batches) for index, own in zip(*scored, strict=True)
            }
            return np.concatenate([found[index] for index in sorted(found)])

        apart = scores(plain_batches(requests, None))
        try:
            together = scores(tree_batches(requests, ROW_TOKENS, self.dtype))
        except RuntimeError, ValueError, TypeError, IndexError, AssertionError, KnowgraftError:
            return False
        tolerance = 1e-5 if self.dtype == torch.float32 else 2e-3
        return bool(np.abs(apart - together).max() < tolerance * np.abs(apart).max())

    def _scored(
        self, requests: Sequence[Request], batches: Iterator[LMBatch]
    ) -> Iterator[tuple[list[int], list[Floats]]]:
        for batch in batches:
            with torch.inference_mode():
                values = self._checked(self._head.log_probabilities(batch, self._targets(requests, batch)))
            bounds = pairwise(np.cumsum([0, *(len(requests[index].targets) for index in batch.members)]))
            yield batch.members, [values[start:stop] for start, stop in bounds]

    def _targets(self, requests: Sequence[Request], batch: LMBatch) -> Tensor:
        return torch.tensor([token for index in batch.members for token in requests[index].targets], device=self.device)

    def _checked(self, values: Tensor) -> Floats:
        if values.sum().isnan():
            raise KnowgraftError(f"{self.name} gives scores that are not numbers. Check its weights and `precision`.")
        found: Floats = values.cpu().numpy()
        return found
