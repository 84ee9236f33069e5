"""A language model with a memory, as `probe facts` asks it."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from knowgraft.engine.batching import Tokens
from knowgraft.engine.language import Encoded, Floats, Part
from knowgraft.engine.language.keys import KeyReader
from knowgraft.memory.recalling import Recall
from knowgraft.progress import Progress

BLANKS_AT_A_TIME = 512


class Remembering(KeyReader):
    recall: Recall

    def _score(self, texts: Sequence[Encoded], part: Part, whole_words: bool, progress: Progress) -> list[Floats]:
        parts = {at: own for at, each in enumerate(texts) if (own := self.part_of(each, part))}
        sequences = [(self.start, *self._read(texts[at])[: own.stop]) for at, own in parts.items()]
        found = dict(
            zip(
                parts,
                self.recall.scores(self, sequences, [own.start for own in parts.values()], progress)[1],
                strict=True,
            )
        )
        return [found.get(at, np.zeros(0, np.float32)) for at in range(len(texts))]

    def fill(self, texts: Sequence[Encoded], begun: Sequence[Tokens] = ()) -> Iterator[tuple[list[int], list[Floats]]]:
        sequences = [
            self.layout.blank(self._read(each), each.answer, start).tokens
            for each, start in zip(texts, begun or [()] * len(texts), strict=True)
        ]
        readings = self.read(sequences, [len(each) - 1 for each in sequences])
        while some := list(islice(readings, BLANKS_AT_A_TIME)):
            base, queries = (
                np.stack([each.chances[0].exp() for each in some]),
                np.stack([each.keys[-1] for each in some]),
            )
            walks = [self.recall.walks(sequences[each.number], each.states)[-1] for each in some]
            yield (
                [each.number for each in some],
                [np.log(step.chances + 1e-38) for step in self.recall.steps(base, queries, walks)],
            )
