"""`hypernyms`: for each term, the more general terms in a vocabulary."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Unpack

from knowgraft.curate.inputs import check_size
from knowgraft.curate.metrics import hypernym_agreement
from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.formats.hypernyms import HypernymsLike, read_hypernyms
from knowgraft.formats.options import name_key
from knowgraft.formats.terms import TermsLike, read_terms
from knowgraft.formats.texts import read_lines
from knowgraft.models import Embedder, EmbeddingKeywords, ModelLike, ModelOptions
from knowgraft.models.provenance import EmbedderResult, embedder_provenance
from knowgraft.output import StrPath
from knowgraft.parameters import Argument, Between, OneOf, Seed, command
from knowgraft.progress import Progress, no_progress
from knowgraft.result import ROWS_SHOWN, Table

MAX_CANDIDATES = 1000


@dataclass(frozen=True)
class Hypernym:
    name: str
    score: float


@dataclass(frozen=True)
class TermHypernyms:
    term: str
    hypernyms: list[Hypernym]


@dataclass(frozen=True, kw_only=True, repr=False)
class HypernymsResult(EmbedderResult):
    command = "hypernyms"
    results: list[TermHypernyms]
    scores: dict[str, float] | None  # against the gold

    def main_table(self) -> Table:
        rows = [
            (result.term, rank, above.name, above.score)
            for result in self.results
            for rank, above in enumerate(result.hypernyms, 1)
        ]
        return Table("Hypernyms", ("term", "rank", "hypernym", "score"), rows, decimals=2)

    def tables(self) -> list[Table]:
        rows = [(result.term, ", ".join(above.name for above in result.hypernyms)) for result in self.results]
        gold = [Table("Against the gold", list(self.scores), [list(self.scores.values())])] if self.scores else []
        return [Table("Hypernyms, best first", ("term", "hypernyms"), rows).first(ROWS_SHOWN), *gold]


@command("curate")
def hypernyms(
    terms: Annotated[TermsLike, Argument()],
    vocabulary: TermsLike,
    model: ModelLike = DEFAULT_MODEL,
    *,
    train: HypernymsLike | None = None,
    gold: HypernymsLike | None = None,
    corpus: StrPath | Sequence[str] | None = None,
    first: Annotated[str, OneOf(("auto", "dense", "bm25"))] = "auto",
    rerank: bool = True,
    oracle: bool = False,
    candidates: Annotated[int, Between(1, MAX_CANDIDATES)] = 100,
    top: Annotated[int, Between(1, MAX_CANDIDATES)] = 15,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> HypernymsResult:
    """Find more general terms in a vocabulary.

    Candidates are found by their vectors or in a corpus, and then reranked.

    Args:
        terms: A table of name, definition and id, or a term a line. In Python also a data frame, or a list of names, of
            (name, definition) pairs or of concepts.
        vocabulary: The terms that may be hypernyms.
        model: A Hub name or a folder. In Python also a loaded model.
        train: Pairs of term and hypernym to learn from. In Python also a list of pairs, or a dict.
        gold: The right hypernyms, to score against. A term that is scored is left out of `train`.
        corpus: Text to find candidates in, a passage a line. In Python also a list.
        first: The first ranking. With a corpus, the default is BM25 with RM3.
        rerank: Rerank the candidates.
        oracle: Add the gold to the candidates, to judge the reranker alone.
        candidates: How many candidates to rerank.
        top: How many hypernyms to give for each term.
        seed: Seeds the rankers' training.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    if first != "auto" and (first == "bm25") != (corpus is not None):
        raise KnowgraftError("`first='bm25'` needs a `corpus`, and `first='dense'` reads none. Leave out `first`.")
    if oracle and (gold is None or not rerank):
        raise KnowgraftError("`oracle` reranks the gold among the candidates, so it needs `gold` and reranking.")
    given = read_terms(terms)
    words = read_terms(vocabulary)
    check_size(given.source, len(given.terms))
    check_size(words.source, len(words.terms))
    names = [term.name for term in given.terms]
    distinct = list(dict.fromkeys(given.terms))
    examples = {} if train is None else read_hypernyms(train)
    answers = {} if gold is None else {name_key(term): above for term, above in read_hypernyms(gold, names).items()}
    judged = [term for term in given.terms if name_key(term.name) in answers]
    if gold is not None and not judged:
        raise KnowgraftError(f"The gold has none of the terms of {given.source}. Use the columns term,hypernym.")
    scored = {name_key(term.name) for term in judged}
    unseen = {term: above for term, above in examples.items() if name_key(term) not in scored}

    from knowgraft.curate.hypernym_discovery import HypernymDiscovery
    from knowgraft.knowledge.words import words_of
    from knowgraft.retrieval.bm25 import BM25Index

    passages = None
    if corpus is not None:
        passages = BM25Index(map(words_of, read_lines(corpus) if isinstance(corpus, str | os.PathLike) else corpus))
    embedder = Embedder(model, options, seed, only_ranks=True)
    discovery = HypernymDiscovery(words.terms, unseen, passages, max(candidates, top), embedder, progress)
    ranked = discovery.rank(distinct, rerank, answers if oracle else {})
    found = {term: [Hypernym(*each) for each in listed] for term, listed in zip(distinct, ranked, strict=True)}
    scores = None
    notices = discovery.notices + embedder.notices
    if len(unseen) < len(examples):
        notices.append(
            f"Training terms that are scored against the gold, left out of training: "
            f"{len(examples) - len(unseen):,} of {len(examples):,}."
        )
    if judged:
        rankings = [[above.name for above in found[term]] for term in judged]
        scores = hypernym_agreement(rankings, [answers[name_key(term.name)] for term in judged])
        if len(judged) < len(names):
            notices.append(f"Terms without gold, left out of the scores: {len(names) - len(judged):,}.")
    settings = {
        "first": "dense" if corpus is None else "bm25",
        "rerank": rerank,
        "oracle": oracle,
        "candidates": candidates,
    }
    return HypernymsResult(
        results=[TermHypernyms(term.name, found[term][:top]) for term in given.terms],
        scores=scores,
        data=discovery.pool.listed.described()
        | {"source": words.source, "terms": len(names), "training_terms": len(unseen)},
        notices=notices,
        **embedder_provenance(embedder, discovery.pool.precision, discovery.pool.backend, **settings, top=top),
    )
