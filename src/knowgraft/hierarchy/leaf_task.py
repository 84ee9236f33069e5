"""The job that a taxonomy is for: a text goes to the leaf whose name is nearest. What teaches and scores that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import rustworkx as rx
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError
from knowgraft.evaluation import DIFFERENCE_BOUNDS, Bootstrap, Interval, bootstrap_interval
from knowgraft.evaluation.splits import in_split_order
from knowgraft.formats.item_tables import text_of
from knowgraft.formats.labelled_items import LabelledItems
from knowgraft.formats.options import name_key
from knowgraft.hierarchy.splits import TaxonomySplit
from knowgraft.knowledge import stable_hash
from knowgraft.knowledge.concept_text import name_parts
from knowgraft.retrieval.search import Floats, unit

MOST_LEAVES = 10_000  # that are taught, but for those with items
MOST_RIVALS = 3000  # names among which a held-out text is placed
MOST_HELD_OUT = 1000
HELD_OUT_SHARE = 0.1
FEW_ITEMS_SHARE = 0.25  # is held out of few items, until they are this many:
ENOUGH_ITEMS = 200
LEAST_SCORED = 10  # synonyms and definitions
DEFINITION_WORDS = 24


class LeafText(NamedTuple):
    text: str
    leaves: tuple[int, ...]  # places in `LeafTask.names`; any of them is right


@dataclass(frozen=True)
class TaskScores:
    """How often the nearest leaf's name is right, from 0 to 100, for texts that were not trained on."""

    kind: str
    texts: int
    leaves: int
    before: float
    after: float
    gain: Interval

    def in_words(self) -> list[str]:
        low, high = self.gain
        return [
            f"{self.texts:,} {self.kind} were kept out of training. Each was put under the nearest of "
            f"{self.leaves:,} leaves' names.",
            f"That was right for {self.before:.1f}% of them before teaching, and for {self.after:.1f}% after.",
            f"The gain is {self.after - self.before:.1f} points (95% interval {low:+.1f} to {high:+.1f}).",
        ]


@dataclass(frozen=True)
class HeldOutTexts:
    kind: str
    names: list[str]
    right: dict[str, set[str]]  # by text, the names of its leaves

    @property
    def texts(self) -> list[str]:
        """All that must be embedded."""
        return [*self.names, *self.right]

    def hits(self, vectors: Floats) -> NDArray[np.bool_]:
        names, texts = np.split(unit(vectors), [len(self.names)])
        nearest = (texts @ names.T).argmax(axis=1).tolist()
        return np.array([self.names[name] in own for name, own in zip(nearest, self.right.values(), strict=True)])

    def scores(self, before: NDArray[np.bool_], after: NDArray[np.bool_], seed: int) -> TaskScores:
        bootstrap = Bootstrap([stable_hash(name_key(text)) for text in self.right], seed)
        counts = np.column_stack([after.astype(np.int64) - before, np.ones(len(before), np.int64)])
        gains, sizes = bootstrap.resampled(bootstrap.by_unit(counts)).T
        gain = bootstrap_interval(100 * gains / sizes, bootstrap.groups, DIFFERENCE_BOUNDS)
        shares = (100 * float(hits.mean()) for hits in (before, after))
        return TaskScores(self.kind, len(before), len(self.names), next(shares), next(shares), gain)


@dataclass(frozen=True)
class LeafTask:
    names: list[str]
    synonyms: list[LeafText]  # and the parts of names such as "Gloves/Mittens"
    definitions: list[LeafText]
    parents: list[LeafText]  # their names
    items: list[LeafText]
    held_out: HeldOutTexts | None
    notices: list[str]


def leaf_task(split: TaxonomySplit, labelled: LabelledItems | None) -> LeafTask | None:
    """None if there are no two leaves to tell apart.

    A concept that was held out for the probe keeps its name, synonyms and items, which say nothing of its place in the
    hierarchy. Its definition and its parents are not used.
    """
    taxonomy = split.train.taxonomy
    leaves = _taught_leaves(split, labelled)
    if len(leaves) < 2:
        if labelled:
            raise KnowgraftError(f"{taxonomy.origin.source} has no two leaves that `items` could tell apart.")
        return None
    names = [taxonomy.names[leaf] for leaf in leaves]
    synonyms = []
    parts = []
    definitions = []
    parents = []
    for place, leaf in enumerate(leaves):
        synonyms += [LeafText(text, (place,)) for text in sorted(taxonomy.synonyms[leaf])]
        parts += [LeafText(text, (place,)) for text in name_parts(names[place])]
        if split.usable[leaf]:
            above = [taxonomy.names[parent] for parent in taxonomy.parents[leaf] if split.usable[parent]]
            parents += [LeafText(text, (place,)) for text in above]
            if definition := taxonomy.definitions[leaf]:
                definitions.append(LeafText(" ".join(definition.split()[:DEFINITION_WORDS]), (place,)))
    items = _items(split, labelled, leaves) if labelled else []
    notices = []
    if labelled and len(items) < len(labelled):
        notices.append(
            f"{len(labelled) - len(items):,} items are of concepts that are not trained on, and were left out."
        )

    kind = "labelled items"
    distinct = {name_key(item.text) for item in items}
    count = max(HELD_OUT_SHARE * len(distinct), min(FEW_ITEMS_SHARE * len(distinct), ENOUGH_ITEMS))
    right = _first_in_split_order(items, count, names)
    if not right:
        kind = "synonyms and definitions"
        right = _synonyms_and_definitions(split, synonyms, [*parts, *items], leaves)
    if not right:
        notices.append(
            "There are too few synonyms and definitions to score how well texts find their leaf. Give labelled `items`."
        )
    held = set(map(name_key, right))

    def trained(texts: list[LeafText]) -> list[LeafText]:
        return [each for each in texts if name_key(each.text) not in held]

    held_out = HeldOutTexts(kind, _rivals(right.values(), names), right) if right else None
    return LeafTask(names, trained(synonyms + parts), definitions, parents, trained(items), held_out, notices)


def _taught_leaves(split: TaxonomySplit, labelled: LabelledItems | None) -> list[int]:
    taxonomy = split.train.taxonomy
    allowed = [leaf for leaf in taxonomy.leaves.tolist() if split.allowed[leaf]]
    labels = set(chain.from_iterable(labelled.concepts)) if labelled else set()
    ordered = in_split_order(allowed, lambda leaf: f"{taxonomy.names[leaf]}\0{taxonomy.ids[leaf]}")
    return [leaf for rank, leaf in enumerate(ordered) if rank < MOST_LEAVES or leaf in labels]


def _items(split: TaxonomySplit, labelled: LabelledItems, leaves: list[int]) -> list[LeafText]:
    """A label that is no leaf counts for any leaf below it."""
    places = {leaf: place for place, leaf in enumerate(leaves)}
    downward = split.train.taxonomy.downward

    @cache
    def meant(concepts: tuple[int, ...]) -> tuple[int, ...]:
        below = set(concepts).union(*(rx.descendants(downward, concept) for concept in concepts))
        return tuple(sorted(places[leaf] for leaf in below if leaf in places))

    found = map(LeafText, map(text_of, labelled.fields), map(meant, labelled.concepts), strict=True)
    return sorted(item for item in found if item.leaves)


def _first_in_split_order(texts: Sequence[LeafText], count: float, names: list[str]) -> dict[str, set[str]]:
    """So many distinct texts, each with the names of all its leaves."""
    keys = [name_key(each.text) for each in texts]
    chosen = set(in_split_order(set(keys))[: min(int(count), MOST_HELD_OUT)])
    spelled: dict[str, str] = {}
    right: dict[str, set[str]] = {}
    for key, (text, leaves) in zip(keys, texts, strict=True):
        if key in chosen:
            right.setdefault(spelled.setdefault(key, text), set()).update(names[leaf] for leaf in leaves)
    return right


def _synonyms_and_definitions(
    split: TaxonomySplit, synonyms: list[LeafText], others: list[LeafText], leaves: list[int]
) -> dict[str, set[str]]:
    """A share of the leaves' synonyms, and the definitions of the dev leaves. None is a text that training reads."""
    taxonomy = split.train.taxonomy
    definitions = (text for text, is_usable in zip(taxonomy.definitions, split.usable, strict=True) if is_usable)
    read = set(map(name_key, chain(taxonomy.names, definitions, (each.text for each in others))))
    if "{synonyms}" in split.train.template:
        read.update(name_key(each.text) for each in synonyms if split.usable[leaves[each.leaves[0]]])
    unread = [each for each in synonyms if name_key(each.text) not in read]
    right = _first_in_split_order(unread, HELD_OUT_SHARE * len(unread), [taxonomy.names[leaf] for leaf in leaves])
    dev = split.dev.taxonomy
    for leaf in in_split_order(np.intersect1d(split.dev.anchors, dev.leaves).tolist(), dev.ids.__getitem__)[
        :MOST_HELD_OUT
    ]:
        if dev.definitions[leaf] and name_key(dev.definitions[leaf]) not in read:
            right.setdefault(dev.definitions[leaf], set()).add(dev.names[leaf])
    return right if len(right) >= LEAST_SCORED else {}


def _rivals(right: Iterable[set[str]], names: list[str]) -> list[str]:
    """The right names, and as many others as there is room for."""
    wanted = dict.fromkeys(sorted(set().union(*right)))
    others = [name for name in dict.fromkeys(names) if name not in wanted]
    return sorted([*wanted, *others[: max(0, MOST_RIVALS - len(wanted))]])
