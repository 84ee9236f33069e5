"""Curating and teaching as whole commands, beside an earlier release: time, memory and accuracy.

Each command starts with no vectors and no rankers in the cache, but with the model converted.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from auditing import with_moves
from common import KNOWGRAFT, header, measured, parser, row
from features import Inputs, table

import knowgraft


def placing(inputs, size, count=None, skipped=0):
    wordnet = inputs.wordnet
    count = count or size // 10
    parents = [wordnet[wordnet.ids[at]].parents for at in inputs.top(count, size + skipped)]

    def first_is_right(result):
        return np.mean(
            [each["parents"][0]["id"] in own for each, own in zip(result["placements"], parents, strict=True)]
        )

    return ["place", inputs.terms(count, size + skipped), "--into", inputs.taxonomy(size)], first_is_right


def auditing(inputs, size):
    damaged, moved = with_moves(knowgraft.read_taxonomy(inputs.taxonomy(size)), np.random.default_rng(0))
    knowgraft.write_taxonomy(damaged, path := inputs.folder / "damaged.csv", overwrite=True)
    return ["audit", path], lambda result: np.mean(
        [each["concept"] in moved for each in result["findings"][: len(moved)]]
    )


def building(inputs, size):
    gold = knowgraft.read_taxonomy(inputs.taxonomy(size))
    table(path := inputs.folder / "terms.csv", ("id", "name", "definition"), each_of(gold))
    return ["build", path], lambda result: np.mean(
        [each["parent"] in gold[each["id"]].parents for each in result["edges"]]
    )


def each_of(taxonomy):
    return zip(taxonomy.ids, taxonomy.names, taxonomy.definitions, strict=True)


def finding_hypernyms(inputs, size):
    wordnet = inputs.wordnet
    above = [{wordnet.names[each] for each in wordnet.lineage(at)[:-1]} for at in inputs.top(size // 50, size).tolist()]

    def first_is_right(result):
        return np.mean(
            [each["hypernyms"][0]["name"] in own for each, own in zip(result["results"], above, strict=True)]
        )

    return ["hypernyms", inputs.names(size // 50, size), "--vocabulary", inputs.names(size, 0)], first_is_right


def teaching(inputs, _):
    arguments = ["teach", "hierarchy", inputs.data / "esco/occupations.csv", "--out", "taught", "--overwrite"]
    return arguments, lambda result: result["after"]["All"] / 100


JOBS = {"place": placing, "audit": auditing, "build": building, "hypernyms": finding_hypernyms, "teach": teaching}


def run(folder, source, job, is_cold=True):
    """Seconds, peak MB and accuracy. `source` is the folder to import knowgraft from, or None for this one."""
    arguments, accuracy = job
    own = folder / ("earlier" if source else "now")
    own.mkdir(exist_ok=True)
    for kind in ("vectors", "scorers") if is_cold else ():
        shutil.rmtree(own / "cache" / kind, ignore_errors=True)
    environment = os.environ | {"KNOWGRAFT_CACHE": str(own / "cache")} | ({"PYTHONPATH": str(source)} if source else {})
    if arguments[0] == "teach" and not source:  # the same job as the release's
        arguments = [*arguments, "--task-weight", 0]
    seconds, peak, output = measured([*KNOWGRAFT, *arguments, "--json"], cwd=own, env=environment)
    return seconds, round(peak), f"{100 * accuracy(json.loads(output)):.1f}" if accuracy else "-"


def report(name, now, earlier):
    both = [now, *filter(None, [earlier])]
    seconds, peaks, accuracies = zip(*both, strict=True)
    cells = (
        " / ".join(map(form.format, own)) for form, own in (("{:.1f}", seconds), ("{:,}", peaks), ("{}", accuracies))
    )
    row(name, *cells, f"{earlier[0] / now[0]:.1f}x" if earlier else "")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--earlier", type=Path, help="the src folder of a checkout of that release")
    arguments.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments.add_argument("--sizes", nargs="+", type=int, default=[5000, 50_000])
    options = arguments.parse_args()
    sources = None, options.earlier and options.earlier.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        inputs = Inputs(options.data.resolve(), folder)
        for precision in ("float32", "auto"):  # which converts the model
            warm_up, accuracy = finding_hypernyms(inputs, 100)
            run(folder, None, ([*warm_up, "--precision", precision], accuracy))
        header("now / earlier", "seconds", "peak MB", "accuracy", "as fast")

        def compare(name, job, is_cold=True):
            report(name, run(folder, None, job, is_cold), sources[1] and run(folder, sources[1], job, is_cold))

        for size in options.sizes:
            for name in [name for name in options.jobs if name != "teach"]:
                compare(f"{name}, {size:,}", JOBS[name](inputs, size))
                if name == "place":
                    compare(
                        f"then ten more terms, {size:,}",
                        (placing(inputs, size, 10, size // 10)[0], None),
                        is_cold=False,
                    )
        if "teach" in options.jobs:
            compare("teach hierarchy, ESCO", teaching(inputs, 0))


if __name__ == "__main__":
    main()
