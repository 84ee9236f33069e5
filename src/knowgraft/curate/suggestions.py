"""A suggested parent, with the evidence for it."""

from dataclasses import dataclass

import numpy as np

from knowgraft.curate.scorer.expansion import ExpansionScorer
from knowgraft.curate.scorer.lexical import content_words
from knowgraft.curate.scorer.terms import FULL, Terms
from knowgraft.formats.review import label
from knowgraft.retrieval.shortlists import RerankedLists

SIBLINGS_SHOWN = 3


@dataclass(frozen=True)
class Parent:
    id: str
    name: str
    score: float  # the probability that it is right
    path: list[str]  # names, from a root down to it
    siblings: list[str]  # its children that are nearest to the term
    matching_words: list[str]  # of its name or those children's, that the term's text has too

    @property
    def label(self) -> str:
        return label(self.name, self.id)

    @property
    def evidence(self) -> str:
        parts = {"Under": [" > ".join(self.path)], "Beside": self.siblings, "Matching words:": self.matching_words}
        return " ".join(f"{title} {', '.join(texts)}." for title, texts in parts.items() if texts)


def suggest(
    queries: Terms, query: int, scorer: ExpansionScorer, scores: RerankedLists, count: int, own: int = -1
) -> list[Parent]:
    """A query's likeliest parents. For a concept of the pool, those that it does not have yet."""
    pool = scorer.terms
    likely = scorer.calibration(scores.probabilities[query])
    taxonomy = pool.listed
    had = taxonomy.parents[own] if own >= 0 else []
    order = np.argsort(-scores.logits[query, :-1], kind="stable")
    places = [index for index in order[scores.filled[query, order]] if scores.candidates[query, index] not in had]
    words = content_words(f"{queries.listed.names[query]} {queries.listed.definitions[query]}")
    found = []
    for place in places[:count]:
        parent = int(scores.candidates[query, place])
        family = [child for child in taxonomy.children[parent] if child != own]
        cosines = pool.vectors[family, FULL] @ queries.vectors[query, FULL]
        siblings = [taxonomy.names[family[index]] for index in np.argsort(-cosines, kind="stable")[:SIBLINGS_SHOWN]]
        shared = content_words(" ".join([taxonomy.names[parent], *siblings]))
        path = [taxonomy.names[index] for index in taxonomy.lineage(parent)]
        matching = [written for word, written in shared.items() if word in words]
        found.append(
            Parent(taxonomy.ids[parent], taxonomy.names[parent], float(likely[place]), path, siblings, matching)
        )
    return found


def listed(parents: list[Parent]) -> str:
    return "; ".join(f"{parent.label} {parent.score:.2f}" for parent in parents)
