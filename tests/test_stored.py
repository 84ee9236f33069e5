"""What the release at commit 0aad48a stored, in each format, opens and gives what it gave there."""

import csv
import itertools
import json
import shutil
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

import knowgraft
from knowgraft import KnowgraftError
from knowgraft.hierarchy import long_texts
from knowgraft.inject.entity_vectors.files import read_vectors

STORED = Path(__file__).with_name("stored")
EXPECTED = json.loads((STORED / "expected.json").read_text())
EXACT = {"precision": "float32", "cache": False}
UNFINISHED = {
    "hierarchy": (
        knowgraft.teach_hierarchy,
        "taxonomy.json",
        {"geometry": "poincare", "epochs": 10, "learning_rate": 0.003},
    ),
    "replace": (knowgraft.teach_facts, "linked.jsonl", {"method": "replace", "graph": "facts.csv", "steps": 10}),
    "reasoning": (knowgraft.teach_reasoning, "examples", {"epochs": 5}),
}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def test_a_taxonomy():
    taxonomy = knowgraft.read_taxonomy("taxonomy.json")
    assert (len(taxonomy), taxonomy["25"].name, taxonomy["25"].parents) == (60, "Bela Rome", ("8",))


def test_a_result_pairs_with_a_new_one():
    again = knowgraft.probe_hierarchy("taxonomy.json", "masked", **EXACT)
    stored = json.loads(Path("result.json").read_text())["results"]
    assert again.results[0].scores == pytest.approx(stored[0]["scores"])
    differences = [row.differences["All"] for row in knowgraft.compare(["result.json", again]).comparisons]
    assert differences == pytest.approx([stored[1]["scores"]["All"] - stored[0]["scores"]["All"], 0])


def test_a_review_sheet():
    rows = list(csv.DictReader(Path("sheet.csv").read_text(encoding="utf-8-sig").splitlines()))
    with open("sheet.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerow(rows[0] | {"accept": "yes"})
    knowgraft.apply("sheet.csv", "taxonomy.json", "changed.json")
    (added,) = [concept for concept in knowgraft.read_taxonomy("changed.json") if concept.name == "Zoe Lima"]
    assert f"[{added.parents[0]}]" in rows[0]["new parent"]


def test_linked_text_keeps_its_links():
    stored = [json.loads(line)["mentions"] for line in Path("linked.jsonl").read_text().splitlines()]
    knowgraft.link("linked.jsonl", "facts.csv", "again.jsonl")
    assert [json.loads(line)["mentions"] for line in Path("again.jsonl").read_text().splitlines()] == stored


def test_entity_vectors():
    assert read_vectors("vectors.safetensors").matrix.tolist() == EXPECTED["vectors"]


def test_a_memory():
    info = knowgraft.memory_info("memory")
    assert (info.documents, info.facts) == (1, 24)
    found = knowgraft.memory_perplexity("memory", "text.txt", "causal", **EXACT)
    assert found.perplexity == pytest.approx(EXPECTED["memory"], rel=1e-3)


def test_model_folders_and_generated_examples():
    texts = Path("text.txt").read_text().splitlines()
    rows = [{"text": f"{text.split()[0]} likes {text.split()[-1][:-1]}", "mention": text.split()[0]} for text in texts]
    found = {
        "grafted": knowgraft.score(texts[:2], "grafted", **EXACT).scores,
        "tuned": [row.probability for row in knowgraft.predict(rows[:3], "tuned", **EXACT).predictions],
        "hierarchy": knowgraft.score_isa([("Ada Rome", "type")], "hierarchy", **EXACT).tolist(),
        "replace": [row.false for row in knowgraft.flag(texts[:1], "replace", graph="facts.csv", **EXACT).mentions],
        "reasoning": knowgraft.probe_reasoning("examples", "reasoning", **EXACT).results[0].scores,
    }
    for name, figures in found.items():
        assert figures == pytest.approx(EXPECTED[name], abs=1e-3), name


@pytest.mark.parametrize("name", UNFINISHED)
def test_a_checkpoint_goes_on_to_the_weights_of_an_unbroken_run(name, monkeypatch):
    # Its dev scores are nearly tied, so which step is the best would depend on the CPU's rounding.
    rising = itertools.count(100)
    monkeypatch.setattr("knowgraft.hierarchy.objective.HierarchyObjective.evaluate", lambda _: next(rising))
    teach, data, options = UNFINISHED[name]
    (checkpoint,) = Path(f"{name}.checkpoint").iterdir()
    with safe_open(checkpoint, "numpy") as file:
        assert json.loads(file.metadata()["knowgraft"])["state"]["step"] > 1
    with pytest.raises(KnowgraftError, match="another batch_size"):
        teach(data, "masked", name, resume=True, batch_size=8, **options, **EXACT)
    resumed = teach(data, "masked", name, resume=True, **options, **EXACT)
    assert any("written by other versions" in notice for notice in resumed.notices)
    as_it_began = {"task_weight": 0} if name == "hierarchy" else {}
    teach(data, "masked", "unbroken", **as_it_began, **options, **EXACT)
    unbroken = load_file("unbroken/model.safetensors")
    for part, weights in load_file(f"{name}/model.safetensors").items():
        # Adam follows even a gradient that is all rounding, which another CPU does otherwise. Such are a key bias's,
        # and the first of the positions that only the retention texts reach.
        if name != "hierarchy" or not part.endswith(("key.bias", "position_embeddings.weight")):
            assert weights == pytest.approx(unbroken[part], abs=2e-3), part


def test_a_run_on_long_texts_goes_on_as_it_began(monkeypatch):
    monkeypatch.setattr(long_texts, "LONG_TOKENS", 0)
    monkeypatch.setattr(long_texts, "LEAST_LAYERS", 1)
    teach, data, options = UNFINISHED["hierarchy"]
    for out, is_shortened in (("hierarchy", False), ("new", True)):
        notices = teach(data, "masked", out, resume=True, **options, **EXACT).notices
        assert any("only the top layers" in notice for notice in notices) == is_shortened
