"""Learn to guess hierarchies from an example taxonomy."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knowgraft.cache.arrays import Arrays
from knowgraft.curate.scorer.induction import learn_rounds
from knowgraft.curate.scorer.terms import Terms
from knowgraft.curate.scorer.weights import ROUNDS, learned_once, prior
from knowgraft.knowledge import Taxonomy
from knowgraft.models import Embedder
from knowgraft.progress import Progress
from knowgraft.retrieval.reranker import BATCH, Reranker, TrainingLists, arrays_of, ranker_in, train_reranker
from knowgraft.retrieval.shortlists import Shortlists

MAX_EXAMPLES = 12_000
SMALL = 60
LARGE = 1500
MIN_TO_TUNE_MODEL = 500
EPOCHS = 3
RATE = 1e-3


def learn_from(examples: Taxonomy, embedder: Embedder, progress: Progress) -> Arrays:
    """The rankers, tuned; and copies of the model, where there are enough examples and a network to tune."""

    def tuned(name: str, lists: Shortlists, right: NDArray[np.bool_]) -> Reranker:
        steps = EPOCHS * len(lists) // BATCH
        start = ranker_in(prior(), name)
        return train_reranker(
            start, TrainingLists.of(start, lists, right), np.arange(len(lists)), steps, RATE, embedder.seed
        )

    def learn() -> Arrays:
        members = list(_training_trees(examples, embedder.seed))
        used = np.unique(np.concatenate(members))
        terms = Terms.embedded(examples.subset(np.isin(np.arange(len(examples)), used)), embedder, progress)
        trees = [terms.subset(np.isin(used, member)) for member in members]
        rankers, scores = learn_rounds(trees, tuned, progress)
        small = [(tree.listed, score) for tree, score in zip(trees, scores, strict=True) if len(tree) <= SMALL]
        learned = arrays_of(rankers)
        if len(used) >= MIN_TO_TUNE_MODEL and small and embedder.layered_encoder:
            from knowgraft.curate.scorer.tuned import TUNED

            for kind in TUNED:
                learned |= kind(embedder).learn(small, progress)
        return learned

    return learned_once(learn, embedder, ROUNDS, examples.digest)


def _training_trees(taxonomy: Taxonomy, seed: int) -> Iterator[list[int]]:
    """Its trees, and then small parts of the large ones."""
    random = np.random.default_rng(seed)
    in_large = np.bincount(taxonomy.trees)[taxonomy.trees] > SMALL
    inner = [index for index, children in enumerate(taxonomy.children) if len(children) > 1 and in_large[index]]
    wanted = [(root, LARGE) for root in random.permutation(taxonomy.roots).tolist() if taxonomy.children[root]]
    wanted += [(top, SMALL) for top in random.permutation(inner).tolist()]
    left = MAX_EXAMPLES
    for top, most in wanted:
        if most == LARGE and in_large[top] and left < MAX_EXAMPLES * 0.6:  # the rest is for small parts
            continue
        members = _grown(taxonomy, top, most, random)
        yield members
        if (left := left - len(members)) <= 0:
            return


def _grown(taxonomy: Taxonomy, top: int, most: int, random: np.random.Generator) -> list[int]:
    """A concept's branch or, if that is too large, a random part of it that hangs together."""
    members = dict[int, None]()
    frontier = [top]
    while frontier and len(members) < most:
        index = int(random.integers(len(frontier)))
        frontier[index], frontier[-1] = frontier[-1], frontier[index]
        if (concept := frontier.pop()) not in members:
            members[concept] = None
            frontier += taxonomy.children[concept]
    return list(members)
