"""What `hypernyms --train` learns beside its ranker."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.kernel_ridge import KernelRidge

import knowgraft
from knowgraft.curate.scorer import projection, ridge
from knowgraft.models import Embedder, ModelOptions
from knowgraft.progress import no_progress
from knowgraft.retrieval.shortlists import Shortlists


def unit_vectors(count, width):
    return torch.nn.functional.normalize(
        torch.randn(count, width, generator=torch.Generator().manual_seed(count))
    ).numpy()


def test_the_ridges_weights_are_scikit_learns_with_and_without_a_term():
    terms = unit_vectors(12, 5)
    marks = (np.random.default_rng(0).random((12, 7)) < 0.4).astype(np.float32)
    ours = ridge.HypernymRidge(terms, csr_array(marks), unit_vectors(7, 5))
    # On unit vectors, ours is the RBF kernel.
    peer = KernelRidge(ridge.PENALTY, kernel="rbf", gamma=ridge.SHARPNESS / 2)
    queries = unit_vectors(3, 5)
    assert ours.weights(queries) @ marks == pytest.approx(peer.fit(terms, marks).predict(queries), abs=1e-5)
    left_out = ours.left_out_weights(np.array([4, 9])) @ marks
    for found, row in zip(left_out, (4, 9), strict=True):
        others = np.arange(12) != row
        assert found == pytest.approx(peer.fit(terms[others], marks[others]).predict(terms[[row]])[0], abs=1e-5)


def test_the_projection_prefers_a_terms_hypernym_and_leaves_none_its_share(tiny, monkeypatch):
    monkeypatch.setattr(projection, "EPOCHS", 100)
    embedder = Embedder(tiny(), ModelOptions(precision="float32"))
    names = ["dog", "tree"] * 16
    pool = unit_vectors(3, embedder.embed(["dog"]).vectors.shape[1])
    tuned = projection.Projection.of(embedder, pool, csr_array(np.tile(np.eye(2, 3, dtype=np.float32), (16, 1))))
    correction = tuned.correction(tuned.learn(names, np.array([2]), 0, no_progress), ["tree", "dog"])
    lists = Shortlists(np.tile(np.arange(3), (2, 1)), np.ones((2, 3), bool), np.zeros((2, 3, 0)), np.arange(2), ())
    logits = torch.from_numpy(correction(lists, np.zeros((2, 4), np.float32)))
    assert logits.argmax(1).tolist() == [1, 0]
    assert logits.softmax(1)[:, -1].tolist() == pytest.approx([0.25, 0.25])


def test_a_tuned_model_from_the_cache_ranks_alike(tiny, monkeypatch):
    train = {f"{word} {number}": above for number in range(60) for word, above in (("dog", "animal"), ("oak", "plant"))}
    arguments = ["dog x", "oak x"], ["animal", "plant", "tool"], tiny()
    first = knowgraft.hypernyms(*arguments, train=train)
    assert [each.hypernyms[0].name for each in first.results] == ["animal", "plant"]
    monkeypatch.delattr(projection.Projection, "learn")
    assert knowgraft.hypernyms(*arguments, train=train).results == first.results
