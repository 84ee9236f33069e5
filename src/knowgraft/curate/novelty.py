"""Whether new terms are like a taxonomy's own concepts. Only then does its held-out accuracy hold for them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from knowgraft.retrieval.search import Floats

# Of the pairs of a term and a concept, the share in which the term is the odder one. Chance is a half.
UNLIKE = 0.8
STANDARD_ERRORS = 2.5  # above a half, so that a few terms prove little


def superiority(higher: ArrayLike, lower: ArrayLike) -> float:
    """The share of the pairs in which the first is the higher one, with ties as half (Mann and Whitney)."""
    ordered = np.sort(lower)
    below = (np.searchsorted(ordered, higher, "left") + np.searchsorted(ordered, higher, "right")) / 2
    return float(below.mean() / len(ordered))


def how_unlike(names: Sequence[str], closeness: Floats, own_names: Sequence[str], own_closeness: Floats) -> str:
    """In words; or nothing, if they are alike. A closeness is the cosine to the nearest other concept."""
    least = max(UNLIKE, 0.5 + STANDARD_ERRORS * ((1 / len(names) + 1 / len(own_closeness)) / 12) ** 0.5)
    oddities = {
        "they are further from the concepts than those are from each other": superiority(-closeness, -own_closeness),
        "their names are much longer": superiority(_lengths(names), _lengths(own_names)),
    }
    return " and ".join(oddity for oddity, share in oddities.items() if share >= least)


def _lengths(names: Sequence[str]) -> list[int]:
    return [len(name.split()) for name in names]
