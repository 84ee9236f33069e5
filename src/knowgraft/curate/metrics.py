"""How far a result agrees with gold answers. Every figure runs from 0 to 100."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import rustworkx as rx
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError
from knowgraft.formats.options import name_key
from knowgraft.knowledge import Taxonomy

SEMEVAL_DEPTH = 15


@dataclass(frozen=True)
class Overlap:
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, found: set[Hashable], gold: set[Hashable]) -> Overlap:
        shared = 100 * len(found & gold)
        return cls(shared / max(len(found), 1), shared / max(len(gold), 1), 2 * shared / max(len(found) + len(gold), 1))


def shares_ids(terms: Taxonomy, gold: Taxonomy) -> bool:
    """Whether concepts are matched by id rather than by name. Gold that knows none of the terms is refused."""
    if set(map(name_key, terms.names)).isdisjoint(map(name_key, gold.names)):
        raise KnowgraftError(f"{gold.origin.source} has none of the terms. Give the taxonomy that they come from.")
    return all(term.id in gold and name_key(gold[term.id].name) == name_key(term.name) for term in terms)


def scored_concepts(examples: Taxonomy, terms: Taxonomy, gold: Taxonomy) -> NDArray[np.bool_]:
    """The examples that would give a term's answer away.

    They have the term's name. Another definition makes another concept, unless it has one of the gold's edges too.
    """
    definitions: dict[str, set[str]] = {}
    for term in terms:
        definitions.setdefault(name_key(term.name), set()).add(name_key(term.definition))
    gold_edges = {(name_key(gold.names[child]), name_key(gold.names[parent])) for child, parent in gold.edges.tolist()}
    names = list(map(name_key, examples.names))

    def is_scored(concept: int) -> bool:
        known = definitions.get(names[concept])
        if known is None:
            return False
        definition = name_key(examples.definitions[concept])
        if not definition or "" in known or definition in known:
            return True
        return any((names[concept], names[parent]) in gold_edges for parent in examples.parents[concept])

    return np.array([is_scored(concept) for concept in range(len(examples))], dtype=bool)


def taxonomy_agreement(built: Taxonomy, gold: Taxonomy) -> dict[str, Overlap]:
    """Over edges, and over the pairs of a concept and any of its ancestors (Bansal et al. 2014)."""
    by_id = shares_ids(built, gold)

    def pairs(taxonomy: Taxonomy, transitive: bool) -> set[Hashable]:
        keys = taxonomy.ids if by_id else list(map(name_key, taxonomy.names))
        above = (
            (rx.ancestors(taxonomy.downward, index) for index in range(len(keys))) if transitive else taxonomy.parents
        )
        return {(keys[index], keys[other]) for index, others in enumerate(above) for other in others if other != index}

    return {
        name: Overlap.of(pairs(built, deep), pairs(gold, deep)) for name, deep in (("edge", False), ("ancestor", True))
    }


def hypernym_agreement(rankings: Sequence[Sequence[str]], golds: Sequence[Collection[str]]) -> dict[str, float]:
    """As the scorer of SemEval-2018 task 9 has it.

    For a term with n gold answers, only its first n distinct candidates can be hits. P@k is the hits among the first k
    over min(k, n), and AP is the mean of P@1 to P@15.
    """
    hits = np.zeros((len(golds), SEMEVAL_DEPTH), bool)
    sizes = np.zeros((len(golds), 1))
    for row, (ranking, gold) in enumerate(zip(rankings, golds, strict=True)):
        right = set(map(name_key, gold))
        candidates = list(dict.fromkeys(map(name_key, ranking[:SEMEVAL_DEPTH])))
        marks = [key in right for key in candidates[: len(right)]]
        hits[row, : len(marks)] = marks
        sizes[row] = len(right)
    precisions = hits.cumsum(axis=1) / np.minimum(np.arange(1, SEMEVAL_DEPTH + 1), sizes)
    figures = {
        "MAP": precisions,
        "MRR": hits.any(axis=1) / (hits.argmax(axis=1) + 1),
        "P@1": precisions[:, 0],
        "P@5": precisions[:, 4],
    }
    return {name: float(100 * values.mean()) for name, values in figures.items()}
