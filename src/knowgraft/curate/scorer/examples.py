"""A taxonomy cut into lessons for guessing hierarchies: its trees, and then branches of them."""

from collections.abc import Iterator

import numpy as np

from knowgraft.knowledge import Taxonomy

MAX_EXAMPLES = 12_000
SMALL, LARGE = 60, 1500


def lessons_of(taxonomy: Taxonomy, seed: int) -> Iterator[Taxonomy]:
    random = np.random.default_rng(seed)
    inner = [at for at, children in enumerate(taxonomy.children) if len(children) > 1 and taxonomy.parents[at]]
    wanted = [(root, LARGE) for root in random.permutation(taxonomy.roots).tolist() if taxonomy.children[root]]
    wanted += [(top, SMALL) for top in random.permutation(inner).tolist()]
    left = MAX_EXAMPLES
    for top, most in wanted:
        members = _grown(taxonomy, top, most, random)
        yield taxonomy.subset(np.isin(np.arange(len(taxonomy)), members))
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
