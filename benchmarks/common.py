"""What the benchmarks share: arguments, timing and tables."""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WORDNET = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"))
E5 = "intfloat/e5-small-v2"
WITHOUT_A_S = "P-A,P-S,P-F,A-F,S-F"
TAXONOMIES = {
    "PATO": "taxonomies/obo/pato.obo",
    "UAT": "taxonomies/skos/UAT.rdf",
    "Google products": "taxonomies/google_product/taxonomy-with-ids.en-US.txt",
}


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of public data; see docs/benchmarks.md")
    return arguments


def processor():
    import torch

    found = torch.cpu.get_capabilities()
    kinds = [name for name in ("avx2", "avx512_vnni", "avx512_bf16") if found.get(name)]
    return f"{found.get('cpu_name')}, {os.process_cpu_count()} cores, with {', '.join(kinds)}"


def subtrees(data, part):
    return data / "wordnet_subtrees" / f"{part}.csv"


@contextmanager
def empty_cache():
    """Meanwhile knowgraft finds nothing that an earlier call or run has left."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, KNOWGRAFT_CACHE=folder):
        yield


def timed(job, repeats=1, keep_cache=False):
    """The least seconds over the repeats, and the job's result. Each starts from an empty cache, unless it is kept."""
    seconds = []
    for _ in range(repeats):
        with nullcontext() if keep_cache else empty_cache():
            start = time.perf_counter()
            result = job()
            seconds.append(time.perf_counter() - start)
    return min(seconds), result


def row(*cells):
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*titles):
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def sts(data, model, prefix=""):
    """Spearman on the STS benchmark's test pairs, through plain sentence-transformers."""
    from scipy.stats import spearmanr
    from sentence_transformers import SentenceTransformer

    with (data / "stsb/stsb-en-test.csv").open(encoding="utf-8") as file:
        first, second, scores = zip(*csv.reader(file), strict=True)
    encoder = SentenceTransformer(str(model))
    left = encoder.encode(list(first), prompt=prefix, convert_to_tensor=True)
    right = encoder.encode(list(second), prompt=prefix, convert_to_tensor=True)
    return 100 * float(spearmanr(encoder.similarity_pairwise(left, right), list(map(float, scores))).statistic)


def shinet_graph(data):
    """WordNet's nouns with ConceptNet's facts, as `generate reasoning WORDNET --facts CONCEPTNET` joins them."""
    import knowgraft
    from knowgraft.reasoning import generate
    from knowgraft.reasoning.shinet import INHERITED

    facts = knowgraft.read_graph(data / "conceptnet/ckbc/train100k.txt.gz")
    return generate.shinet_graph(knowgraft.read_taxonomy(WORDNET), facts, list(INHERITED), None)[0]


# A child's peak of memory starts from its parent's, so a small process stands between them.
_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print("\\n", status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
KNOWGRAFT = [sys.executable, "-m", "knowgraft"]


def measured(command, status=0, **options):
    """A whole process: its seconds, its peak memory in MB, and what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", _BETWEEN, *map(str, command)], capture_output=True, text=True, **options
    )
    output, _, last = done.stdout.rstrip().rpartition("\n")
    ended, seconds, peak = map(float, last.split())
    if ended != status:
        raise SystemExit(done.stderr)
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, output
