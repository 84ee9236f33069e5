"""Learn to guess hierarchies from an example taxonomy."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knowgraft.curate.scorer.guessing import learn_rounds
from knowgraft.curate.scorer.ranker import BATCH, Ranker, taught
from knowgraft.curate.scorer.rankers import ROUNDS, Arrays, arrays_of, prior, ranker_in, remembered
from knowgraft.curate.scorer.retrieval import Shortlists
from knowgraft.curate.scorer.terms import Terms
from knowgraft.curate.scorer.tuned import TUNED
from knowgraft.engine import Embedder
from knowgraft.knowledge import Taxonomy
from knowgraft.progress import Progress

MAX_EXAMPLES = 12_000
SMALL, LARGE = 60, 1500
MIN_TO_TUNE_MODEL = 500
EPOCHS, RATE = 3, 1e-3


def learn_from(examples: Taxonomy, embedder: Embedder, progress: Progress) -> Arrays:
    """The rankers, tuned; and copies of the model, where there are enough examples and a network to tune."""

    def tuned(name: str, lists: Shortlists, right: NDArray[np.bool_]) -> Ranker:
        steps = EPOCHS * len(lists) // BATCH
        return taught(ranker_in(prior(), name), lists, right, np.arange(len(lists)), steps, RATE, embedder.seed)

    def learn() -> Arrays:
        members = list(_lessons(examples, embedder.seed))
        used = np.unique(np.concatenate(members))
        terms = Terms.embedded(examples.subset(np.isin(np.arange(len(examples)), used)), embedder, progress)
        lessons = [terms.subset(np.isin(used, each)) for each in members]
        rankers, scores = learn_rounds(lessons, tuned, progress)
        small = [(lesson.listed, each) for lesson, each in zip(lessons, scores, strict=True) if len(lesson) <= SMALL]
        tunable = embedder.source.kind == "network" and embedder.encoder.has_layers
        learned = arrays_of(rankers)
        for kind in TUNED if len(used) >= MIN_TO_TUNE_MODEL and small and tunable else ():
            learned |= kind(embedder).learn(small, progress)
        return learned

    return remembered(learn, embedder, ROUNDS, examples.digest)


def _lessons(taxonomy: Taxonomy, seed: int) -> Iterator[list[int]]:
    """Its trees, and then small parts of the large ones."""
    random = np.random.default_rng(seed)
    in_large = np.bincount(taxonomy.trees)[taxonomy.trees] > SMALL
    inner = [at for at, children in enumerate(taxonomy.children) if len(children) > 1 and in_large[at]]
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
    members, frontier = dict[int, None](), [top]
    while frontier and len(members) < most:
        at = int(random.integers(len(frontier)))
        frontier[at], frontier[-1] = frontier[-1], frontier[at]
        if (concept := frontier.pop()) not in members:
            members[concept] = None
            frontier += taxonomy.children[concept]
    return list(members)
