"""Whether two terms are one concept under two names."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from knowgraft.curate.scorer.lexical import MAX_NAMESAKES, MAX_WORDS
from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.terms import FULL, NAME, Terms, centred
from knowgraft.knowledge.words import Words
from knowgraft.models import Embedder
from knowgraft.retrieval.search import largest

SAME_NAME = "has the same name"
SYNONYM = "is a synonym"
SAME_MEANING = "reads almost the same"
# Cosines, once a model's offset is taken out.
SAME_WORDS = 0.76
SAME_TEXT = 0.85
_MARK = re.compile("[+#<>%$≤≥]")
_SMALL_WORDS = frozenset(("of", "the", "and", "for", "in"))


@dataclass(frozen=True)
class DuplicateCandidate:
    query: int
    concept: int
    reason: str
    cosine: float


def _spellings(words: Words) -> set[str]:
    """Equal for "ice-cream" and "icecream", and for "cancer of the lung" and "lung cancer"."""
    if _SMALL_WORDS.isdisjoint(words):
        return {"".join(words)} - {""}
    turned = (*words[words.index("of") :], *words[: words.index("of")]) if "of" in words else words
    return {
        "".join(word for word in order if word not in _SMALL_WORDS or len(order) < 3) for order in (words, turned)
    } - {""}


def _marks(name: str) -> str:
    """What words leave out, but tells "C++" from "C#" and "<5" from ">5"."""
    return "".join(sorted(_MARK.findall(name)))


def likenesses(signals: Signals, embedder: Embedder) -> Iterator[DuplicateCandidate]:
    """For each query, the concepts that may be the same thing, the likeliest first."""
    queries = signals.queries
    pool = signals.pool
    named: dict[str, list[tuple[int, bool]]] = {}
    for index in range(len(pool)):
        for spelling, is_synonym in _names(pool, index):
            named.setdefault(spelling, []).append((index, is_synonym))
    same_meaning = _same_meaning(signals, embedder)
    for query in range(len(queries)):
        found: dict[int, str] = {}
        for spelling, is_synonym in _names(queries, query):
            for concept, as_synonym in named.get(spelling, [])[:MAX_NAMESAKES]:
                found.setdefault(concept, SYNONYM if is_synonym or as_synonym else SAME_NAME)
        for concept in same_meaning.get(query, ()):
            found.setdefault(concept, SAME_MEANING)
        alike = [
            DuplicateCandidate(
                query, concept, reason, float(queries.vectors[query, FULL] @ pool.vectors[concept, FULL])
            )
            for concept, reason in found.items()
            if signals.own is None or signals.own[query] != concept
        ]
        yield from sorted(alike, key=lambda each: (each.reason != SAME_NAME, each.reason != SYNONYM, -each.cosine))


def _names(terms: Terms, index: int) -> Iterator[tuple[str, bool]]:
    texts = (terms.listed.names[index], *terms.listed.synonyms[index])
    for number, (text, words) in enumerate(
        zip(texts, (terms.wording.names[index], *terms.wording.synonyms[index]), strict=True)
    ):
        yield from ((spelling + _marks(text), number > 0) for spelling in sorted(_spellings(words)))


def _contrasts(terms: Terms) -> set[frozenset[str]]:
    """Pairs of words that tell several pairs of concepts apart, such as "increased" and "decreased"."""
    fillers: dict[tuple[Words, Words], set[str]] = {}
    for words in terms.wording.names:
        for index, word in enumerate(words if len(words) > 1 else ()):
            fillers.setdefault((words[:index], words[index + 1 :]), set()).add(word)
    pairs = Counter(
        frozenset((one, other))
        for found in fillers.values()
        if len(found) <= MAX_NAMESAKES
        for one in found
        for other in found
        if one < other
    )
    return {pair for pair, count in pairs.items() if count > 1}


def _same_meaning(signals: Signals, embedder: Embedder) -> dict[int, list[int]]:
    """Shared words make any two names look alike, so the words that differ must be alike too."""
    queries = signals.queries
    pool = signals.pool
    contrasts = _contrasts(signals.pool)
    found: dict[int, list[int]] = {}
    defined_alike = []
    doubtful = []
    differences = []
    for search, view, least in (("alike", FULL, SAME_TEXT), ("named alike", NAME, SAME_WORDS)):
        nearest = largest(signals.weights[search], 1)[1][:, 0]
        for query in np.flatnonzero(signals.nearest[search] > least).tolist():
            concept = int(nearest[query])
            one, other = (
                [word for word in terms.wording.names[index] if word not in _SMALL_WORDS]
                for terms, index in ((queries, query), (pool, concept))
            )
            if _marks(queries.listed.names[query]) != _marks(pool.listed.names[concept]) or _differ(
                set(one), set(other), contrasts
            ):
                continue
            if view == FULL and queries.listed.definitions[query] and set(one).isdisjoint(other):
                defined_alike.append((query, concept))
            doubtful.append((query, concept))
            differences += [
                " ".join(word for word in own if word not in rest) for own, rest in ((one, other), (other, one))
            ]
    # The search read only the starts of definitions, which in an ontology are often a formula.
    wholes = [
        _whole_text(terms, index) for pair in defined_alike for terms, index in zip((queries, pool), pair, strict=True)
    ]
    for pairs, texts, least in ((defined_alike, wholes, SAME_TEXT), (doubtful, differences, SAME_WORDS)):
        if pairs:
            vectors = centred(texts, embedder).vectors
            for (query, concept), cosine in zip(pairs, np.vecdot(vectors[0::2], vectors[1::2]).tolist(), strict=True):
                if cosine > least:
                    found.setdefault(query, []).append(concept)
    return found


def _whole_text(terms: Terms, index: int) -> str:
    definition = " ".join(terms.listed.definitions[index].split()[:MAX_WORDS])
    return ": ".join(filter(None, (terms.listed.names[index], definition)))


def _differ(one: set[str], other: set[str], contrasts: set[frozenset[str]]) -> bool:
    """Vectors are nearly blind to a number, a negation or one more word, yet each makes another concept."""
    apart = one ^ other
    numbered = any(len(word) < 3 or any(map(str.isdigit, word)) for word in apart)
    prefixed = any(longer != word and longer.endswith(word) for word in apart for longer in apart)
    return numbered or prefixed or one <= other or other <= one or apart in contrasts
