"""The parent scorer's parts, each against an independent answer."""

import itertools
import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from helpers import hierarchies, taxonomy_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from knowgraft import Concept, Taxonomy
from knowgraft.curate.edmonds import maximum_branching
from knowgraft.curate.inputs import numbered
from knowgraft.curate.metrics import hypernym_agreement, taxonomy_agreement
from knowgraft.curate.scorer.expansion import blind_to_own_edges
from knowgraft.curate.scorer.features import FeatureExtractor
from knowgraft.curate.scorer.lexical import LexicalFeatures, mentions
from knowgraft.curate.scorer.structure import Structure
from knowgraft.curate.scorer.terms import Terms
from knowgraft.curate.scorer.tuned import list_loss
from knowgraft.evaluation import calibration_error
from knowgraft.knowledge.words import words_of
from knowgraft.models import Embedder, ModelOptions
from knowgraft.retrieval.bm25 import K1, B, BM25Index
from knowgraft.retrieval.search import largest, pick


@given(st.integers(1, 25), st.floats(0.05, 1), st.integers(0, 999), st.booleans())
def test_the_branching_weighs_what_networkx_finds(size, density, seed, with_draws):
    random = np.random.default_rng(seed)
    weights = (
        random.integers(0, 4, (size, size + 1)).astype(float) if with_draws else random.normal(size=(size, size + 1))
    )
    weights[:, -1] -= 2
    children, parents = np.nonzero(random.random((size, size)) < density)
    found = maximum_branching(children, parents, weights[children, parents], weights[:, -1])
    edges = [*zip(parents, children, strict=True), *((-1, at) for at in range(size))]
    graph = nx.DiGraph(
        (parent, child, {"weight": weights[child, parent]}) for parent, child in edges if parent != child
    )
    chosen = graph.edge_subgraph(zip(found, range(size), strict=True))
    assert nx.is_arborescence(chosen)
    assert len(chosen) == size + 1
    assert chosen.size("weight") == pytest.approx(nx.maximum_spanning_arborescence(graph).size("weight"))


@given(st.integers(0, 999), st.integers(1, 5), st.sampled_from([7, 400]))
def test_largest_and_pick_agree_with_dense_sorting(seed, count, width):
    dense = np.random.default_rng(seed).integers(-3, 5, (6, width)).astype(np.float32)
    values, columns = largest(csr_array(dense), count)
    order = np.argsort(-dense, axis=1, kind="stable")[:, :count]
    assert (values == np.take_along_axis(dense, order, 1).clip(0)).all()
    assert (columns == order)[values > 0].all()
    assert (pick(csr_array(dense), order) == np.take_along_axis(dense, order, 1)).all()


@given(hierarchies(3, 14), st.data())
def test_no_feature_gives_away_a_concepts_own_parents(parents, data):
    """Otherwise learning, held-out accuracy and the audit would all be reading the answer."""
    taxonomy = taxonomy_of(parents)
    concept = data.draw(st.sampled_from([at for at, above in enumerate(taxonomy.parents) if above]))
    terms = Terms.embedded(taxonomy, Embedder("random", ModelOptions()))

    def features(edges):
        structure = Structure.of(replace(taxonomy, edges=edges))
        (lists,) = FeatureExtractor(blind_to_own_edges(terms, structure), structure).shortlists()
        order = np.argsort(lists.candidates[concept][lists.filled[concept]])
        return lists.features[concept, order].astype(np.float32)

    np.testing.assert_allclose(
        features(taxonomy.edges), features(taxonomy.edges[taxonomy.edges[:, 0] != concept]), atol=0.01
    )


def test_the_list_loss_prefers_every_right_candidate_first():
    right = torch.tensor([[True, True, False]])
    best, half, worst = (list_loss(torch.tensor([logits]), right) for logits in ([3.0, 3, 0], [3.0, 0, 0], [0.0, 0, 3]))
    assert best < half < worst


def wording(*terms):
    return LexicalFeatures(numbered(Concept("", *term.split(": ")) for term in terms))


@pytest.mark.parametrize(
    ("text", "kind", "named"),
    [
        ("ale: Ale is a type of beer brewed from malt", "defined as", "beer"),
        ("toll: a Telephone Call that costs more", "defined first by", "telephone call"),
        ("history of beers", "headed by", "history"),
        ("MaltBeer", "headed by", "beer"),
        ("Weißbier", "ends in letters of", "bier"),
        ("小麦啤酒", "headed by", "啤酒"),
    ],
)
def test_the_strongest_mention(text, kind, named):
    names = ["beer", "malt", "telephone", "call", "telephone call", "history", "bier", "啤酒", "小麦", "type"]
    strengths = mentions(wording(text), wording(*names))[kind].toarray()[0]
    assert [name for name, strength in zip(names, strengths, strict=True) if strength == strengths.max()] == [named]


def test_bm25_follows_its_formula_and_feedback_reaches_further():
    lines = [
        "tern seabird seabird coast",
        "tern nest",
        "seabird gull",
        "bread flour",
        *(f"filler{at}" for at in range(9)),
    ]
    corpus, passages = BM25Index(map(words_of, lines)), list(map(words_of, lines))
    query, mean = csr_array(corpus.counter.transform([("tern", "seabird")])), np.mean(list(map(len, passages)))

    def score(word, passage):
        count, holders = passage.count(word), sum(word in each for each in passages)
        return (
            math.log(1 + (len(lines) - holders + 0.5) / (holders + 0.5))
            * count
            / (count + K1 * (1 - B + B * len(passage) / mean))
        )

    assert corpus.search(query, 20).toarray()[0] == pytest.approx(
        [score("tern", each) + score("seabird", each) for each in passages]
    )
    tern = csr_array(corpus.counter.transform([("tern",)]))
    assert sorted(corpus.search(tern, 20).indices) == [0, 1]
    assert sorted(corpus.search(corpus.expanded(tern), 20).indices) == [0, 1, 2]


def test_taxonomy_agreement_on_a_worked_example():
    gold, built = taxonomy_of({0: [], 1: [0], 2: [1], 3: [1]}), taxonomy_of({0: [], 1: [0], 2: [0], 3: []})
    renumbered = Taxonomy.from_concepts(
        Concept(f"x{c.id}", c.name.upper(), "", tuple(f"x{p}" for p in c.parents)) for c in gold
    )
    for each in (gold, renumbered):
        edge, ancestor = (list(vars(overlap).values()) for overlap in taxonomy_agreement(built, each).values())
        assert edge == pytest.approx([50, 100 / 3, 40])
        assert ancestor == pytest.approx([100, 40, 400 / 7])


def test_semeval_scores_on_a_worked_example():
    scores = hypernym_agreement([["x", "A", "a", "y", "b"], []], [["a", "b", "c"], ["d"]])
    # "b" is right, but it comes fourth, and there are three gold answers.
    precisions = [0, 1 / 2, *itertools.repeat(1 / 3, 13)]
    assert scores == pytest.approx({"MAP": 50 * np.mean(precisions), "MRR": 25, "P@1": 0, "P@5": 50 / 3})


def semeval_by_definition(ranking, gold):
    """The task's rule for one term, from the ranks of its hits."""
    answers = list(dict.fromkeys(ranking[:15]))[: len(gold)]
    ranks = [rank for rank, answer in enumerate(answers, start=1) if answer in gold]
    precision = {k: sum(rank <= k for rank in ranks) / min(k, len(gold)) for k in range(1, 16)}
    return {
        "MAP": 100 * sum(precision.values()) / 15,
        "MRR": 100 / ranks[0] if ranks else 0,
        "P@1": 100 * precision[1],
        "P@5": 100 * precision[5],
    }


LETTERS = st.sampled_from("abcdefghijklmnopqrst")


@given(st.lists(LETTERS, min_size=10, max_size=25), st.sets(LETTERS, min_size=1))
def test_semeval_scores_follow_the_official_rule(ranking, gold):
    assert hypernym_agreement([ranking], [gold]) == pytest.approx(semeval_by_definition(ranking, gold))


def test_calibration_error_on_a_worked_example():
    assert calibration_error([0.95, 1.0, 0.25, 0.25], [1, 0, 0, 1]) == pytest.approx((0.95 + 0.5) / 4)
