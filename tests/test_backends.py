"""Encoders on ONNX Runtime: when it is chosen, what is kept, and how close int8 stays."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import FAMILIES
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

import knowgraft
from knowgraft import KnowgraftError, embed
from knowgraft.hierarchy.demo import DEMO_TAXONOMY
from knowgraft.models import backends
from knowgraft.models.onnx import conversions, export
from knowgraft.models.onnx.quantization import OPSET, quantized, ranges_of
from knowgraft.models.onnx.runtime import open_session
from knowgraft.retrieval.search import unit

TEXTS = ["a dog", "a small brown seed eater common in towns", "the cat has fallen asleep", "owl", "a loud bird " * 35]
CPU = {"device": "cpu"}


@pytest.fixture
def own_copy(tiny, tmp_path):
    """A model that no other test has converted."""
    return shutil.copytree(tiny(), tmp_path / "model")


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_converts_and_stays_close_in_int8(tiny, family):
    exact = embed(TEXTS, tiny(family), **CPU)
    rough = embed(TEXTS, tiny(family), precision="int8")
    assert (exact.backend, exact.precision) == ("onnxruntime", "float32")
    assert (rough.backend, rough.precision) == ("onnxruntime", "int8")
    assert np.vecdot(unit(exact.vectors), unit(rough.vectors)).min() > 0.995
    assert not np.array_equal(exact.vectors, rough.vectors)


def test_an_int8_vector_does_not_depend_on_its_batch(tiny):
    texts = ["a dog", "the cat", "small bird", "old man"]
    together = embed(texts, tiny(), precision="int8", cache=False).vectors
    assert np.array_equal(embed(texts[:1], tiny(), precision="int8", cache=False).vectors, together[:1])


@given(st.integers(0, 99), st.booleans(), st.sampled_from(["MatMul", "Gemm"]))
def test_a_quantised_layer_is_close_to_its_product_despite_outliers(seed, by_token, operator):
    random = np.random.default_rng(seed)
    weight = random.normal(size=(32, 6)).astype(np.float32)
    weight[:, 0] = np.abs(weight).max()  # eight bits of these would overflow on a CPU without VNNI
    bias = random.normal(size=6).astype(np.float32)
    inputs = random.normal(size=(200, 32)).astype(np.float32)
    inputs[:, 3] *= 50
    nodes = [helper.make_node("MatMul", ["x", "w"], ["p"]), helper.make_node("Add", ["b", "p"], ["y"])]
    if operator == "Gemm":
        nodes = [helper.make_node("Gemm", ["x", "w", "b"], ["y"], transB=1)]
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    stored = weight.T if operator == "Gemm" else weight
    graph = helper.make_graph(
        nodes, "g", *ends, [numpy_helper.from_array(stored, "w"), numpy_helper.from_array(bias, "b")]
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)]).SerializeToString()
    ranges = ranges_of(model, [{"x": inputs[:70]}, {"x": inputs[70:]}])
    assert ranges["x"].variance == pytest.approx(inputs.var(axis=0), rel=1e-3)
    (found,) = open_session(quantized(model, ranges, by_token)).run(None, {"x": inputs})
    expected = inputs @ weight + bias
    assert 0 < np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


def test_jobs_that_only_rank_use_int8_and_probes_do_not(tiny, everyday):
    placed = json.loads(knowgraft.place(["puppy"], everyday, tiny(), **CPU).to_json())
    assert (placed["backend"], placed["precision"]) == ("onnxruntime", "int8")
    (probed,) = json.loads(knowgraft.probe_hierarchy(everyday, tiny(), **CPU).to_json())["results"]
    assert (probed["backend"], probed["precision"]) == ("onnxruntime", "float32")
    assert knowgraft.place(["puppy"], everyday, tiny(), precision="float32").precision == "float32"
    assert embed(everyday.names, tiny(), **CPU).precision == "float32"


def test_a_model_that_int8_spoils_ranks_in_float32(tiny, everyday, monkeypatch):
    monkeypatch.setattr(backends, "LEAST_COSINE", 1.0)
    assert knowgraft.place(["puppy"], everyday, tiny(), **CPU).precision == "float32"
    asked = knowgraft.place(["puppy"], everyday, tiny(), precision="int8")
    assert asked.precision == "int8"
    assert any("mean cosine to float32" in notice for notice in asked.notices)


def test_a_conversion_that_gives_other_vectors_is_not_used(own_copy, tiny, monkeypatch):
    expected = embed(TEXTS, tiny(), **CPU, cache=False).vectors
    faithful = export._Traced.forward
    # As when a trace keeps the branch that its short example took.
    monkeypatch.setattr(export._Traced, "forward", lambda self, tokens: faithful(self, tokens[:, :64]))
    found = embed(TEXTS, own_copy, **CPU)
    assert (found.backend, found.precision) == ("torch", "float32")
    assert found.vectors == pytest.approx(expected, abs=1e-4)
    with pytest.raises(KnowgraftError, match="cannot run in int8, since its exported copy gives other vectors"):
        embed(TEXTS, own_copy, precision="int8")


def test_a_failed_export_falls_back_silently_and_is_not_tried_again(own_copy, monkeypatch, capfd):
    monkeypatch.setattr(export._Traced, "forward", lambda _, tokens: torch.special.zeta(tokens.float(), 2))
    assert embed(TEXTS, own_copy, **CPU).backend == "torch"
    assert capfd.readouterr().out == ""
    monkeypatch.setattr(conversions, "_convert", lambda *_: pytest.fail("converted again"))
    assert embed(["another text"], own_copy, **CPU).backend == "torch"


def test_a_damaged_conversion_is_made_again(tiny, own_cache):
    expected = embed(TEXTS, tiny(), **CPU).vectors
    (file,) = (own_cache / "models").iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2] + bytes(4000) + whole[len(whole) // 2 + 4000 :])
    shutil.rmtree(own_cache / "vectors")
    assert np.array_equal(embed(TEXTS, tiny(), **CPU).vectors, expected)
    assert knowgraft.cache_info().kinds["models"].files == 1


def test_once_converted_no_command_imports_torch_or_leaves_a_trace(tiny, everyday, own_cache, tmp_path):
    for precision in ("auto", "int8"):
        embed(["dog"], tiny(), precision=precision, **CPU)
    script = """
import os, sys, knowgraft as k
taxonomy, model = sys.argv[1:]
names = k.read_taxonomy(taxonomy).names
k.probe_hierarchy(taxonomy, model, device="cpu")
k.place(["puppy"], taxonomy, model, device="cpu")
k.audit(taxonomy, model, device="cpu")
k.build(taxonomy, model=model, device="cpu")
k.hypernyms(["puppy"], names, model, device="cpu")
open("pairs.csv", "w").write("word1,word2,label\\ndog,animal,1\\ndog,chair,0\\n")
k.probe_hypernymy("pairs.csv", model, device="cpu")
print(sorted({"torch", "transformers", "faiss", "ORT_DISABLE_TELEMETRY"} & {*sys.modules, *os.environ}))
"""
    # With its telemetry on, ONNX Runtime keeps an identifier and a queue of events under the home folder.
    home = tmp_path / "home"
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    environment["HOME"] = str(home)
    command = [sys.executable, "-c", script, DEMO_TAXONOMY, tiny()]
    assert subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).strip() == "[]"
    assert not list(home.iterdir())


def test_int8_is_refused_for_training_and_on_a_gpu(tiny, learnable, tmp_path):
    with pytest.raises(KnowgraftError, match="cannot be trained in int8"):
        knowgraft.teach_hierarchy(learnable, tiny(), tmp_path / "taught", precision="int8")
    with pytest.raises(KnowgraftError, match="on the CPU alone"):
        embed(TEXTS, tiny(), precision="int8", device="cuda")


@pytest.mark.parametrize(("family", "kind"), [("bert", "wordpiece"), ("gpt2", "bpe"), ("t5", "unigram")])
def test_language_models_score_in_int8(speaker, family, kind):
    model = speaker(family, kind, spread=0.1)
    exact, rough = (knowgraft.score(TEXTS[:3], model, precision=each) for each in ("float32", "int8"))
    expected, found = ([text["score"] for text in json.loads(each.to_json())["texts"]] for each in (exact, rough))
    assert rough.precision == "int8"
    assert found == pytest.approx(expected, rel=0.02)
    assert found != expected
