"""Baselines without a network: random vectors, word vectors and model2vec."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError, import_extra
from knowgraft.models.resolve import ModelSource
from knowgraft.models.word_vectors import WordVectors, read_word_vectors

RANDOM_DIMENSIONS = 64
MODEL2VEC_TOKENS = 512


def embed(source: ModelSource, texts: Sequence[str], seed: int, notices: list[str]) -> tuple[NDArray[np.float32], int]:
    """The vectors, and how many texts were cut."""
    if source.kind == "random":
        return np.random.default_rng(seed).standard_normal((len(texts), RANDOM_DIMENSIONS), dtype=np.float32), 0
    if source.kind == "model2vec":
        model = import_extra("model2vec", "static", "A model2vec model").StaticModel.from_pretrained(source.path)
        vectors = model.encode(list(texts), max_length=MODEL2VEC_TOKENS)
        lengths = [len(encoded) for encoded in model.tokenizer.encode_batch(list(texts), add_special_tokens=False)]
        return np.asarray(vectors, dtype=np.float32), sum(length > MODEL2VEC_TOKENS for length in lengths)
    vectors = _mean_word_vectors(read_word_vectors(source.path), texts)
    if unknown := int((~vectors.any(axis=1)).sum()):
        if unknown == len(texts):
            raise KnowgraftError(f"{source.name} has none of these texts' words. Use vectors of the same language.")
        notices.append(f"{source.name} has no word of {unknown:,} texts; their vectors are zero.")
    return vectors, 0


def _mean_word_vectors(words: WordVectors, texts: Sequence[str]) -> NDArray[np.float32]:
    vectors = np.zeros((len(texts), words.width), dtype=np.float32)
    vector_of = cache(lambda word: words.vector(word if word in words.rows else word.lower()))
    for row, text in enumerate(texts):
        found = map(vector_of, re.findall(r"\w+", text))
        known = [vector for vector in found if vector is not None]
        if known:
            vectors[row] = np.mean(known, axis=0)
    return vectors
