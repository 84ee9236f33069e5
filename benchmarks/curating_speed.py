"""Time and memory of `place`, `build` and `audit` as whole processes, on parts of WordNet, from an empty cache."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars
from common import KNOWGRAFT, WORDNET, header, measured, row

import knowgraft


def process(folder, *arguments):
    environment = os.environ | {"KNOWGRAFT_CACHE": str(folder / "cache")}
    seconds, peak, _ = measured([*KNOWGRAFT, *arguments, "--json"], cwd=folder, env=environment)
    return seconds, round(peak / 1.048576)


def write_terms(path, concepts):
    polars.DataFrame(
        [(each.name, each.definition) for each in concepts], ["name", "definition"], orient="row"
    ).write_csv(path)


if __name__ == "__main__":
    wordnet, size = knowgraft.read_taxonomy(WORDNET), int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    # The top of the hierarchy, and terms from below it.
    order = np.argsort(wordnet.depths, kind="stable")
    taxonomy, new = wordnet.subset(np.isin(np.arange(len(wordnet)), order[:size])), order[size:][: size // 5]
    header("command", "seconds", "MiB")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        knowgraft.write_taxonomy(taxonomy, folder / "taxonomy.csv")
        write_terms(folder / "all.csv", taxonomy)
        for name, terms in (("cold", new[0::2]), ("warm, other terms", new[1::2])):
            write_terms(folder / "new.csv", (wordnet[wordnet.ids[at]] for at in terms))
            row(
                f"place {len(terms):,} into {size:,}, {name}",
                *process(folder, "place", "new.csv", "--into", "taxonomy.csv"),
            )
        row(f"audit {size:,}, warm", *process(folder, "audit", "taxonomy.csv"))
        row(f"build {size:,}, cold", *process(folder, "build", "all.csv", "--no-cache"))
