import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from conftest import FAMILIES, MAX_LENGTH
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import knowgraft
from knowgraft import KnowgraftError, embed
from knowgraft.models import ModelOptions, resolve_model
from knowgraft.models.sentence_encoder import SentenceEncoder

TEXTS = ["a dog", "a small brown seed eater common in towns", "the cat has fallen asleep", "owl", "a loud bird " * 35]
EXACT = {"precision": "float32", "device": "cpu"}


def one_by_one(folder, texts, read):
    """transformers alone: no batches, no padding, no other kernels."""
    tokenizer, network = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )
    network = network.get_encoder() if network.config.is_encoder_decoder else network
    with torch.no_grad():
        inputs = [tokenizer(text, return_tensors="pt", truncation=True)["input_ids"] for text in texts]
        return np.array([read(network(ids, output_hidden_states=True)).numpy() for ids in inputs])


def mean_of_last(output):
    return output.last_hidden_state[0].mean(0)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_path_gives_what_transformers_gives(tiny, family):
    expected = one_by_one(tiny(family), TEXTS, mean_of_last)
    assert embed(TEXTS, tiny(family), **EXACT).vectors == pytest.approx(expected, abs=1e-4)
    assert embed(TEXTS, tiny(family), precision="bfloat16").vectors == pytest.approx(expected, abs=0.08)
    options = ModelOptions(**EXACT)
    encoder = SentenceEncoder(resolve_model(tiny(family), options), options)
    assert encoder.forward(encoder.tokenize(TEXTS)[0]).detach().numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "read"),
    [
        ({"pooling": "cls"}, lambda output: output.last_hidden_state[0, 0]),
        ({"pooling": "last"}, lambda output: output.last_hidden_state[0, -1]),
        ({"layer": 0}, lambda output: output.hidden_states[0][0].mean(0)),
        ({"layer": -2, "pooling": "cls"}, lambda output: output.hidden_states[1][0, 0]),
    ],
)
def test_pooling_and_layers(tiny, options, read):
    embed(TEXTS, tiny(), **EXACT)  # the cache must not answer for other options
    assert embed(TEXTS, tiny(), **options, **EXACT).vectors == pytest.approx(one_by_one(tiny(), TEXTS, read), abs=1e-4)


@pytest.fixture
def pipeline(tiny, tmp_path):
    def saved(mode="mean", include_prompt=True):
        parts = [modules.Transformer(str(tiny())), modules.Pooling(32, mode, include_prompt), modules.Dense(32, 8)]
        prompts = {"query": "the question ", "passage": "a long answer "}
        model = SentenceTransformer(modules=[*parts, modules.Normalize()], prompts=prompts, default_prompt_name="query")
        model.save(str(tmp_path / "pipeline"), create_model_card=False)
        return model, tmp_path / "pipeline"

    return saved


@pytest.mark.parametrize(
    ("mode", "include_prompt"), [("cls", True), ("max", True), ("mean", False), ("lasttoken", True)]
)
def test_a_pipeline_keeps_its_pooling_prompts_and_layers(pipeline, mode, include_prompt):
    model, folder = pipeline(mode, include_prompt)
    assert embed(TEXTS, folder, **EXACT).vectors == pytest.approx(model.encode(TEXTS), abs=1e-4)
    passages = model.encode(TEXTS, prompt_name="passage")
    assert embed(TEXTS, folder, prompt="passage", **EXACT).vectors == pytest.approx(passages, abs=1e-4)


def test_a_chat_template_is_not_applied_to_a_plain_model(tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "chat")
    (folder / "chat_template.jinja").write_text("{% for m in messages %}the user says {{ m.content }}{% endfor %}")
    assert embed(TEXTS, folder, **EXACT).vectors == pytest.approx(
        embed(TEXTS, tiny("llama"), **EXACT).vectors, abs=1e-5
    )


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_cut_texts_are_counted_with_or_without_the_cache(tiny, family):
    texts = ["dog " * (MAX_LENGTH + 5), "dog", "cat " * 500]
    for _ in range(2):
        result = embed(texts, tiny(family), **EXACT)
        assert result.truncated == 2
        assert result.vectors == pytest.approx(one_by_one(tiny(family), texts, mean_of_last), abs=1e-4)


def test_texts_that_tokenize_alike_get_the_same_vector(tiny):
    vectors = embed(["A Dog", *TEXTS], tiny(), precision="bfloat16").vectors
    assert np.array_equal(vectors[0], vectors[1])


def test_a_cached_text_does_not_load_the_model(tiny, monkeypatch):
    first = embed(TEXTS, tiny())
    monkeypatch.setattr(SentenceEncoder, "__init__", lambda *_: pytest.fail("loaded"))
    assert np.array_equal(embed(TEXTS[::-1], tiny()).vectors, first.vectors[::-1])


def test_a_changed_model_gets_no_stale_vectors(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    before = embed(TEXTS, folder, **EXACT).vectors
    network = transformers.AutoModel.from_pretrained(folder)
    network.encoder.layer[-1].output.LayerNorm.bias.data += 1
    network.save_pretrained(tmp_path / "changed")
    shutil.copystat(folder / "model.safetensors", tmp_path / "changed/model.safetensors")
    (tmp_path / "changed/model.safetensors").replace(folder / "model.safetensors")
    assert embed(TEXTS, folder, **EXACT).vectors == pytest.approx(before + 1, abs=1e-4)


def test_no_cache_writes_nothing_and_a_damaged_cache_does_no_harm(tiny, own_cache, everyday):
    expected = knowgraft.probe_hierarchy(everyday, tiny(), cache=False).results[0].scores
    assert not list(own_cache.iterdir())
    knowgraft.probe_hierarchy(everyday, tiny())
    database = next(own_cache.rglob("*.sqlite"))
    database.write_text("not a database")
    result = knowgraft.probe_hierarchy(everyday, tiny())
    assert result.results[0].scores == expected
    database.unlink()
    database.mkdir()
    result = knowgraft.probe_hierarchy(everyday, tiny())
    assert result.results[0].scores == expected
    assert "without the cache" in result.notices[0]


def test_a_pickle_is_loaded_only_when_asked(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    torch.save(transformers.AutoModel.from_pretrained(tiny()).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(KnowgraftError, match="`allow_pickle=True`"):
        embed(TEXTS, folder)
    assert embed(TEXTS, folder, allow_pickle=True, **EXACT).vectors == pytest.approx(
        embed(TEXTS, tiny(), **EXACT).vectors
    )


@pytest.mark.parametrize("place", ["modules.json", "config.json"])
def test_a_models_own_code_is_not_run(pipeline, place):
    _, folder = pipeline()
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    content = json.loads((folder / place).read_text())
    if place == "modules.json":
        content[1]["type"] = "own.Pooling"
    else:
        content |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / place).write_text(json.dumps(content))
    with pytest.raises(KnowgraftError, match="`trust_remote_code=True`"):
        embed(TEXTS, folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": 3}, "layers 0 to 2"),
        ({"device": "cuda:99"}, "not available"),
        ({"device": "abacus"}, "not available"),
        ({"prompt": "query"}, "no prompt named 'query'"),
        ({"pooling": "median"}, "mean, cls"),
    ],
)
def test_bad_options(tiny, options, message):
    with pytest.raises(KnowgraftError, match=message):
        embed(TEXTS, tiny(), **options)


def test_missing_and_damaged_models(tiny, tmp_path):
    with pytest.raises(KnowgraftError, match="cannot be reached"):
        embed(TEXTS, "nobody/no-such-model")
    with pytest.raises(KnowgraftError, match="not an existing folder"):
        embed(TEXTS, tmp_path / "a" / "b")
    with pytest.raises(KnowgraftError, match="holds no model"):
        embed(TEXTS, tmp_path)
    folder = shutil.copytree(tiny(), tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(KnowgraftError, match="tokenizer"):
        embed(TEXTS, folder)
    folder = shutil.copytree(tiny(), tmp_path / "cut")
    (folder / "model.safetensors").write_bytes(b"half")
    with pytest.raises(KnowgraftError, match="Cannot load"):
        embed(TEXTS, folder)


def test_weights_that_do_not_fill_the_network_are_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(KnowgraftError, match="lacks weights"):
        embed(TEXTS, folder)


# gensim 4.4 wrote these files, and gave the expected vectors.
WORD_VECTORS = Path(__file__).parent / "cases/vectors"


@pytest.mark.parametrize("name", ["words.vec", "words.bin", "glove.txt", "words.vec.gz", "words.bin.bz2"])
def test_word_vectors_are_averaged(name):
    found = embed(["Big dog!", "dog unheard", "unheard", "größe"], WORD_VECTORS / name).vectors
    assert found.tolist() == [[0.5, 1.5], [0, 3], [0, 0], [-2, 0.25]]


@pytest.mark.parametrize("name", ["fasttext.bin", "fasttext.bin.gz"])
def test_fasttext_gives_known_and_unseen_words_their_vectors(name):
    expected = json.loads((WORD_VECTORS / "fasttext.json").read_text())
    found = embed(list(expected), WORD_VECTORS / name).vectors
    assert found == pytest.approx(np.array(list(expected.values())), abs=1e-6)


@pytest.mark.parametrize("name", ["words.vec", "words.bin", "glove.txt", "words.vec.gz", "fasttext.bin"])
def test_word_vectors_that_are_cut_short_are_refused(write, name):
    whole = (WORD_VECTORS / name).read_bytes()
    for kept in (0, len(whole) * 2 // 3 + 1):
        with pytest.raises(KnowgraftError, match="not a word2vec, GloVe or fastText file"):
            embed(["dog"], write(name, whole[:kept]))


def test_a_glove_word_may_hold_spaces(write):
    assert embed(["dog"], write("glove.txt", "the 1 2\r\n. . . 3 4\r\n\r\ndog 5 6\r\n")).vectors.tolist() == [[5, 6]]


def test_model2vec(tiny, tmp_path):
    from model2vec import StaticModel

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny()).backend_tokenizer
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 4)).astype(np.float32)
    StaticModel(table, tokenizer, config={"model_type": "model2vec"}).save_pretrained(tmp_path / "static")
    expected = table[[tokenizer.token_to_id("a"), tokenizer.token_to_id("dog")]].mean(axis=0)
    assert embed(["a dog"], tmp_path / "static").vectors[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.skipif(not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu(tiny):
    on_gpu = embed(TEXTS, tiny(), precision="float32").vectors
    assert on_gpu == pytest.approx(embed(TEXTS, tiny(), **EXACT).vectors, abs=1e-3)
