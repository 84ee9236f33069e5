"""Searching and reranking, each against brute force or torch."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from torch.nn.functional import linear, silu

from knowgraft.curate.scorer.tuned import list_loss
from knowgraft.retrieval import neighbours
from knowgraft.retrieval.reranker import ABSENT, ForwardPass, Reranker, TrainingLists, train_reranker, with_none
from knowgraft.retrieval.search import dense_dots, largest, sparse_dots, unit
from knowgraft.retrieval.shortlists import Shortlists


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


@given(st.integers(0, 999), st.integers(1, 300), st.integers(1, 12))
def test_exact_neighbours_are_those_of_sorting(seed, size, count):
    random = np.random.default_rng(seed)
    queries, pool = unit(normal(random, 7, 5)), unit(normal(random, size, 5))
    hidden = random.random((7, size)) < 0.3
    cosines, places = neighbours.nearest(queries, pool, count, csr_array(hidden))
    every = np.where(hidden, neighbours.HIDDEN, queries @ pool.T)
    assert cosines == pytest.approx(-np.sort(-every)[:, :count], abs=1e-6)
    assert cosines == pytest.approx(np.take_along_axis(every, places, 1), abs=1e-6)
    assert all(len(set(row)) == len(row) for row in places.tolist())


def test_approximate_neighbours_are_nearly_exact_and_never_hidden(monkeypatch):
    random = np.random.default_rng(0)
    pool = unit(np.repeat(normal(random, 80, 60), 50, axis=0) + normal(random, 4000, 60))
    queries = pool[::20]
    hidden = queries @ pool.T > np.where(np.arange(200) % 10, 0.99, 0.1)[:, None]  # itself, or all that is near
    exact = neighbours.nearest(queries, pool, 10, csr_array(hidden))[1]
    monkeypatch.setattr(neighbours, "INDEX_COSTS", (0, 0, 0))
    cosines, places = neighbours.nearest(queries, pool, 10, csr_array(hidden))
    assert not np.take_along_axis(hidden, places, 1).any()
    assert cosines == pytest.approx(np.vecdot(queries[:, None], pool[places]), abs=1e-5)
    assert (exact[:, :, None] == places[:, None]).any(axis=2).mean() > 0.95


@given(st.integers(0, 999))
def test_gathered_products_are_the_dense_ones(seed):
    random = np.random.default_rng(seed)
    places = random.integers(0, 9, (4, 3))
    probes, table = normal(random, 4, 2, 6), normal(random, 9, 5, 6)
    expected = np.einsum("qpd,qkvd->pvqk", probes, table[places])
    assert dense_dots(probes, table, places) == pytest.approx(expected, abs=1e-5)
    held, *asked = (random_array((rows, 12), density=0.2, format="csr", rng=random) for rows in (9, 4, 4))
    expected = np.array([np.take_along_axis((each @ held.T).toarray(), places, 1) for each in asked])
    assert sparse_dots(asked, held, places) == pytest.approx(expected, abs=1e-5)


def test_largest_takes_more_rows_than_one_key_can_number():
    rows = np.arange(5000)
    matrix = csr_array((rows + 1.0, (rows, rows * 800)), shape=(5000, 4_000_000))
    values, columns = largest(matrix, 2)
    assert (values == np.column_stack([rows + 1, rows * 0])).all()
    assert (columns[:, 0] == rows * 800).all()


def shortlists(random, count, width):
    filled = np.arange(width) < random.integers(1, width + 1, (count, 1))
    candidates = np.zeros((count, width), np.int64)
    return Shortlists(candidates, filled, normal(random, count, width, 3), np.arange(count), ("a", "b", "c"))


@given(st.integers(0, 999))
def test_the_rerankers_gradients_are_autograds(seed):
    random = np.random.default_rng(seed)
    lists = shortlists(random, 5, 4)
    right = with_none((random.random((5, 4)) < 0.3) & lists.filled)
    ranker = Reranker.untrained(lists, seed)
    weights = {name: torch.tensor(weight, requires_grad=True) for name, weight in ranker.weights.items()}

    def layer(name, inputs):
        return linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])

    hidden = silu(layer("read", torch.tensor(lists.features)))
    absent = ABSENT * ~torch.tensor(lists.filled)[..., None]
    favoured = (layer("attend", hidden) + absent).softmax(1)
    field = torch.cat([(hidden + absent).amax(1), (favoured * hidden).sum(1)], 1)
    scores = layer("score", hidden + silu(layer("mix", hidden) + layer("context", field)[:, None])) + absent
    logits = torch.cat([scores[..., 0], layer("none.2", silu(layer("none.0", field)))], 1)
    list_loss(logits, torch.tensor(right)).backward()
    ours = ForwardPass(ranker.weights, lists.features, lists.filled)
    np.testing.assert_allclose(ours.logits, logits.detach(), rtol=1e-5, atol=1e-5)
    gradients = ours.gradients(right)
    for name, weight in weights.items():
        np.testing.assert_allclose(gradients[name], weight.grad, atol=1e-5, err_msg=name)


def test_training_puts_the_right_candidate_first():
    lists = shortlists(np.random.default_rng(0), 600, 8)
    best = np.where(lists.filled, lists.features[..., 1], -np.inf).argmax(axis=1)
    right = np.arange(8) == best[:, None]
    start = Reranker.untrained(lists, 0)
    trained = train_reranker(start, TrainingLists.of(start, lists, right), np.arange(500), 150, 5e-3, 0)
    before, after = ((each.logits(lists[500:]).argmax(axis=1) == best[500:]).mean() for each in (start, trained))
    assert before < 0.7 < 0.85 < after
