"""Train the rankers that `match` ships, on pairs of taxonomies that are made from one.

Each side keeps some of the concepts, under some of their labels, and some are moved. So it is known which concepts are
equal, and which is the nearest broader one. Neither OAEI's anatomy nor the shop taxonomies are used, and WordNet's body
parts are left out.
"""

import random

import numpy as np
from common import MINILM, TAXONOMIES, WORDNET, header, parser, row
from safetensors.numpy import save_file
from scipy.sparse import csr_array

import knowgraft
from knowgraft import Concept, Taxonomy
from knowgraft.matching.matcher import BROADER, EQUAL, PLACED, WEIGHTS, Direction
from knowgraft.matching.sides import read_sides
from knowgraft.models import Embedder, ModelOptions
from knowgraft.progress import no_progress
from knowgraft.retrieval.centring import CentredEmbedder
from knowgraft.retrieval.reranker import Reranker, TrainingLists, arrays_of, train_reranker
from knowgraft.retrieval.shortlists import RerankedLists, Shortlists

# name: (file, how many pairs are made from it)
TRAIN = {
    "WordNet": (WORDNET, 14),
    "PATO": (TAXONOMIES["PATO"], 8),
    "UAT": (TAXONOMIES["UAT"], 8),
    "NAICS": ("taxonomies/tables/2022_NAICS_Structure.csv", 5),
    "IAB": ("taxonomies/iab/Content Taxonomy 3.1.tsv", 6),
}
DEV = {
    "SYMP": ("taxonomies/obo/symp.obo", 2),
    "schema.org": ("taxonomies/schemaorg/schemaorg-current-https.ttl", 2),
    "GS1": ("wdc_products/taxonomy.csv", 2),
}
SIZE = 900
STEPS = 2500
NARROWER_PAIRS = 5  # more from each taxonomy, which teach that a concept may have no broader one


def part_of(taxonomy, draw):
    """Whole small branches, with their ancestors."""
    keep = np.zeros(len(taxonomy), bool)
    inner = [index for index, children in enumerate(taxonomy.children) if len(children) > 2]
    while keep.sum() < min(SIZE, 0.9 * len(taxonomy)):
        waiting = [draw.choice(inner)]
        keep[taxonomy.lineage(waiting[0])] = True
        for concept in waiting:
            waiting += taxonomy.children[concept][: SIZE // 4 - len(waiting)]
        keep[waiting] = True
        inner = inner if draw.random() < 0.9 else [*inner, *taxonomy.roots.tolist()]
    return taxonomy.subset(keep)


def reworded(name, parent, draw):
    """As another author might write it."""
    words, above = name.split(), parent.lower().split()
    own = [word for word in words if word.lower() not in above]
    place = draw.randrange(len(words))
    ways = [
        [words[-1], "of the", *words[:-1]] if len(words) > 1 else words,
        own or words,
        [*words, above[-1]] if above and len(own) == len(words) else words,
        [
            *words[:place],
            words[place][: max(4, len(words[place]) - 2)] + draw.choice(["al", "ic", "ary"]),
            *words[place + 1 :],
        ],
        ["".join(words[:2]), *words[2:]],
    ]
    return " ".join(draw.choice(ways))


def kept(taxonomy, draw):
    """Some concepts go alone, and some with all that is below them."""
    alone, cut = draw.choice([0, 0.1, 0.3, 0.5]), draw.choice([0, 0, 0.2, 0.5])
    closed = {index for index in range(len(taxonomy)) if taxonomy.depths[index] > 0 and draw.random() < cut}
    is_hidden = [not closed.isdisjoint(taxonomy.lineage(index)[-3:-1]) for index in range(len(taxonomy))]
    return {index for index, hidden in enumerate(is_hidden) if not hidden and draw.random() >= alone}


def within_a_field(taxonomy, members, draw):
    """One side covers only some of the large branches, and nothing above them. The other's rest has no place in it."""
    tops = np.flatnonzero(taxonomy.depths == (np.bincount(taxonomy.depths) >= 3).argmax()).tolist()
    chosen = set(draw.sample(tops, max(1, round(len(tops) * draw.choice([0.2, 0.5])))))
    return {index for index in members if not chosen.isdisjoint(taxonomy.lineage(index))}


def nearest_above(taxonomy, concept, among):
    level = set(taxonomy.parents[concept])
    while level and not level & among:
        level = {parent for each in level for parent in taxonomy.parents[each]}
    return sorted(level & among)


def made_pair(taxonomy, draw, is_narrower):
    """Two taxonomies, whose equal concepts have equal ids."""
    renamed, moved = draw.uniform(0.05, 0.6), draw.choice([0, 0.05, 0.2, 0.5])
    members = kept(taxonomy, draw), kept(taxonomy, draw)
    if is_narrower:
        members = members[0], within_a_field(taxonomy, members[1], draw)
    synonyms = [draw.choice([0, 0.5, 1]) for _ in members]
    is_defined = draw.random() < 0.3
    # Some pairs of hierarchies have little in common, and in some a name means something else in another branch.
    scattered, homonyms = draw.choice([0, 0, 0.2, 0.6]), draw.choice([0, 0.05, 0.15])
    sides = [], []
    for index, concept in enumerate(taxonomy):
        names = [concept.name, concept.name]
        spare = draw.sample(concept.synonyms, len(concept.synonyms))
        if draw.random() < renamed:
            parent = taxonomy.names[taxonomy.main_parents[index]] if concept.parents else ""
            names[draw.randrange(2)] = (
                spare.pop() if spare and draw.random() < 0.8 else reworded(concept.name, parent, draw)
            )
        for side, own in enumerate(members):
            if index not in own:
                continue
            parents = nearest_above(taxonomy, index, own)
            if parents and draw.random() < moved / 2:
                uncles = [each for above in taxonomy.parents[parents[0]] for each in (above, *taxonomy.children[above])]
                uncles = [each for each in uncles if each in own and taxonomy.depths[each] < taxonomy.depths[index]]
                parents = draw.sample(uncles, min(1, len(uncles)))
            if parents and side and draw.random() < scattered:
                parents = [each for each in [draw.randrange(len(taxonomy))] if each in own and each != index]
            if index not in members[1 - side] and draw.random() < homonyms:
                names[side] = draw.choice(taxonomy.names)
            labels = [
                each for each in (*spare, names[1 - side]) if draw.random() < synonyms[side] / 2 and each != names[side]
            ]
            words = concept.definition.split() if is_defined else []
            definition = " ".join(words[: len(words) * 2 // 3] if side else words[len(words) // 3 :])
            sides[side].append(
                Concept(
                    concept.id, names[side], definition, tuple(taxonomy.ids[each] for each in parents), tuple(labels)
                )
            )
    return [Taxonomy.from_concepts(side).break_cycles() for side in sides]


def marks(source, target, answers):
    pairs = np.array([(row, target.index[each]) for row, own in enumerate(answers) for each in own]).reshape(-1, 2)
    return csr_array((np.ones(len(pairs), np.float32), pairs.T.astype(int)), (len(source), len(target)))


class Task:
    def __init__(self, whole, embedder, draw, is_narrower):
        self.is_narrower = is_narrower
        taxonomy = part_of(whole, draw)
        while min(map(len, pair := made_pair(taxonomy, draw, is_narrower))) < 50:
            pass
        sides = read_sides(*pair, embedder, no_progress)
        self.directions = Direction(*sides), Direction(*sides[::-1])
        self.equal, self.broader, self.lists = [], [], []
        for direction, (source, target) in zip(self.directions, (pair, pair[::-1]), strict=True):
            there = {taxonomy.index[each] for each in target.ids}
            above = (
                [taxonomy.ids[at] for at in nearest_above(taxonomy, taxonomy.index[each], there)] for each in source.ids
            )
            self.equal.append(marks(source, target, ([each] if each in target else [] for each in source.ids)))
            self.broader.append(marks(source, target, above))
            self.lists.append(direction.equal_lists(csr_array(self.equal[-1].shape, dtype=np.float32)))

    def equal_examples(self):
        return [(lists, lists.among(right)) for lists, right in zip(self.lists, self.equal, strict=True)]

    def probabilities(self, ranker):
        forward, backward = (
            RerankedLists(lists.candidates, lists.filled, ranker.logits(lists)).matrix(right.shape[1])
            for lists, right in zip(self.lists, self.equal, strict=True)
        )
        return csr_array((forward + backward.T) / 2)

    def broader_examples(self, ranker):
        found = self.probabilities(ranker)
        for direction, own, equal, broader in zip(
            self.directions, (found, csr_array(found.T)), self.equal, self.broader, strict=True
        ):
            lists = direction.broader_lists(own)[equal.sum(axis=1) == 0]
            yield lists, lists.among(broader[lists.queries])


def trained(examples):
    lists, right = Shortlists.joined([each[0] for each in examples]), np.concatenate([each[1] for each in examples])
    start = Reranker.untrained(lists, 0)
    return train_reranker(start, TrainingLists.of(start, lists, right), np.arange(len(lists)), STEPS, 3e-3, 0)


def tasks_of(sources, data, embedder, narrower_pairs=0):
    for name, (file, count) in sources.items():
        whole = knowgraft.read_taxonomy(data / file).break_cycles()
        if name == "WordNet":
            body = whole.branch("05220461-n")
            whole = whole.subset(np.array([each not in body for each in whole.ids]))
        for number in range(count + narrower_pairs):
            yield name, Task(whole, embedder, random.Random(f"{name} {number}"), number >= count)


def main():
    data = parser(__doc__).parse_args().data
    embedder = CentredEmbedder(Embedder(MINILM, ModelOptions(), only_ranks=True))
    tasks = [task for _, task in tasks_of(TRAIN, data, embedder, NARROWER_PAIRS)]
    equal = trained([each for task in tasks if not task.is_narrower for each in task.equal_examples()])
    examples = [(task.is_narrower, each) for task in tasks for each in task.broader_examples(equal)]
    broader = trained([each for is_narrower, each in examples if not is_narrower])
    placed = trained([each for _, each in examples])
    save_file(arrays_of({EQUAL: equal, BROADER: broader, PLACED: placed}), WEIGHTS)
    header("made from", "equal: precision", "recall", "F1", "same label, F1", "broader: top-1")
    for name, task in tasks_of(DEV, data, embedder):
        right, found = task.equal[0], task.probabilities(equal) >= 0.5
        same = task.directions[0].source.keys @ task.directions[0].target.keys.T > 0
        f1, plain = (200 * (own * right).sum() / (own.sum() + right.sum()) for own in (found, same))
        hits = [
            np.column_stack([own, ~own.any(axis=1)])[np.arange(len(own)), broader.logits(lists).argmax(axis=1)]
            for lists, own in task.broader_examples(equal)
        ]
        shared = 100 * (found * right).sum()
        row(
            name,
            *map(float, (shared / found.sum(), shared / right.sum(), f1, plain, 100 * np.concatenate(hits).mean())),
        )


if __name__ == "__main__":
    main()
