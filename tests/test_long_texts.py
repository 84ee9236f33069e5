"""Teaching on long definitions, and with frozen layers whose outputs are reused."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import knowgraft
from knowgraft.hierarchy import long_texts
from knowgraft.models import ModelOptions, batching, frozen_layers, resolve_model, thinning
from knowgraft.models.sentence_encoder import SentenceEncoder

TEXTS = ["a dog", "a small brown seed eater common in towns", "the cat has fallen asleep", "a loud bird " * 35]
EXACT = {"precision": "float32", "device": "cpu"}


@pytest.mark.parametrize("room", [0, 1000, 1 << 20])
@pytest.mark.parametrize("family", ["bert", "roberta", "mpnet", "electra", "distilbert"])
def test_reused_outputs_give_the_same_vectors_and_gradients(tiny, monkeypatch, family, room):
    monkeypatch.setattr(frozen_layers, "MAX_BYTES", room)
    options = ModelOptions(**EXACT)
    encoder = SentenceEncoder(resolve_model(tiny(family), options), options, trainable=True)
    encoder.set_frozen("1")
    tokens, _ = encoder.tokenize(TEXTS)

    def run(frozen):
        vectors = encoder.forward(tokens, frozen)
        return vectors, torch.autograd.grad(vectors[:, 0].sum(), encoder.trainable_parameters()[0])

    torch.testing.assert_close(run(frozen_layers.FrozenLayers(encoder, 1, tokens)), run(None), atol=2e-3, rtol=2e-3)


@given(st.integers(1, 600), st.integers(0, 9))
def test_every_token_is_in_the_run_of_one_kept_token(length, seed):
    kept, sizes = thinning.sample_tokens(length, np.random.default_rng(seed))
    runs = np.repeat(np.arange(len(sizes)), sizes)
    assert len(runs) == length
    assert runs[kept].tolist() == list(range(len(kept)))
    assert {*range(min(length, thinning.FIRST_TOKENS)), length - 1} <= set(kept.tolist())
    assert len(kept) <= max(32, length // 3)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_a_sampled_token_counts_for_its_whole_run(tiny, pooling):
    """Where the tokens of a run have one state, the sample must give what the whole text does."""
    options = ModelOptions(**EXACT, pooling=pooling)
    encoder = SentenceEncoder(resolve_model(tiny(initializer_range=0.5), options), options, trainable=True)
    tokens, _ = encoder.tokenize(TEXTS)
    frozen = frozen_layers.FrozenLayers(encoder, 1, tokens)
    kept, sizes = thinning.sample_tokens(len(tokens[-1]), np.random.default_rng(0))
    assert sizes.max() > 2
    frozen._kept[tokens[-1]] = frozen._kept[tokens[-1]][np.repeat(kept, sizes)]
    sampled = encoder.forward(tokens, frozen, np.random.default_rng(1))
    torch.testing.assert_close(sampled, encoder.forward(tokens, frozen), atol=1e-4, rtol=1e-4)


def test_long_texts_are_packed_with_few_gaps():
    batch = batching.packed([(7,) * 48] * 60, 0, 0, torch.float32)
    assert batch.inputs["input_ids"].numel() == 48 * 60


@pytest.mark.parametrize("is_forced", [False, True], ids=["too noisy to sample", "sampled"])
def test_long_definitions_train_the_top_layers_and_are_scored_whole(tiny, learnable, tmp_path, monkeypatch, is_forced):
    filler = "and " * 60 if is_forced else "and so on " * 20
    if is_forced:
        monkeypatch.setattr(long_texts, "MAX_NOISE", np.inf)
    short = knowgraft.read_taxonomy(learnable)
    long = replace(short, definitions=tuple(f"{each} {filler}" for each in short.definitions))
    model = tiny(num_hidden_layers=4)
    result = knowgraft.teach_hierarchy(long, model, tmp_path / "out", dev=long, test=long, steps=12, **EXACT)
    assert any("only the top layers" in notice for notice in result.notices)
    assert result.runs[0].dev_after > result.runs[0].dev_before
    probed = knowgraft.probe_hierarchy(long, tmp_path / "out", **EXACT)
    assert probed.results[0].scores == pytest.approx(result.after, abs=0.2)
    before, after = (load_file(folder / "model.safetensors") for folder in (model, tmp_path / "out"))
    moved = {name.split(".")[2] for name in before if not torch.equal(before[name], after[name])}
    assert moved == {"1", "2", "3"}
    whole = knowgraft.teach_hierarchy(long, model, tmp_path / "whole", steps=1, freeze="embeddings", **EXACT)
    assert not any("only the top layers" in notice for notice in whole.notices)
