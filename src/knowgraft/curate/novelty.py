"""Whether new terms are like a taxonomy's own concepts. Only then does its held-out accuracy hold for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from knowgraft.retrieval.search import Floats

# Of the pairs of a term and a concept, the share in which the term is the odder one. Chance is a half.
UNLIKE = 0.8
STANDARD_ERRORS = 2.5  # above a half, so that a few terms prove little
LEAST_ALIKE = 0.05  # so that the scores still give the order


def superiority(higher: ArrayLike, lower: ArrayLike) -> float:
    """The share of the pairs in which the first is the higher one, with ties as half (Mann and Whitney)."""
    ordered = np.sort(lower)
    below = (np.searchsorted(ordered, higher, "left") + np.searchsorted(ordered, higher, "right")) / 2
    return float(below.mean() / len(ordered))


class Novelty(NamedTuple):
    oddity: str  # in words; empty if the terms are like the concepts
    alike: float  # the share of the terms that could pass for concepts


def novelty(names: Sequence[str], closeness: Floats, own_names: Sequence[str], own_closeness: Floats) -> Novelty:
    """A closeness is the cosine to the nearest other concept."""
    least = max(UNLIKE, 0.5 + STANDARD_ERRORS * ((1 / len(names) + 1 / len(own_closeness)) / 12) ** 0.5)
    shares = {
        "they are further from the concepts than those are from each other": superiority(-closeness, -own_closeness),
        "their names are much longer": superiority(_lengths(names), _lengths(own_names)),
    }
    oddities = {oddity: share for oddity, share in shares.items() if share >= least}
    # A term that is like the concepts is the odder one in half of its pairs, and any other in all of them.
    alike = 2 * (1 - max(oddities.values(), default=0.5))
    return Novelty(" and ".join(oddities), max(alike, LEAST_ALIKE))


def _lengths(names: Sequence[str]) -> list[int]:
    return [len(name.split()) for name in names]
