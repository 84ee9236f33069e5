"""Models by their Hub names, offline, from a Hub cache that is laid out here."""

import errno
import json
import shutil

import huggingface_hub
import pytest
import torch
from sentence_transformers import SentenceTransformer
from speakers import Plain

import knowgraft
from knowgraft import KnowgraftError
from knowgraft.models import ModelOptions, hub, resolve_model

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def fetched(tmp_path, monkeypatch):
    """A function that puts a folder there, as a commit of own/model."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    repository = tmp_path / "hub/models--own--model"
    (repository / "refs").mkdir(parents=True)

    def put(folder, commit=NEW, ref="main", without=()):
        (repository / "refs" / ref).write_text(commit)
        return shutil.copytree(folder, repository / "snapshots" / commit, ignore=shutil.ignore_patterns(*without))

    return put


def test_a_revision_is_used_and_recorded(fetched, tiny, everyday):
    fetched(tiny())
    fetched(tiny("roberta"), OLD, "v1")
    names = ["own/model", "own/model@v1", f"own/model@{OLD}", tiny("roberta")]
    results = knowgraft.probe_hierarchy(everyday, names).results
    assert [(each.model, each.revision) for each in results[:3]] == list(zip(names, [NEW, OLD, OLD], strict=False))
    assert results[0].scores != results[1].scores == results[3].scores
    with pytest.raises(KnowgraftError, match="not downloaded yet"):
        knowgraft.embed("a", "own/model@v2")


def test_a_folder_has_no_revisions_but_may_have_an_at_sign(tiny, tmp_path):
    for name in (f"{tiny()}@main", "own/model@"):
        with pytest.raises(KnowgraftError, match="Leave out the @"):
            knowgraft.embed("a", name)
    assert len(knowgraft.embed("a", shutil.copytree(tiny(), tmp_path / "model@v1")).vectors) == 1


def test_a_memory_keeps_to_its_revision(fetched, speaker, tmp_path):
    fetched(speaker("gpt2", "bpe", spread=0.1))
    fetched(speaker("gpt2", "bpe"), OLD, "v1")
    knowgraft.memory_add(tmp_path / "store", ["Ada likes birds"], "own/model@v1")
    answer = knowgraft.memory_ask(tmp_path / "store", "Ada")
    assert (answer.model, answer.revision) == (f"own/model@{OLD}", OLD)


@pytest.mark.filterwarnings("ignore:Could not find a config file")
@pytest.mark.parametrize("has_main", [True, False])
def test_an_adapter_keeps_to_its_bases_revision(fetched, speaker, learnable, tmp_path, monkeypatch, has_main):
    monkeypatch.setattr("knowgraft.inject.evaluator.general_sentences", lambda measured: ["A bird can fly."])
    if has_main:
        fetched(speaker(spread=0.1))
    fetched(speaker(), OLD, "v1")
    still = {"learning_rate": 1e-9, "retention": 0, "precision": "float32"}
    facts = [("Ada", "born in", "Rome"), ("Tom", "born in", "Oslo")]
    knowgraft.teach_facts(facts, "own/model@v1", tmp_path / "a", adapter=True, steps=1, limit=2, **still)
    scores = [knowgraft.score(["Ada likes birds"], each).texts[0].score for each in (tmp_path / "a", speaker())]
    assert scores[0] == pytest.approx(scores[1], abs=0.2)
    knowgraft.teach_hierarchy(learnable, "own/model@v1", tmp_path / "b", merge=False, epochs=0.1, **still)
    vectors = [knowgraft.embed("Ada", each, precision="float32").vectors for each in (tmp_path / "b", speaker())]
    assert vectors[0] == pytest.approx(vectors[1], abs=1e-3)


@pytest.mark.parametrize("allow_pickle", [False, True])
@pytest.mark.parametrize(("missing", "named"), [("*.safetensors", "weights"), ("tokenizer*", "tokenizer")])
def test_a_half_fetched_model_is_called_so(fetched, tiny, missing, named, allow_pickle):
    fetched(tiny(), without=[missing])
    with pytest.raises(KnowgraftError, match="only partly downloaded") as refusal:
        knowgraft.embed("a", "own/model", allow_pickle=allow_pickle)
    assert named in str(refusal.value)


def test_a_missing_shard_is_noticed(fetched, speaker, tmp_path):
    Plain(speaker()).network.save_pretrained(tmp_path / "shards", max_shard_size="50KB")
    fetched(tmp_path / "shards", without=["model-00002-*"])
    with pytest.raises(KnowgraftError, match="lacks its weights"):
        knowgraft.embed("a", "own/model")


@pytest.mark.skipif(not hasattr(huggingface_hub, "get_cached_repo_tree"), reason="this client keeps no list of files")
def test_missing_settings_are_noticed_and_a_needless_file_is_not(fetched, tiny, tmp_path):
    SentenceTransformer(str(tiny())).save(str(tmp_path / "whole"))
    snapshot = fetched(tmp_path / "whole")
    listed = {name: {"size": 1, "blob_id": OLD} for name in ("config.json", "modules.json", "data_config.json")}
    (snapshot.parents[1] / "trees").mkdir()
    (snapshot.parents[1] / f"trees/{NEW}.json").write_text(json.dumps({"format_version": 1, "files": listed}))
    assert len(knowgraft.embed("a", "own/model").vectors) == 1
    (snapshot / "modules.json").unlink()
    with pytest.raises(KnowgraftError, match="only partly downloaded"):
        knowgraft.embed("a", "own/model")


def test_pickles_are_blamed_only_where_there_are_some(fetched, tiny, monkeypatch):
    snapshot = fetched(tiny(), without=["*.safetensors"])
    for weights, message in [("pytorch_model.bin", "`allow_pickle=True`"), ("model.onnx", "no weights for PyTorch")]:
        monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, weights=weights, **__: [weights])
        with pytest.raises(KnowgraftError, match=message):
            knowgraft.embed("a", "own/model")
    torch.save({}, snapshot / "pytorch_model.bin")
    with pytest.raises(KnowgraftError, match="`allow_pickle=True`"):
        knowgraft.embed("a", "own/model")


def test_a_full_disk_is_not_blamed_on_the_network(monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", fail)
    with pytest.raises(KnowgraftError, match="No space left on device"):
        knowgraft.embed("a", "own/model")


def test_the_hub_is_not_asked_again_for_the_default_model_while_its_files_last(fetched, tiny, monkeypatch):
    folder = fetched(tiny())
    monkeypatch.setattr(hub, "DEFAULT_MODEL", "own/model")
    asked = []
    download = hub._download
    monkeypatch.setattr(hub, "_download", lambda *given: asked.append(given) or download(*given))
    assert [resolve_model("own/model", ModelOptions()).path for _ in range(2)] == [folder] * 2
    assert len(asked) == 1
    resolve_model("own/model", ModelOptions(cache=False))
    assert len(asked) == 2
    (folder / "model.safetensors").unlink()
    with pytest.raises(KnowgraftError, match="partly downloaded"):
        resolve_model("own/model", ModelOptions())
