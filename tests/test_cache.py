"""The cache gives back what it was given or nothing, stays within its limit, and deletes only its own files."""

import json
import os
import random

import numpy as np
import pytest

import knowgraft
from knowgraft import KnowgraftError
from knowgraft.cache import VectorCache, remembered
from knowgraft.cache.runs import RunCache
from knowgraft.models import ModelOptions
from knowgraft.runtime import software

WIDTH = 256


def entries_of(texts):
    vectors = np.random.default_rng(0).normal(size=(len(texts), WIDTH)).astype(np.float32)
    return {text: (vector, False, "float32", "onnxruntime") for text, vector in zip(texts, vectors, strict=True)}


def plain(entries):
    return {text: (vector.tobytes(), *rest) for text, (vector, *rest) in entries.items()}


def harmed(content, places):
    for place in places:
        for mask in (1, 0x80):
            yield content[:place] + bytes([content[place] ^ mask]) + content[place + 1 :]
    yield from (content[: len(content) // 2], b"", b"no cache")


def computes(name, size=1000):
    """Whether the cache lacked it."""
    calls = []

    def job():
        calls.append(name)
        return {"values": np.zeros(size, np.uint8)}

    remembered(job, "probes", ModelOptions(), name)
    return bool(calls)


def test_damaged_arrays_are_computed_again(own_cache):
    def found():
        arrays = remembered(lambda: {"a": np.arange(3, dtype=np.float32), "b": np.array(2)}, "scorers", ModelOptions())
        return {name: (array.dtype, array.tolist()) for name, array in arrays.items()}

    expected = found()
    (file,) = own_cache.rglob("*.safetensors")
    sound = file.read_bytes()
    for content in [*harmed(sound, range(len(sound))), sound.replace(b"F32", b"I32")]:
        file.write_bytes(content)
        assert found() == expected
        assert file.read_bytes() == sound


def test_damaged_vectors_are_never_given_back():
    cache, entries = VectorCache("model", {}), entries_of(["a", "b", "c"])
    cache.put(entries)
    sound = cache.path.read_bytes()
    used = [place for place, byte in enumerate(sound) if byte]
    for content in harmed(sound, random.Random(0).sample(used, 60) + used[20:160:2]):
        cache.path.write_bytes(content)
        assert plain(cache.get(list(entries))).items() <= plain(entries).items()


@pytest.mark.parametrize("harm", ["a vector", "the file"])
def test_an_embedding_mends_the_cache(tiny, own_cache, monkeypatch, harm):
    first = knowgraft.embed(["a dog", "owl"], tiny(), precision="float32").vectors
    (file,) = own_cache.rglob("*.sqlite")
    nan = np.full_like(first[0], np.nan).tobytes()
    file.write_bytes(file.read_bytes().replace(first[0].tobytes(), nan) if harm == "a vector" else b"no database")
    for _ in range(2):
        again = knowgraft.embed(["a dog", "owl"], tiny(), precision="float32").vectors
        assert again == pytest.approx(first, abs=1e-4)
        monkeypatch.setattr(
            "knowgraft.models.sentence_encoder.SentenceEncoder.__init__", lambda *_: pytest.fail("loaded")
        )


def test_the_least_recently_used_go_first(own_cache, monkeypatch):
    monkeypatch.setenv("KNOWGRAFT_CACHE_GB", str(3500 / 1e9))
    for name in "abc":
        computes(name)
        for file in own_cache.rglob("*.safetensors"):  # some file systems have a coarse clock
            os.utime(file, (0, file.stat().st_mtime - 10))
    assert not computes("a")
    assert computes("too large", 5000)
    assert computes("d")
    assert knowgraft.cache_info().bytes <= 3500
    assert [computes(name) for name in "acdb"] == [False, False, False, True]


def test_one_models_vectors_stay_within_the_limit_and_keep_the_newest(monkeypatch):
    monkeypatch.setenv("KNOWGRAFT_CACHE_GB", "0.002")
    cache, texts = VectorCache("model", {}), list(map(str, range(5000)))
    for start in range(0, len(texts), 500):
        cache.put(entries_of(texts[start : start + 500]))
        assert 0 < knowgraft.cache_info().bytes <= 2_000_000
    assert cache.get(texts).keys() >= set(texts[-1000:])


@pytest.mark.parametrize("limit", ["ten", "-1", "nan"])
def test_a_bad_limit_is_named(monkeypatch, limit):
    monkeypatch.setenv("KNOWGRAFT_CACHE_GB", limit)
    with pytest.raises(KnowgraftError, match=f"KNOWGRAFT_CACHE_GB cannot be '{limit}'"):
        computes("a")


def test_info_and_clear_see_only_knowgrafts_files(own_cache, command):
    computes("a")
    VectorCache("model", {}).put(entries_of(["a"]))
    size = sum(file.stat().st_size for file in own_cache.rglob("*.*"))
    own = [own_cache / name for name in ("notes.txt", "vectors/mine.sqlite", "probes/model.safetensors")]
    for file in own:
        file.write_text("mine")
    (own_cache / "probes/.knowgraft-abcd1234/new").mkdir(parents=True)
    info = json.loads(command("cache", "info", "--json").stdout)
    assert (info["folder"], info["files"], info["bytes"]) == (str(own_cache), 2, size)
    assert (info["kinds"]["vectors"]["files"], info["limit_bytes"]) == (1, 10**10)
    assert json.loads(command("cache", "clear", "--json").stdout)["bytes"] == size
    assert sorted(own_cache.rglob("*.*")) == sorted(own)
    assert "limited to 10 GB" in command("cache", "info").stdout


@pytest.mark.parametrize("change", ["torch", "transformers", "code"])
def test_other_software_does_not_get_old_results(change, monkeypatch, tmp_path, request):
    def cached():
        software.software_digest.cache_clear()
        vectors = VectorCache("revision", {})
        runs = RunCache(tmp_path).within("model")
        found = [not computes("job"), bool(vectors.get(["text"])), runs.get() is not None]
        vectors.put(entries_of(["text"]))
        runs.put({"test": np.zeros(1)})
        return found

    request.addfinalizer(software.software_digest.cache_clear)
    code = tmp_path / "package/metric.py"
    code.parent.mkdir()
    code.write_text("DEPTH = 15")
    monkeypatch.setattr(software, "PACKAGE", code.parent)
    assert cached() == [False, False, False]
    assert cached() == [True, True, True]
    if change == "code":
        code.write_text("DEPTH = 16")
    else:
        installed = software.version
        monkeypatch.setattr(software, "version", lambda name: "99" if name == change else installed(name))
    assert cached() == [False, False, False]
