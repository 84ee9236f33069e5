"""Tiny real models, built from a config, and small taxonomies."""

import csv
import functools
import os
from dataclasses import replace
from unittest import mock

os.environ["HF_HUB_OFFLINE"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ["OMP_NUM_THREADS"] = "1"

import pytest
import torch
import transformers
from hypothesis import HealthCheck, settings
from speakers import save_speaker
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from typer.testing import CliRunner

import knowgraft
from knowgraft.cli import build_app
from knowgraft.hierarchy.demo import DEMO_TAXONOMY
from knowgraft.knowledge.general_text import GENERAL_TEXT
from knowgraft.models.onnx import conversions

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SPECIALS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
# family: (tokenizer, what its config needs)
FAMILIES = {
    "bert": ("wordpiece", SIZES),
    "roberta": ("bpe", SIZES),
    "xlm-roberta": ("unigram", SIZES),
    "mpnet": ("wordpiece", SIZES),
    "electra": ("wordpiece", SIZES | {"embedding_size": 16}),
    "distilbert": ("wordpiece", {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64}),
    "gpt2": ("bpe", {"n_embd": 32, "n_layer": 2, "n_head": 2}),
    "llama": ("bpe", SIZES),
    "t5": ("unigram", {"d_model": 32, "num_layers": 2, "num_heads": 2, "d_ff": 64, "d_kv": 16}),
}
MAX_LENGTH = 128


def pytest_collection_modifyitems(items):
    """The slowest files go first, or one core would be left alone with them at the end."""
    slowest = "distributed teach_facts teaching docs architectures transfer reasoning memory extending api".split()
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in slowest)


def make_tokenizer(kind, causal):
    corpus = (DEMO_TAXONOMY.read_text() + GENERAL_TEXT.read_text()).splitlines()
    model, trainer = {
        "wordpiece": (models.WordPiece(unk_token="[UNK]"), trainers.WordPieceTrainer),
        "bpe": (models.BPE(unk_token="[UNK]"), trainers.BpeTrainer),
        "unigram": (models.Unigram(), lambda **options: trainers.UnigramTrainer(unk_token="[UNK]", **options)),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator(corpus, trainer(vocab_size=3000, special_tokens=SPECIALS, show_progress=False))
    if kind == "wordpiece":  # its trainer numbers the pieces differently from run to run
        pieces = SPECIALS + sorted({word for line in corpus for word in line.lower().replace(",", " ").split()})
        tokenizer.model = models.WordPiece({piece: at for at, piece in enumerate(pieces)}, unk_token="[UNK]")
    if not causal:
        tokenizer.post_processor = processors.TemplateProcessing(
            "[CLS] $A [SEP]", "[CLS] $A [SEP] $B [SEP]", special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
        )
    padding = {} if causal else {"pad_token": "[PAD]"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="[UNK]", eos_token="[SEP]", model_max_length=MAX_LENGTH, **padding
    )


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A function from a model family to a folder that holds a tiny one."""
    made = {}

    def folder(family="bert", head="", **settings):
        """`head` completes the name of an auto class: ForCausalLM, say."""
        key = family, head, repr(settings)
        if key not in made:
            kind, sizes = FAMILIES[family]
            tokenizer = make_tokenizer(kind, causal=family in ("gpt2", "llama"))
            ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
            config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **ids, **sizes | settings)
            torch.manual_seed(0)
            made[key] = tmp_path_factory.mktemp(family)
            getattr(transformers, f"AutoModel{head}").from_config(config).save_pretrained(made[key])
            tokenizer.save_pretrained(made[key])
        return made[key]

    return folder


@pytest.fixture(scope="session")
def speaker(tmp_path_factory):
    """A function from a family and a kind of tokenizer to the folder of a tiny language model."""

    @functools.cache
    def folder(family="bert", kind="wordpiece", frame=None, spread=0.3):
        return save_speaker(tmp_path_factory.mktemp(family), family, kind, frame, spread)

    return folder


@pytest.fixture(scope="session", autouse=True)
def shared_conversions():
    """Each test has a cache of its own, and would convert the same tiny models again."""
    with mock.patch.object(conversions, "_convert", functools.cache(conversions._convert)):
        yield


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("KNOWGRAFT_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def everyday():
    return knowgraft.read_taxonomy(DEMO_TAXONOMY)


@pytest.fixture(scope="session")
def learnable(everyday, tmp_path_factory):
    """The file of a taxonomy that even a tiny model with random weights can learn: definitions give the lineage."""

    def defined(concept, children):
        lineage = [everyday[parent] for parent in concept.parents]
        lineage += [everyday[above] for parent in lineage for above in parent.parents]
        words = ["group of" if children else "one small", *(above.name for above in lineage)]
        return replace(concept, definition=" ".join(words))

    path = tmp_path_factory.mktemp("data") / "learnable.csv"
    knowgraft.write_taxonomy(
        knowgraft.Taxonomy.from_concepts(map(defined, everyday, everyday.children, strict=True)), path
    )
    return path


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or CSV rows to a file of the given name."""

    def written(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, list):
            with path.open("w", newline="", encoding=encoding) as file:
                csv.writer(file).writerows(content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return written


@pytest.fixture
def command():
    def run(*arguments):
        words = list(map(str, arguments))
        return CliRunner().invoke(build_app(words), words, catch_exceptions=False)

    return run
