"""A language model with a memory, as `probe facts` asks it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from knowgraft.knowledge import Indices
from knowgraft.memory.knn.lm import KnnLM
from knowgraft.models.batching import Tokens
from knowgraft.models.lm import Encoded, Floats, Part
from knowgraft.models.lm.generation import Decoding, Generation
from knowgraft.models.lm.hidden_states import HiddenStateExtractor
from knowgraft.models.lm.requests import Request
from knowgraft.progress import Progress, no_progress

BLANKS_AT_A_TIME = 512


class MemoryAugmentedLM(HiddenStateExtractor):
    recall: KnnLM

    def _score(self, texts: Sequence[Encoded], part: Part, whole_words: bool, progress: Progress) -> list[Floats]:
        requests = {index: own for index, text in enumerate(texts) for own in self._requests(text, part, whole_words)}
        sequences = [(*own.tokens, own.targets[-1]) for own in requests.values()]
        _, scores = self.recall.scores(self, sequences, [own.place for own in requests.values()], progress)
        found = dict(zip(requests, scores, strict=True))
        return [found.get(index, np.zeros(0, np.float32)) for index in range(len(texts))]

    def totals_against(
        self, texts: Sequence[Encoded], rivals: Indices, part: Part = "text", progress: Progress = no_progress
    ) -> Floats:
        """The memory can raise a token's probability, so the model's own is no bound."""
        return self.totals(texts, part, progress)

    def _write(self, requests: Sequence[Request], decoding: Decoding, progress: Progress) -> list[Generation]:
        with self.recall.plugged_into(self.taps) as processor:
            return self.generate(requests, replace(decoding, processor=processor), progress)

    def fill(self, texts: Sequence[Encoded], begun: Sequence[Tokens] = ()) -> Iterator[tuple[list[int], list[Floats]]]:
        sequences = [request.tokens for request in self._blanks(texts, begun)]
        readings = self.read(sequences, [len(sequence) - 1 for sequence in sequences])
        while some := list(islice(readings, BLANKS_AT_A_TIME)):
            base = np.stack([each.chances[0].exp() for each in some])
            queries = np.stack([each.keys[-1] for each in some])
            walks = [self.recall.walks(sequences[each.number], each.states)[-1] for each in some]
            yield (
                [each.number for each in some],
                [np.log(step.chances + 1e-38) for step in self.recall.steps(base, queries, walks)],
            )
