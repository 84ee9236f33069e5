"""A converted encoder: tokens by the tokenizers library, and vectors by ONNX Runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from knowgraft.knowledge import Indices
from knowgraft.models.grouping import by_equal_length
from knowgraft.models.onnx.runtime import open_session
from knowgraft.models.prefixes import Prefix
from knowgraft.progress import Progress, no_progress
from knowgraft.runtime import distributed
from knowgraft.runtime.threads import threaded_map

Vectors = NDArray[np.float32]
INPUT = "input_ids"
# So that a batch's activations stay in one core's cache.
BATCH_TOKENS = 384


@dataclass(frozen=True)
class Conversion:
    graph: bytes  # in ONNX: from rows of tokens, all of one length, to a vector for each row
    tokenizer: str  # in the tokenizers library's JSON, with the length limit
    precision: str


class OnnxEncoder:
    backend = "onnxruntime"

    def __init__(self, conversion: Conversion, prefix: Prefix) -> None:
        self.precision = conversion.precision
        self._prefix = prefix
        self._tokenizer = Tokenizer.from_str(conversion.tokenizer)
        self._session = open_session(conversion.graph)

    def tokenize(self, texts: Sequence[str]) -> tuple[list[tuple[int, ...]], list[bool]]:
        """Each text's tokens, and whether it was cut at the length limit."""
        encodings = self._tokenizer.encode_batch_fast([self._prefix.before(text) + text for text in texts])
        return [tuple(each.ids) or (0,) for each in encodings], [bool(each.overflowing) for each in encodings]

    def embed(self, texts: Sequence[str], progress: Progress = no_progress) -> tuple[Vectors, list[bool]]:
        """A row a text, and whether each text was cut."""
        sequences, cuts = self.tokenize(texts)
        # Texts that tokenize alike get the very same vector, so that they tie.
        distinct = sorted(set(sequences), key=lambda tokens: (-len(tokens), tokens))
        rows = {tokens: row for row, tokens in enumerate(distinct)}

        def embedded(batches: Sequence[Indices]) -> list[Vectors]:
            found = []
            for vectors in threaded_map(self._vectors, batches):
                found.append(vectors)
                progress("Embedding", len(found), len(batches))
            return found

        vectors = np.concatenate(distributed.chunked_map(embedded, list(token_batches(distinct))))
        return vectors[[rows[tokens] for tokens in sequences]], cuts

    def _vectors(self, batch: Indices) -> Vectors:
        vectors: Vectors = self._session.run(None, {INPUT: batch})[0]
        return vectors


def token_batches(sequences: Sequence[tuple[int, ...]]) -> Iterator[Indices]:
    """Sequences that are sorted by length keep their order. With no padding, the graph needs no mask."""
    for members in by_equal_length([(len(tokens),) for tokens in sequences], BATCH_TOKENS):
        yield np.array([sequences[index] for index in members], np.int64)
