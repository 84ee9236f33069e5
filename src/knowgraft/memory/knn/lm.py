"""A model's predictions with a store's help: first the nearest passages are mixed in, and then the graph."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from knowgraft.defaults import DEFAULT_NEIGHBOURS
from knowgraft.memory.kglm.decoder import KglmDecoder, Walk
from knowgraft.memory.kglm.model import KglmHead
from knowgraft.memory.knn.datastore import Keys
from knowgraft.memory.knn.index import Search
from knowgraft.memory.knn.interpolation import Interpolation
from knowgraft.memory.knn.search import QUERIES_AT_A_TIME, Floats
from knowgraft.memory.triples import Triples
from knowgraft.models.batching import Tokens
from knowgraft.models.lm.hidden_states import HiddenStateExtractor, Tap, TappedNetwork
from knowgraft.models.tokens import TextTokenizer
from knowgraft.progress import Progress, no_progress


class Lookup(NamedTuple):
    """What a caller may set in place of the tuned and the usual."""

    weight: float | None = None
    temperature: float | None = None
    neighbours: int = DEFAULT_NEIGHBOURS
    exact: bool = False


class Step(NamedTuple):
    """One prediction, and what went into it."""

    chances: Floats  # of every token
    numbers: np.ndarray  # of keys
    shares: Floats  # how much of all the probability each key gave to its token
    walk: Walk


class KnnLM:
    """Of a store as it is now."""

    def __init__(
        self,
        keys: Keys,
        triples: Triples,
        chooser: KglmHead | None,
        network: TappedNetwork,
        text: TextTokenizer,
        lookup: Lookup,
    ) -> None:
        self.keys = keys
        self._neighbours = lookup.neighbours
        self.blend = Interpolation(**keys.blend) if len(keys) else None
        self._search = Search(keys, lookup.exact)
        if self.blend and lookup.weight is not None:
            self.blend = replace(self.blend, weight=lookup.weight, steepness=0)
        if self.blend and lookup.temperature is not None:
            self.blend = replace(self.blend, temperature=lookup.temperature)
        self.walker = KglmDecoder(triples, chooser, text, network.output_layer) if chooser and triples else None

    def walks(self, tokens: Tokens, states: Tensor, start: Walk | None = None) -> list[Walk]:
        return list(self.walker.follow(start or Walk(), tokens, states)) if self.walker else [Walk()] * len(tokens)

    def steps(self, base: Floats, queries: Floats, walks: Sequence[Walk]) -> Iterator[Step]:
        """`base` has the model's own probabilities, a row for each query."""
        numbers = np.zeros((len(base), 0), np.int32)
        shares = np.zeros((len(base), 0), np.float32)
        if self.blend:
            distances, numbers = self._search(queries, self._neighbours)
            shares = self.blend.shares(distances) * self.blend.weights(distances.min(axis=1))[:, None]
        for row, own_numbers, own_shares, walk in zip(base, numbers, shares, walks, strict=True):
            chances = walk.own * max(0, 1 - float(own_shares.sum())) * row
            np.add.at(chances, self.keys.tokens[own_numbers], walk.own * own_shares)
            for spelling in walk.spellings:
                chances[spelling.tokens[0]] += spelling.chance
            yield Step(chances, own_numbers, walk.own * own_shares, walk)

    def scores(
        self,
        model: HiddenStateExtractor,
        texts: Sequence[Tokens],
        firsts: Sequence[int],
        progress: Progress = no_progress,
    ) -> tuple[list[Floats], list[Floats]]:
        """The log-probabilities of the tokens after each text's position `first`: without the memory, and with it."""
        base = dict[int, Floats]()
        mixed = dict[int, Floats]()
        held = list[tuple[int, Floats, list[Walk]]]()
        waiting = 0
        for index, keys, states, chances in model.read([tokens[:-1] for tokens in texts], firsts):
            base[index] = chances[range(len(chances)), list(texts[index][firsts[index] + 1 :])].numpy()
            held.append(
                (index, keys[firsts[index] :].numpy().copy(), self.walks(texts[index][:-1], states)[firsts[index] :])
            )
            waiting += len(chances)
            if waiting >= QUERIES_AT_A_TIME or len(base) == len(texts):
                targets = np.concatenate([texts[own][firsts[own] + 1 :] for own, _, _ in held])
                found: NDArray[Any] = np.exp(np.concatenate([base[own] for own, _, _ in held]).astype(np.float64))
                if self.blend:
                    distances, numbers = self._search(
                        np.concatenate([queries for _, queries, _ in held]), self._neighbours
                    )
                    found = self.blend.mixed(found, distances, self.keys.tokens[numbers] == targets[:, None])
                walks = (walk for _, _, own in held for walk in own)
                found = np.log(
                    np.maximum([walk.chance(*pair) for walk, *pair in zip(walks, targets, found, strict=True)], 1e-300)
                )
                parts = np.split(found.astype(np.float32), np.cumsum([len(own) for _, _, own in held])[:-1])
                mixed |= {own: part for (own, _, _), part in zip(held, parts, strict=True)}
                held = []
                waiting = 0
                progress("Scoring", len(mixed), len(texts))
        return [base[index] for index in range(len(texts))], [mixed[index] for index in range(len(texts))]

    @contextmanager
    def plugged_into(self, network: TappedNetwork) -> Iterator[Processor]:
        with network.tapped() as tap:
            yield Processor(self, tap)


class Processor:
    """A logits processor for transformers' `generate`. Walks are found by their tokens, so beams may change places."""

    def __init__(self, recall: KnnLM, tap: Tap) -> None:
        self._recall = recall
        self._tap = tap
        self._walks = dict[Tokens, Walk]()
        self.latest: list[Step] = []

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        keys = self._tap.keys.detach().float().cpu()
        states = self._tap.states.detach().float().cpu()
        rows = list(map(tuple, input_ids.tolist()))
        fresh = states.shape[1]
        self._walks = {
            row: self._recall.walks(row[-fresh:], own, self._walks.get(row[:-fresh]))[-1]
            for row, own in zip(rows, states, strict=True)
        }
        base = scores.float().softmax(1).cpu().numpy()
        self.latest = list(
            self._recall.steps(base, keys[:, -1].contiguous().numpy(), [self._walks[row] for row in rows])
        )
        mixed = torch.from_numpy(np.stack([step.chances for step in self.latest])).log().to(scores)
        return mixed.masked_fill(scores == -torch.inf, -torch.inf)  # what an earlier processor forbade stays so
