"""What `teach hierarchy` gains on the user's task: the nearest leaf's name, in plain sentence-transformers."""

import csv
import json
import tempfile
from pathlib import Path
from statistics import fmean

from classifying import SETS
from common import KNOWGRAFT, MINILM, header, measured, parser, row, sts

import knowgraft

RUNS = ("ESCO", "ESCO with items", "WDC", "WDC with items")


def nearest_leaf(data, name, part, model):
    from sentence_transformers import SentenceTransformer

    taxonomy = knowgraft.read_taxonomy(data / SETS[name][0])
    with (data / SETS[name][1].format(part)).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    labels = [own.pop("concept") for own in rows]
    encoder = SentenceTransformer(str(model))
    names = encoder.encode([taxonomy.names[leaf] for leaf in taxonomy.leaves])
    items = encoder.encode([" ".join(own.values()) for own in rows])
    found = taxonomy.leaves[encoder.similarity(items, names).argmax(dim=1).numpy()]
    return 100 * fmean(taxonomy.ids[leaf] == label for leaf, label in zip(found, labels, strict=True))


def taught(data, run, model, seed, folder):
    """The model's folder, and the record of its run. One that `folder` has already is not taught again."""
    name = run.split()[0]
    out = folder / f"{run} {seed}"
    record = out.with_suffix(".json")
    if not record.exists():
        command = ["teach", "hierarchy", data / SETS[name][0], "--model", model, "--out", out, "--seed", seed]
        if run != name:
            command += ["--items", data / SETS[name][1].format("train")]
        seconds, peak, output = measured([*KNOWGRAFT, *command, "--json"])
        record.write_text(json.dumps(json.loads(output) | {"seconds": seconds, "peak": peak}))
    return out, json.loads(record.read_text())


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--model", default=MINILM)
    arguments.add_argument("--part", choices=["dev", "test"], default="test")
    arguments.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS[:3])
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--folder", type=Path, help="keep the taught models here, and use those that it has")
    arguments.add_argument("--no-untouched", action="store_true", help="leave out the untouched model's rows")
    given = arguments.parse_args()
    scratch = tempfile.TemporaryDirectory()
    header("taught on", "top-1", "by seed", "STS-B", "All before", "All after", "seconds", "peak MB")
    for name in () if given.no_untouched else dict.fromkeys(run.split()[0] for run in given.runs):
        row(
            f"{name}, untouched",
            nearest_leaf(given.data, name, given.part, given.model),
            "",
            sts(given.data, given.model),
        )
    for run in given.runs:
        folder = given.folder or Path(scratch.name)
        models, records = zip(
            *(taught(given.data, run, given.model, seed, folder) for seed in range(given.seeds)), strict=True
        )
        scores = [nearest_leaf(given.data, run.split()[0], given.part, model) for model in models]
        row(
            run,
            fmean(scores),
            ", ".join(f"{score:.1f}" for score in scores),
            fmean(sts(given.data, model) for model in models),
            *(fmean(record[when]["All"] for record in records) for when in ("before", "after")),
            *(round(max(record[cost] for record in records)) for cost in ("seconds", "peak")),
        )


if __name__ == "__main__":
    main()
