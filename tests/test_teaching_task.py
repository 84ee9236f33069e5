"""`teach hierarchy` on the user's task: texts go to the leaf whose name is nearest."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer

from knowgraft import KnowgraftError, Taxonomy, teach_hierarchy
from knowgraft.defaults import DEFAULT_TEMPLATE
from knowgraft.formats.labelled_items import read_labelled
from knowgraft.hierarchy.leaf_task import leaf_task
from knowgraft.hierarchy.objective import HierarchyObjective
from knowgraft.hierarchy.proxies import proxy_loss
from knowgraft.hierarchy.splits import split

# Random word vectors know nothing, so they are trained too.
QUICK = {"steps": 40, "freeze": "none", "learning_rate": 3e-3, "precision": "float32", "device": "cpu"}
CUES = {"lion": "water", "oboe": "city", "brie": "bread", "canoe": "money", "wok": "morning"}


def worded(count, seed=0):
    """Each text has its leaf's cue, among other words."""
    draw = random.Random(seed)
    others = "small large old new red long the with very two".split()
    return [(f"{' '.join(draw.sample(others, 3))} {cue}", leaf) for leaf, cue in CUES.items() for _ in range(count)]


def with_synonyms(taxonomy):
    texts = worded(40)
    return Taxonomy.from_concepts(
        replace(each, definition="", synonyms=tuple({text for text, leaf in texts if leaf == each.id}))
        for each in taxonomy
    )


def top_1(model, taxonomy, texts):
    encoder = SentenceTransformer(str(model))
    names = [taxonomy.names[leaf] for leaf in taxonomy.leaves]
    nearest = encoder.similarity(encoder.encode(list(texts)), encoder.encode(names)).argmax(dim=1)
    return 100 * np.mean([names[place] in right for place, right in zip(nearest, texts.values(), strict=True)])


@pytest.mark.parametrize("kind", ["labelled items", "synonyms and definitions"])
def test_the_gain_is_that_of_plain_sentence_transformers(tiny, everyday, tmp_path, kind):
    taxonomy, items = (everyday, worded(40)) if kind == "labelled items" else (with_synonyms(everyday), None)
    result = teach_hierarchy(taxonomy, tiny(), tmp_path / "out", items=items, retention=0, **QUICK)
    parts = split(taxonomy, None, None, DEFAULT_TEMPLATE)
    held_out = leaf_task(parts, items and read_labelled(items, taxonomy)).held_out.right
    assert (result.task.kind, result.task.texts) == (kind, len(held_out))
    assert result.task.before == pytest.approx(top_1(tiny(), taxonomy, held_out))
    assert result.task.after == pytest.approx(top_1(tmp_path / "out", taxonomy, held_out))
    assert result.task.gain[0] > 20
    assert f"{result.task.after:.1f}% after" in (tmp_path / "out/README.md").read_text()


def test_what_is_scored_or_excluded_is_not_taught(everyday):
    taxonomy = Taxonomy.from_concepts(
        replace(each, synonyms=(f"a {each.name}", each.name.upper())) for each in everyday
    )
    parts = split(taxonomy, None, None, DEFAULT_TEMPLATE, ["Lion"])
    items = worded(10)
    items += [(text.upper(), leaf) for text, leaf in items]
    for given in (None, read_labelled(items, taxonomy)):
        task = leaf_task(parts, given)
        taught = [*task.names, *(each.text for each in (*task.synonyms, *task.definitions, *task.items))]
        assert len(task.held_out.right) >= 9
        assert not {text.lower() for text in taught} & {"lion", "a lion", *map(str.lower, task.held_out.right)}
        placed = {task.names[each.leaves[0]] for each in (*task.parents, *task.definitions)}
        assert placed == {taxonomy.names[leaf] for leaf in taxonomy.leaves if parts.usable[leaf]}
    assert "20 items are of concepts that are not trained on" in task.notices[0]


def test_a_label_that_is_no_leaf_counts_for_those_below(everyday):
    task = leaf_task(split(everyday, None, None, DEFAULT_TEMPLATE), read_labelled([("ocelot", "big cat")], everyday))
    assert {task.names[leaf] for leaf in task.items[0].leaves} == {"lion", "tiger", "leopard", "jaguar", "cheetah"}


def test_a_model_that_is_worse_at_the_task_is_never_saved(tiny, learnable, tmp_path, monkeypatch):
    calls = iter(range(100))
    monkeypatch.setattr(
        HierarchyObjective, "_hits", lambda _, held_out: np.arange(len(held_out.right)) >= (next(calls) > 1)
    )
    result = teach_hierarchy(learnable, tiny(), tmp_path / "out", items=worded(40), **QUICK)
    assert result.runs[0].steps > result.runs[0].best_step == 0
    saved, untouched = (load_file(folder / "model.safetensors") for folder in (tmp_path / "out", tiny()))
    assert all(torch.equal(saved[name], untouched[name]) for name in untouched)


def test_the_loss_prefers_a_text_and_a_name_at_their_own_proxy():
    proxies = torch.tensor([[1.0, 0.2, 0], [1.0, -0.2, 0], [0, 0, 1.0]])  # two siblings, and a stranger

    def loss(text, name, leaves=(0,)):
        return float(proxy_loss(proxies[[text, name]], proxies, [leaves, (0,)], [0]))

    assert loss(0, 0) < loss(1, 0) < loss(2, 0)
    assert loss(0, 0) < loss(0, 1) < loss(0, 2)
    assert loss(1, 0, (0, 1)) == pytest.approx(loss(0, 0, (0, 1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": [("a cat", "lion"), ("a horse", "unicorn")]}, "2: 'unicorn' is no concept"),
        ({"items": [("a cat", "lion")], "task_weight": 0}, "nothing is learned from `items`"),
    ],
)
def test_bad_items(tiny, everyday, tmp_path, options, message):
    with pytest.raises(KnowgraftError, match=message):
        teach_hierarchy(everyday, tiny(), tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())
