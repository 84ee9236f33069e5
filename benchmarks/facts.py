"""`probe facts` on LAMA, BEAR, ParaRel and oLMpics; learned prompts; and LMScorer."""

import tarfile
import tempfile
from pathlib import Path

import numpy as np
from building import f1
from common import header, parser, row, subtrees, timed

import knowgraft
from knowgraft.result import with_interval

BERT = "bert-base-cased"


def show(name, model, result, seconds):
    (found,) = result.results
    asked = f"{result.data['asked']:,} of {result.data['facts']:,}"
    precision = with_interval(found.scores["P@1"], found.intervals["P@1"])
    row(
        name, model, asked, precision, found.scores["P@10"], result.majority, found.consistency or "-", f"{seconds:.0f}"
    )
    return found


def probed(name, facts, model, **options):
    seconds, result = timed(lambda: knowgraft.probe_facts(facts, model, **options))
    return show(name, model, result, seconds)


def lama(data):
    words = data / "lama/common_vocab_cased.txt"
    for name, uhn in (("Google_RE", True), ("TREx", True), ("Squad", False)):
        found = probed(name, data / "lama" / name, BERT, vocabulary=words, uhn=uhn)
        for part in found.by_subset + (found.by_relation if name == "Google_RE" else found.by_kind):
            row(f"{name}, {part.name}", BERT, f"{part.facts:,}", with_interval(part.scores["P@1"], part.interval))


def bear(data, templates=(0,)):
    for template in templates:
        found = probed(f"BEAR, template {template}", data / "bear", "gpt2", template=template)
        kinds = (f"{part.name} {part.scores['P@1']:.1f}" for part in found.by_kind)
        row("over facts", "", "", found.over_facts["P@1"], *kinds)


def bear_reworded(data):
    bear(data, (1, 2))


def others(data):
    probed("ParaRel, 25 facts a relation", data / "pararel", BERT, limit=25)
    probed("oLMpics, 100 facts a task", data / "olmpics", BERT, limit=100)


def prompts(data, learn="select,ensemble", on_half=False):
    with tempfile.TemporaryDirectory() as folder, tarfile.open(data / "lpaqa/TREx_train.tar.gz") as archive:
        archive.extractall(folder, filter="data")
        training = knowgraft.read_facts(Path(folder, "TREx_train"))
    seconds, result = timed(
        lambda: knowgraft.probe_facts(
            data / "lama/TREx",
            BERT,
            vocabulary=data / "lama/common_vocab_cased.txt",
            limit=200,
            train=None if on_half else training,
            candidates=sorted((data / "lpaqa/prompt").glob("*/")),
            learn=learn,
        )
    )
    show("T-REx, 200 facts a relation", BERT, result, seconds)
    table = result.prompt_table()
    print(table.title)
    header(*table.columns)
    for cells in table.text_rows():
        row(*cells)


def soft(data):
    prompts(data, "soft")


def soft_on_half(data):
    prompts(data, "soft", on_half=True)


def lmscorer(data):
    forest = knowgraft.read_taxonomy(subtrees(data, "test"))
    some = forest.subset(forest.trees < 12)
    header("first 12 test subtrees", "P-A", "All")
    for model, method in ((BERT, "vectors"), (BERT, "lmscorer"), ("gpt2", "lmscorer")):
        scores = knowgraft.probe_hierarchy(some, model, method=method).results[0].scores
        row(f"{model}, {method}", scores["P-A"], scores["All"])
    trees = [some.subset(some.trees == number) for number in np.unique(some.trees)]
    header("build --method lmscorer", "edge F1", "ancestor F1")
    row("gpt2", *f1(knowgraft.build(tree, model="gpt2", method="lmscorer", gold=tree) for tree in trees))


if __name__ == "__main__":
    parts = {each.__name__: each for each in (lama, bear, bear_reworded, others, prompts, soft, soft_on_half, lmscorer)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=parts)
    options = arguments.parse_args()
    header("facts", "model", "asked", "P@1", "P@10", "commonest", "consistency", "seconds")
    for part in options.parts:
        parts[part](options.data)
