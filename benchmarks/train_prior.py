"""Train the scorer's shipped weights on WordNet and prior_styles.txt, less every concept that a benchmark names."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import rustworkx as rx
from common import MINILM, TAXONOMIES, WORDNET, parser, subtrees
from safetensors.numpy import save_file

import knowgraft
from knowgraft.curate.scorer import weights
from knowgraft.curate.scorer.expansion import blind_to_own_edges
from knowgraft.curate.scorer.features import FeatureExtractor
from knowgraft.curate.scorer.induction import learn_rounds
from knowgraft.curate.scorer.structure import Structure
from knowgraft.curate.scorer.terms import Terms
from knowgraft.knowledge.words import name_words
from knowgraft.models import Embedder, ModelOptions
from knowgraft.retrieval.reranker import BATCH, Reranker, TrainingLists, arrays_of, train_reranker
from knowgraft.retrieval.shortlists import Shortlists

# (fewest concepts, most, concepts in all)
KNOWN_SIZES = [(15, 100, 5_000), (100, 600, 20_000), (600, 4000, 15_000)]
GUESSED_SIZES = [(8, 60, 45_000), (60, 500, 22_000), (500, 3000, 8_000)]
STYLE_SIZES = [(15, 60, 3_000), (60, 300, 15_000)]
EPOCHS = 6


def benchmark_names(data):
    names = set(json.loads((data / "taxo_expansion/dic.json").read_text()))
    for part in ("dev", "test"):
        names.update(knowgraft.read_taxonomy(subtrees(data, part)).names)
    for domain in ("environment_eurovoc", "science", "science_eurovoc", "science_wordnet", "food_wordnet"):
        names.update(knowgraft.read_taxonomy(data / f"semeval2016_task13/gs_taxo/EN/{domain}_en.taxo").names)
    for file in (data / "semeval2018_task9/test/data").iterdir():
        names.update(line.split("\t")[0] for line in file.read_text().splitlines())
    for file in TAXONOMIES.values():
        names.update(knowgraft.read_taxonomy(data / file).names)
    return set(map(name_words, names))


def styles():
    concepts, above = [], {}
    for line in Path(__file__).with_name("prior_styles.txt").read_text().splitlines():
        if not line.startswith("#"):
            (name, _, leaves), depth = line.strip().partition(": "), len(line) - len(line.lstrip())
            above[depth] = str(len(concepts))
            concepts.append(knowgraft.Concept(above[depth], name, "", (above[depth - 1],) if depth else ()))
            for leaf in filter(None, leaves.split("; ")):
                concepts.append(knowgraft.Concept(str(len(concepts)), leaf, "", (above[depth],)))
    return knowgraft.Taxonomy.from_concepts(concepts)


def thinned(taxonomy, members):
    """These concepts, each below its nearest ancestor among them."""
    kept, concepts = set(members), []
    for at in members:
        above = [taxonomy.ids[each] for each in taxonomy.lineage(at)[:-1] if each in kept][-1:]
        concepts.append(replace(taxonomy[taxonomy.ids[at]], parents=tuple(above)))
    return knowgraft.Taxonomy.from_concepts(concepts)


def lessons(taxonomy, allowed, sizes, random):
    """Branches as users have them: whole or thinned, alone or several, with all, some or no definitions."""
    below = Structure.of(taxonomy).branches.astype(bool) @ allowed.astype(int)
    for fewest, most, total in sizes:
        tops = np.flatnonzero(allowed & (below >= fewest) & (below <= 2 * most))
        while total > 0:
            members = set()
            for top in random.choice(tops, random.integers(2, 5) if random.random() < 0.1 else 1).tolist():
                inside = np.array(sorted(rx.descendants(taxonomy.downward, top)))
                share = min(most / below[top], random.choice([1, 1, 0.7]))
                members |= {top, *inside[allowed[inside] & (random.random(len(inside)) < share)].tolist()}
            lesson = thinned(taxonomy, sorted(members))
            defined = random.random(len(lesson)) < random.choice([1, 0.6, 0], p=[0.6, 0.1, 0.3])
            lesson = replace(
                lesson,
                definitions=tuple(text * bool(keep) for text, keep in zip(lesson.definitions, defined, strict=True)),
                synonyms=lesson.synonyms if random.random() < 0.25 else ((),) * len(lesson),
            )
            total -= len(lesson)
            yield lesson


def from_scratch(name, lists, right):
    start = Reranker.untrained(lists[:: len(lists) // 5000], 0)
    steps = EPOCHS * len(lists) // BATCH
    ranker = train_reranker(start, TrainingLists.of(start, lists, right), np.arange(len(lists)), steps, 3e-3, 0)
    best = ranker.logits(lists)[:, :-1].argmax(1)
    print(f"{name}: {len(lists):,} examples, {right[np.arange(len(best)), best].mean():.1%} fitted", flush=True)
    return ranker


def main():
    arguments = parser(__doc__)
    options = arguments.parse_args()
    wordnet, banned = knowgraft.read_taxonomy(WORDNET), benchmark_names(options.data)
    styled = styles()
    allowed, styled_allowed = (
        np.array([name_words(name) not in banned for name in each.names]) for each in (wordnet, styled)
    )
    print(f"{allowed.sum():,} of {len(wordnet):,} concepts are in no benchmark", flush=True)
    embedder, random = Embedder(MINILM, ModelOptions()), np.random.default_rng(0)
    Terms.embedded(wordnet.subset(allowed), embedder)  # into the cache at once, in large batches

    def embedded(sizes):
        both = (*lessons(wordnet, allowed, sizes, random), *lessons(styled, styled_allowed, STYLE_SIZES, random))
        return (Terms.embedded(each, embedder) for each in both)

    lists, right = [], []
    for terms in embedded(KNOWN_SIZES):
        structure = Structure.of(terms.listed)
        lists.append(
            Shortlists.joined(list(FeatureExtractor(blind_to_own_edges(terms, structure), structure).shortlists()))
        )
        right.append(lists[-1].among(structure.parents))
    trained = {weights.KNOWN: from_scratch(weights.KNOWN, Shortlists.joined(lists), np.concatenate(right))}
    del lists
    trained |= learn_rounds(list(embedded(GUESSED_SIZES)), from_scratch)[0]
    save_file(arrays_of(trained), weights.PRIOR)
    weights.PRIOR.chmod(0o644)


if __name__ == "__main__":
    main()
