"""`classify` on ESCO's job titles and WDC's products, beside the nearest leaf's name by cosine."""

import csv
import os
import random
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import MINILM, header, parser, row, timed

import knowgraft
from knowgraft.classification.gold import WITH_SEEN
from knowgraft.formats.labelled_items import read_labelled

# name: (the taxonomy, the items of each part)
SETS = {
    "ESCO": ("esco/occupations.csv", "esco/titles_{}.csv"),
    "WDC": ("wdc_products/taxonomy.csv", "wdc_products/{}.csv"),
}


def sample(data, name, size, seed):
    """So many of the training rows; None for none."""
    with (data / SETS[name][1].format("train")).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return rows if size == "all" else random.Random(seed).sample(rows, int(size)) or None


def nearest_name(taxonomy, items, model):
    gold = read_labelled(items, taxonomy)
    texts = [*(taxonomy.names[leaf] for leaf in taxonomy.leaves), *map(" ".join, gold.fields)]
    vectors = knowgraft.embed(texts, model).vectors
    names, vectors = np.split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), [len(taxonomy.leaves)])
    return 100 * float(np.mean(taxonomy.leaves[(vectors @ names.T).argmax(axis=1)] == np.ravel(gold.concepts)))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--model", default=MINILM)
    arguments.add_argument("--part", choices=["dev", "test"], default="test")
    arguments.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    arguments.add_argument("--sizes", nargs="+", default=["0", "1000", "all"])
    arguments.add_argument("--methods", nargs="+", default=["flat"])
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--baseline", action="store_true")
    given = arguments.parse_args()
    scratch = tempfile.TemporaryDirectory()
    os.environ.setdefault("KNOWGRAFT_CACHE", scratch.name)
    measures = "top-1", "top-5", "level 1", "hierarchical F1", "calibration error"
    header(
        "",
        "labelled",
        "method",
        "top-1",
        "by seed",
        *(f"unseen: {name}" for name in measures),
        "own estimate",
        "seconds",
    )
    for name in given.sets:
        taxonomy = knowgraft.read_taxonomy(given.data / SETS[name][0])
        items = Path(given.data, SETS[name][1].format(given.part))
        if given.baseline:
            row(name, 0, "nearest name", nearest_name(taxonomy, items, given.model))
        for size in given.sizes:
            for method in given.methods:
                job = partial(knowgraft.classify, items, taxonomy, given.model, gold=items, method=method)
                runs = [
                    timed(partial(job, train=sample(given.data, name, size, seed), seed=seed), keep_cache=True)
                    for seed in range(1 if size == "0" else given.seeds)
                ]
                scores = [result.results[0].scores for _, result in runs]
                firsts = [own.get(WITH_SEEN, own["top-1"]) for own in scores]
                claimed = [result.held_out.scores["top-1"] for _, result in runs if result.held_out]
                means = (float(np.mean([own[measure] for own in scores])) for measure in measures)
                by_seed = ", ".join(f"{each:.1f}" for each in firsts)
                row(
                    name,
                    size,
                    method,
                    float(np.mean(firsts)),
                    by_seed,
                    *means,
                    float(np.mean(claimed)) if claimed else "",
                    runs[-1][0],
                )


if __name__ == "__main__":
    main()
