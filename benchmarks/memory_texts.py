"""The text memory: WikiText-2, and the index and peak memory at one and two million keys."""

import json
import tempfile
from pathlib import Path

import numpy as np
from common import KNOWGRAFT, header, measured, parser, row, timed

import knowgraft
from knowgraft.formats.corpora import Corpus
from knowgraft.knowledge.verbaliser import Statement

MODEL = "distilbert/distilgpt2"
# Of T-REx's evidence sentences: what takes the store to a million keys, and then to two.
CHARACTERS = 3_550_000, 3_800_000


def wikitext(data, store):
    seconds, added = timed(lambda: knowgraft.memory_add(store, data / "wikitext2/valid.txt", MODEL))
    about = knowgraft.memory_info(store)
    print(f"{added.keys:,} keys in {seconds:.0f} s; {about.index}; {about.blend}")
    header("WikiText-2", "base", "with memory", "seconds")
    ways = {"default": {}, "exact": {"exact": True}, "lambda 0.25, temperature 1": {"weight": 0.25, "temperature": 1}}
    for name, options in ways.items():
        seconds, found = timed(
            lambda own=options: knowgraft.memory_perplexity(store, data / "wikitext2/test.txt", **own)
        )
        row(name, *(f"{each:.2f}" for each in found.perplexity.values()), seconds)


def searches(data, store):
    """Ours with and without the index, and FAISS's own fast scan with exact re-ranking, on 5,120 test keys."""
    import faiss

    from knowgraft.memory.knn.index import Search
    from knowgraft.memory.knn.interpolation import Interpolation
    from knowgraft.memory.session import MemorySession
    from knowgraft.models import ModelOptions

    opened = MemorySession(store, None, ModelOptions())
    model, keys, parts = opened.model, opened.keys, []
    tokens = model.text.encode([Statement((data / "wikitext2/test.txt").read_text(encoding="utf-8")[:40_000])])[
        0
    ].tokens
    windows = [tokens[at : at + 513] for at in range(0, 5120, 512)]
    for each in model.read([window[:-1] for window in windows], [0] * len(windows)):
        targets = list(windows[each.number][1:])
        parts.append((each.keys.numpy().copy(), targets, each.chances[range(512), targets].exp().numpy()))
    queries, targets, base = map(np.concatenate, zip(*parts, strict=True))
    cells = faiss.IndexFlatL2(queries.shape[1])
    cells.add(np.frombuffer(keys.centroids, np.float32).reshape(-1, cells.d))
    scan = faiss.IndexIVFPQFastScan(cells, cells.d, cells.ntotal, cells.d // 4, 4)
    peer = faiss.IndexRefine(scan, faiss.IndexScalarQuantizer(cells.d, faiss.ScalarQuantizer.QT_fp16))

    def build():
        peer.train(keys.sample(np.arange(0, len(keys), 100)))
        for start in range(0, len(keys), 50_000):
            peer.add(keys.sample(np.arange(start, min(start + 50_000, len(keys)))))

    def fast_scan(own, cells_factor, candidates_factor):
        scan.nprobe = int(cells_factor * keys.index["probed"])
        peer.k_factor = candidates_factor
        return peer.search(own, 1024)

    print(f"FAISS's codes take {timed(build)[0]:.0f} s to make.")
    ways = {"exact": Search(keys, exact=True), "index": Search(keys)}
    for factors in ((1, 2), (1, 4), (1.5, 3)):
        name = "FAISS fast scan, {}x the cells, re-ranking {}x".format(*factors)
        ways[name] = lambda own, factors=factors: fast_scan(own, *factors)
    header(f"{len(keys):,} keys", "ms a query", "recall", "perplexity")
    true = None
    for name, search in ways.items():
        seconds, (distances, numbers) = timed(lambda own=search: own(queries))
        true = numbers if true is None else true
        recall = np.mean([np.isin(one, other).mean() for one, other in zip(true, numbers, strict=True)])
        chances = Interpolation(**keys.blend).mixed(base, distances, keys.tokens[numbers] == targets[:, None])
        row(name, f"{1000 * seconds / len(queries):.2f}", 100 * recall, f"{np.exp(-np.log(chances).mean()):.2f}")


def grow(data, store, part):
    text = "\n".join(dict.fromkeys(passage.text for passage in Corpus(data / "lama/TREx")))
    start = sum(CHARACTERS[:part])
    (file := store.with_name(f"part-{part}.txt")).write_text(text[start : start + CHARACTERS[part]], encoding="utf-8")
    jobs = [
        ["add", store, file],
        ["ask", store, "The Honda Legend is a"],
        ["perplexity", store, data / "wikitext2/test.txt"],
    ]
    header("command", "keys", "seconds", "peak GB", "perplexity")
    for job in jobs[: 3 if part else 1]:
        seconds, peak, output = measured([*KNOWGRAFT, "memory", *job, "--json"])
        row(
            job[0],
            f"{knowgraft.memory_info(store).keys:,}",
            seconds,
            f"{peak / 1000:.2f}",
            json.loads(output).get("perplexity", ""),
        )


def main():
    parts = {
        "wikitext": wikitext,
        "search": searches,
        "million": lambda *given: grow(*given, 0),
        "two-million": lambda *given: grow(*given, 1),
    }
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(parts), help="each builds on those before it")
    arguments.add_argument("--store", type=Path, help="keep the store here")
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in given.parts:
            parts[part](given.data, given.store or Path(scratch, "store"))


if __name__ == "__main__":
    main()
