"""Hypernyms as parents: the training terms hang below their hypernyms, and the vocabulary holds the candidates."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from knowgraft.curate.corpus_ranking import corpus_ranking
from knowgraft.curate.inputs import numbered
from knowgraft.curate.scorer.features import FeatureExtractor
from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.structure import Structure
from knowgraft.curate.scorer.supervised import SupervisedScorer
from knowgraft.curate.scorer.terms import Terms
from knowgraft.curate.scorer.weights import ROUNDS, prior
from knowgraft.errors import KnowgraftError
from knowgraft.formats.options import name_key
from knowgraft.knowledge import Concept
from knowgraft.models import Embedder
from knowgraft.progress import Progress
from knowgraft.retrieval.bm25 import BM25Index
from knowgraft.retrieval.reranker import ranker_in
from knowgraft.retrieval.search import Floats, largest, spread
from knowgraft.retrieval.shortlists import RerankedLists, Shortlists

MAX_EXAMPLES = 6000
MAX_TRAINING_WIDTH = 100


class HypernymDiscovery:
    def __init__(
        self,
        vocabulary: Sequence[Concept],
        examples: Mapping[str, Sequence[str]],
        corpus: BM25Index | None,
        width: int,
        embedder: Embedder,
        progress: Progress,
    ) -> None:
        self.corpus = corpus
        self.width = width
        self.embedder = embedder
        self.progress = progress
        by_key = {
            name_key(term.name): term for term in sorted(vocabulary, key=lambda term: (term.name, term.definition))
        }
        self.places = {key: index for index, key in enumerate(by_key)}
        usable = {
            term: above for term, above in sorted(examples.items()) if any(name_key(name) in by_key for name in above)
        }
        if examples and not usable:
            raise KnowgraftError("None of the training hypernyms is in the vocabulary. Add them to it.")
        unusable = len(examples) - len(usable)
        self.notices = (
            [f"Training terms with no hypernym in the vocabulary, left out: {unusable:,}."] if unusable else []
        )
        self.pool = Terms.embedded(
            numbered([*by_key.values(), *(Concept("", term) for term in usable)]), embedder, progress
        )
        self.voters = np.arange(len(self.pool)) >= len(by_key)
        self.examples = {name_key(term): len(by_key) + index for index, term in enumerate(usable)}
        self.structure = Structure(self._marked([()] * len(by_key) + list(usable.values())), guessed=not usable)

    def _marked(self, names: Sequence[Sequence[str]]) -> csr_array:
        """A row for each list of names, with a 1 at each that is in the vocabulary."""
        cells = {
            (row, self.places[key])
            for row, listed in enumerate(names)
            for key in map(name_key, listed)
            if key in self.places
        }
        rows, columns = np.array(sorted(cells), np.int64).reshape(-1, 2).T
        return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(len(names), len(self.pool)))

    def _signals(self, queries: Terms, own: np.ndarray | None = None) -> Signals:
        """A term is never its own hypernym."""
        hidden = self._marked([[name] for name in queries.listed.names])
        if own is not None:
            hidden += spread(np.ones((len(own), 1), np.float32), own[:, None], len(self.pool))
        return Signals(queries, self.pool, own, hidden, self.voters if self.examples else None, self.progress)

    def _logits_for(self, queries: Terms) -> Callable[[Shortlists], Floats]:
        if not self.examples:
            return ranker_in(prior(), ROUNDS[0]).logits
        width = min(self.width, MAX_TRAINING_WIDTH)
        shuffled = np.random.default_rng(self.embedder.seed).permutation(np.flatnonzero(self.voters))
        rows = np.sort(shuffled[:MAX_EXAMPLES])

        def describe() -> list[Shortlists]:
            signals = self._signals(self.pool.subset(np.isin(np.arange(len(self.pool)), rows)), rows)
            return list(FeatureExtractor(signals, self.structure, width).shortlists())

        scorer = SupervisedScorer(self.pool, self.structure, rows, self.embedder)
        return scorer.logits_for(scorer.learned(describe, width, self.progress), queries)

    def rank(
        self, terms: Sequence[Concept], rerank: bool, added: Mapping[str, Sequence[str]]
    ) -> Iterator[list[tuple[str, float]]]:
        """Each term's candidates and their scores, best first. `added` has further candidates, by a term's key."""
        queries = Terms.embedded(numbered(terms), self.embedder, self.progress)
        signals = self._signals(queries)
        describer = FeatureExtractor(signals, self.structure, self.width)
        first = describer.first_ranking()
        if self.corpus:
            named = signals.visible(
                csr_array(corpus_ranking(self.corpus, queries.wording, self.pool.wording).multiply(~self.voters))
            )
            # The vectors' candidates come after the corpus's, for terms that it hardly has.
            first = named + first * (1e-6 if rerank else 0)
        values, candidates = largest(first, self.width)
        filled = values > 0
        if rerank:
            wanted = spread(filled.astype(np.float32), candidates, len(self.pool))
            wanted += 2 * self._marked([added.get(name_key(term.name), ()) for term in terms])
            scores = RerankedLists.of(describer.shortlists(wanted, only_wanted=True), self._logits_for(queries))
            values = scores.probabilities[:, :-1].astype(np.float32)
            candidates = scores.candidates
            filled = scores.filled
        for row in range(len(terms)):
            order = np.argsort(-values[row], kind="stable")
            yield [
                (self.pool.listed.names[candidates[row, index]], float(values[row, index]))
                for index in order[filled[row, order]]
            ]
