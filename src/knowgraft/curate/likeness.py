"""Whether two terms are one concept under two names."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.structure import largest
from knowgraft.curate.scorer.terms import FULL, NAME, Terms
from knowgraft.curate.scorer.wording import MAX_NAMESAKES, Words

SAME_NAME, SYNONYM, SAME_MEANING = "has the same name", "is a synonym", "reads almost the same"
# Cosines, once a model's offset is taken out.
SAME_NAME_COSINE, SAME_TEXT_COSINE = 0.86, 0.9
_SMALL_WORDS = frozenset(("of", "the", "and", "a", "an", "for", "in"))


@dataclass(frozen=True)
class Likeness:
    query: int
    concept: int
    reason: str
    cosine: float


def _spellings(words: Words) -> set[str]:
    """Equal for "ice-cream" and "icecream", and for "cancer of the lung" and "lung cancer"."""
    turned = (*words[words.index("of") :], *words[: words.index("of")]) if "of" in words else words
    return {"".join(word for word in order if word not in _SMALL_WORDS or len(order) < 3) for order in (words, turned)} - {""}


def _marks(name: str) -> str:
    """What words leave out, but tells "C++" from "C#" and "<5" from ">5"."""
    return "".join(sorted(mark for mark in name if mark in "+#<>%$≤≥"))


def likenesses(signals: Signals) -> Iterator[Likeness]:
    """For each query, the concepts that may be the same thing, the likeliest first."""
    queries, pool = signals.queries, signals.pool
    named: dict[str, list[tuple[int, bool]]] = {}
    for at in range(len(pool)):
        for spelling, is_synonym in _names(pool, at):
            named.setdefault(spelling, []).append((at, is_synonym))
    nearest = np.hstack([largest(signals.weights[name], 1)[1] for name in ("alike", "named alike")])
    cosines = [(queries.vectors[:, None, view] * pool.vectors[nearest, view]).sum(-1).numpy() for view in (NAME, FULL)]
    contrasts = _contrasts(pool)
    for query in range(len(queries)):
        found: dict[int, str] = {}
        for spelling, is_synonym in _names(queries, query):
            for concept, as_synonym in named.get(spelling, [])[:MAX_NAMESAKES]:
                found.setdefault(concept, SYNONYM if is_synonym or as_synonym else SAME_NAME)
        for place, concept in enumerate(nearest[query].tolist()):
            defined = queries.listed.definitions[query] and pool.listed.definitions[concept]
            close = cosines[1][query, place] > SAME_TEXT_COSINE if defined else cosines[0][query, place] > SAME_NAME_COSINE
            if close and not _differ(queries, query, pool, concept, contrasts):
                found.setdefault(concept, SAME_MEANING)
        alike = [
            Likeness(query, concept, reason, float(queries.vectors[query, FULL] @ pool.vectors[concept, FULL]))
            for concept, reason in found.items()
            if signals.own is None or signals.own[query] != concept
        ]
        yield from sorted(alike, key=lambda each: (each.reason != SAME_NAME, each.reason != SYNONYM, -each.cosine))


def _names(terms: Terms, at: int) -> Iterator[tuple[str, bool]]:
    texts = (terms.listed.names[at], *terms.listed.synonyms[at])
    for number, (text, words) in enumerate(zip(texts, (terms.wording.names[at], *terms.wording.synonyms[at]), strict=True)):
        yield from ((spelling + _marks(text), number > 0) for spelling in sorted(_spellings(words)))


def _contrasts(terms: Terms) -> set[frozenset[str]]:
    """Pairs of words that tell several pairs of concepts apart, such as "increased" and "decreased"."""
    fillers: dict[tuple[Words, Words], set[str]] = {}
    for words in terms.wording.names:
        for at, word in enumerate(words if len(words) > 1 else ()):
            fillers.setdefault((words[:at], words[at + 1 :]), set()).add(word)
    pairs = Counter(frozenset((one, other)) for found in fillers.values() if len(found) <= MAX_NAMESAKES for one in found for other in found if one < other)
    return {pair for pair, count in pairs.items() if count > 1}


def _differ(queries: Terms, query: int, pool: Terms, concept: int, contrasts: set[frozenset[str]]) -> bool:
    """Vectors are nearly blind to a number, a negation or one more word, yet each makes another concept."""
    one, other = set(queries.wording.names[query]) - _SMALL_WORDS, set(pool.wording.names[concept]) - _SMALL_WORDS
    apart = one ^ other
    numbered = any(len(word) < 3 or any(map(str.isdigit, word)) for word in apart)
    prefixed = any(longer != word and longer.endswith(word) for word in apart for longer in apart)
    marked = _marks(queries.listed.names[query]) != _marks(pool.listed.names[concept])
    return numbered or prefixed or marked or one < other or other < one or apart in contrasts
