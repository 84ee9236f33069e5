import json
import signal
import subprocess
import sys
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
import torch
from helpers import taxonomy_of
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer

import knowgraft
from knowgraft import KnowgraftError, Taxonomy, probe_hierarchy, teach_hierarchy
from knowgraft.hierarchy.demo import DEMO_TAXONOMY
from knowgraft.hierarchy.splits import split
from knowgraft.models.sentence_encoder import SentenceEncoder
from knowgraft.training.checkpoints import Checkpoint
from knowgraft.training.loop import train
from knowgraft.training.schedule import Schedule

QUICK = {"epochs": 6, "learning_rate": 3e-3, "precision": "float32", "device": "cpu"}
TEXTS = ["a small brown bird", "a large pot"]


def same_weights(left, right):
    first, second = (load_file(folder / "model.safetensors") for folder in (left, right))
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def test_teaching_helps_and_the_folder_needs_no_knowgraft(tiny, learnable, tmp_path):
    result = teach_hierarchy(learnable, tiny(), tmp_path / "out", **QUICK | {"epochs": 15})
    assert result.after["All"] > result.before["All"] + 5
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    card = (tmp_path / "out/README.md").read_text()
    assert f"| All | {result.before['All']:.1f} | {result.after['All']:.1f} |" in card
    assert str(tiny().parent) not in card
    script = (
        "import sys, json; sys.modules['knowgraft'] = None; from sentence_transformers import SentenceTransformer;"
        f"print(json.dumps(SentenceTransformer(sys.argv[1]).encode({TEXTS}).tolist()))"
    )
    plain = subprocess.run([sys.executable, "-c", script, tmp_path / "out"], capture_output=True, check=True).stdout
    assert knowgraft.embed(TEXTS, tmp_path / "out", precision="float32").vectors == pytest.approx(
        np.array(json.loads(plain)), abs=1e-4
    )


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("roberta", {"loss": "triplet", "properties": "p-a, P-S"}),
        ("gpt2", {}),
        ("t5", {"pooling": "cls"}),
        ("bert", {"geometry": "poincare"}),
        ("bert", {"geometry": "order"}),
        ("bert", {"adapter": True}),
        ("bert", {"adapter": True, "merge": False}),
    ],
)
def test_the_saved_model_scores_what_was_reported(tiny, learnable, tmp_path, family, options):
    test, out = knowgraft.read_taxonomy(learnable, root="tool"), tmp_path / "out"
    result = teach_hierarchy(learnable, tiny(family), out, test=test, **QUICK, **options)
    assert result.runs[0].best_step > 0
    probed = probe_hierarchy(test, out, precision="float32")
    assert probed.results[0].scores == pytest.approx(result.after, abs=0.2)
    assert (probed.data.digest, probed.results[0].revision) == (result.data.digest, result.results[1].revision)
    ours = knowgraft.embed(TEXTS, out, precision="float32").vectors
    assert SentenceTransformer(str(out)).encode(TEXTS) == pytest.approx(ours, abs=1e-3)
    assert (
        (out / "adapter_model.safetensors").exists()
        != (out / "model.safetensors").exists()
        == options.get("merge", True)
    )


def test_a_directed_head_scores_pairs(tiny, learnable, tmp_path, write):
    teach_hierarchy(learnable, tiny(), tmp_path / "out", geometry="poincare", retention=0, **QUICK | {"epochs": 30})
    taxonomy = knowgraft.read_taxonomy(learnable)
    texts = [f"{concept.name} is defined as {concept.definition}" for concept in taxonomy]
    pairs = [(texts[child], texts[parent]) for child, parent in taxonomy.edges]
    forward, backward = (knowgraft.score_isa([pair[::step] for pair in pairs], tmp_path / "out") for step in (1, -1))
    assert (forward > backward).mean() > 0.75
    table = write("pairs.csv", [["word1", "word2", "label"], *([*pair, "True"] for pair in pairs)])
    taught, untouched = knowgraft.probe_hypernymy(table, [tmp_path / "out", tiny()]).results
    assert taught.scores == {"direction": pytest.approx(100 * (forward > backward).mean(), abs=1)}
    assert untouched.scores == {"direction": 50}
    with pytest.raises(KnowgraftError, match="no direction"):
        knowgraft.score_isa(pairs, tiny())


@pytest.mark.parametrize("given", [False, True])
def test_no_scored_text_is_ever_trained_on(tiny, everyday, tmp_path, monkeypatch, given):
    # Every leaf has a twin, with the same text, under another parent.
    leaves = [concept for concept, below in zip(everyday, everyday.children, strict=True) if not below]
    twins = [replace(leaf, id=leaf.id + "-twin", parents=("drum",)) for leaf in leaves]
    taxonomy, test = Taxonomy.from_concepts([*everyday, *twins]), everyday.branch("food") if given else None
    seen, tokenize, forward, texts_of = set(), SentenceEncoder.tokenize, SentenceEncoder.forward, {}

    def recording(self, texts):
        tokens, cuts = tokenize(self, texts)
        texts_of.update((id(each), (text, each)) for each, text in zip(tokens, texts, strict=True))
        return tokens, cuts

    monkeypatch.setattr(SentenceEncoder, "tokenize", recording)
    monkeypatch.setattr(
        SentenceEncoder,
        "forward",
        lambda self, rows, *more: seen.update(texts_of[id(row)][0] for row in rows) or forward(self, rows, *more),
    )
    teach_hierarchy(taxonomy, tiny(), tmp_path / "out", test=test, exclude=["Lion"], **QUICK | {"epochs": 2})
    parts = split(taxonomy, None, test, knowgraft.defaults.DEFAULT_TEMPLATE, ["Lion"])
    scored = {exam.texts[at] for exam in (parts.dev, parts.test) for at in exam.anchors}
    definitions = {exam.taxonomy.definitions[at] for exam in (parts.dev, parts.test) for at in exam.anchors}
    assert len(scored) > 30 and len(seen) > 150
    assert not seen & (scored | definitions)
    assert not any(text.startswith("lion is") for text in seen)


def test_a_model_that_only_gets_worse_is_handed_back_untouched(tiny, everyday, tmp_path, monkeypatch):
    scores = iter(range(100, 0, -1))
    monkeypatch.setattr("knowgraft.hierarchy.objective.HierarchyObjective.evaluate", lambda _: next(scores))
    result = teach_hierarchy(everyday, tiny(), tmp_path / "out", **QUICK)
    assert (result.runs[0].stopped, result.after) == ("no further gain", result.before)
    assert same_weights(tmp_path / "out", tiny())


def test_the_loop_keeps_the_best_weights_not_the_last(tmp_path):
    weight = torch.nn.Parameter(torch.zeros(()))
    log = train(
        [([weight], 0.1)],
        lambda _: -weight,
        lambda: -abs(weight.item() - 1.7),
        Schedule(60),
        Checkpoint(tmp_path / "c", {}),
        Event(),
    )
    assert 0 < log.best_step < log.step < 60
    assert -abs(weight.item() - 1.7) == max(score for _, score in log.history)


def test_retention_holds_general_text_and_the_users_own(tiny, everyday, learnable, tmp_path, write):
    words = np.random.default_rng(0).choice(everyday.names, (60, 2, 3))
    pairs = write("pairs.csv", [[" ".join(a), " ".join(b), at % 7] for at, (a, b) in enumerate(words)])
    loose, firm = (
        teach_hierarchy(learnable, tiny(), tmp_path / str(weight), retention=weight, keep=pairs, **QUICK).retention
        for weight in (0, 3)
    )
    assert firm.general_cosine > 99 > loose.general_cosine
    assert firm.general_agreement > loose.general_agreement
    assert firm.keep_agreement > loose.keep_agreement
    assert firm.keep_pairs_before == loose.keep_pairs_before is not None


def test_seeds_give_a_mean_and_save_the_best_on_dev(tiny, learnable, tmp_path):
    result = teach_hierarchy(learnable, tiny(), tmp_path / "all", seeds=3, seed=5, **QUICK)
    assert len({run.scores["All"] for run in result.runs}) == 3
    assert result.after["All"] == pytest.approx(np.mean([run.scores["All"] for run in result.runs]))
    assert result.saved_seed == max(result.runs, key=lambda run: run.dev_after).seed
    alone = teach_hierarchy(learnable, tiny(), tmp_path / "one", seed=result.saved_seed, **QUICK)
    assert same_weights(tmp_path / "all", tmp_path / "one")
    assert alone.data.digest == result.data.digest
    assert knowgraft.compare(result).comparisons[0].differences["All"] == pytest.approx(
        result.after["All"] - result.before["All"]
    )


def test_a_time_limit_ends_the_run(tiny, everyday, tmp_path):
    run = teach_hierarchy(everyday, tiny(), tmp_path / "out", max_minutes=0.001, **QUICK | {"epochs": 100}).runs[0]
    assert run.stopped == "time limit"
    assert run.steps < 200


KILLED_MIDWAY = """
import json, os, signal, sys, knowgraft
from knowgraft.models import kernels
from knowgraft.training import loop
kernels._onednn_is_worth_it = lambda _: False
loop.seconds_between_checkpoints = lambda _: 0
def progress(job, done, total):
    if job == "Teaching" and done > 0.4:
        os.kill(os.getpid(), signal.SIGKILL)
knowgraft.teach_hierarchy(*sys.argv[1:4], progress=progress, **json.loads(sys.argv[4]))
"""


def test_a_killed_run_resumes_to_the_same_weights(tiny, learnable, tmp_path, monkeypatch):
    # A timing chooses the kernels, which round differently. On a busy machine two processes may choose apart.
    monkeypatch.setattr("knowgraft.models.kernels._onednn_is_worth_it", lambda _: False)
    options, out = QUICK | {"geometry": "poincare", "precision": "auto"}, tmp_path / "out"
    unbroken = teach_hierarchy(learnable, tiny(), tmp_path / "unbroken", **options)
    assert unbroken.runs[0].best_step > unbroken.runs[0].steps / 2
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, learnable, tiny(), out, json.dumps(options)])
    assert killed.returncode == -signal.SIGKILL
    assert not out.exists()
    with pytest.raises(KnowgraftError, match="`resume=True`"):
        teach_hierarchy(learnable, tiny(), out, **options)
    with pytest.raises(KnowgraftError, match="another loss"):
        teach_hierarchy(learnable, tiny(), out, resume=True, loss="triplet", **options)
    shares = []
    resumed = teach_hierarchy(
        learnable,
        tiny(),
        out,
        resume=True,
        progress=lambda job, done, _: job == "Teaching" and shares.append(done),
        **options,
    )
    assert shares[0] > 0.35
    assert same_weights(out, tmp_path / "unbroken")
    assert resumed.after == unbroken.after
    assert not (tmp_path / "out.checkpoint").exists()


def test_ctrl_c_keeps_the_best_so_far_and_can_be_resumed(tiny, learnable, tmp_path):
    def interrupt(job, done, _):
        if job == "Teaching" and 0.55 < done < 1:
            signal.raise_signal(signal.SIGINT)

    out = tmp_path / "out"
    result = teach_hierarchy(learnable, tiny(), out, progress=interrupt, **QUICK)
    assert result.interrupted
    assert result.runs[0].dev_after > result.runs[0].dev_before
    assert not same_weights(out, tiny())
    assert not teach_hierarchy(learnable, tiny(), out, resume=True, **QUICK).interrupted
    teach_hierarchy(learnable, tiny(), tmp_path / "unbroken", **QUICK)
    assert same_weights(out, tmp_path / "unbroken")


def test_what_is_in_the_way_is_not_destroyed(tiny, everyday, write, tmp_path):
    notes = write("mine/notes.txt", "mine")
    with pytest.raises(KnowgraftError, match="`overwrite=True`"):
        teach_hierarchy(everyday, tiny(), notes.parent)
    with pytest.raises(KnowgraftError, match="other things than a model"):
        teach_hierarchy(everyday, tiny(), notes.parent, overwrite=True)
    write("mine/modules.json", "[]")
    with pytest.raises(KnowgraftError, match="would delete the input"):
        teach_hierarchy(write("mine/t.csv", DEMO_TAXONOMY.read_text()), tiny(), notes.parent, overwrite=True)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"taxonomy": taxonomy_of({0: [], 1: [0], 2: [1], 3: [1]})}, "too small to split"),
        ({"taxonomy": taxonomy_of({0: [], 1: [0]})}, "too flat"),
        ({"model": "random"}, "no network"),
        ({"properties": "P-X"}, "P-A, P-S"),
        ({"geometry": "flat"}, "poincare"),
        ({"epochs": 0}, "`epochs`"),
        ({"seeds": 0}, "`seeds`"),
        ({"keep": "nowhere.txt"}, "does not exist"),
    ],
)
def test_bad_input(tiny, everyday, tmp_path, options, message):
    with pytest.raises(KnowgraftError, match=message):
        teach_hierarchy(**{"taxonomy": everyday, "model": tiny(), "out": tmp_path / "out"} | options)
    assert not list(tmp_path.iterdir())
