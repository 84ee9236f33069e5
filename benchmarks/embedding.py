"""Embedding speed against sentence-transformers, its ONNX and OpenVINO back ends, and fastembed. Loading is not timed.

Those back ends need an older transformers than knowgraft does, so each tool runs in a process of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from common import MINILM, header, parser, processor, row, subtrees

BATCH_SIZES = (8, 32, 128)
WIDTH, LAYERS = 384, 6
DEFAULTS = "sentence-transformers, defaults"


def ours(precision):
    from knowgraft.models import Embedder, ModelOptions

    embedder = Embedder(MINILM, ModelOptions(cache=False, precision=precision))
    return lambda texts, _: embedder.embed(texts).vectors


def sentence_transformers(backend="torch", folder=MINILM, **settings):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, backend=backend, model_kwargs=settings)
    return lambda texts, size: model.encode(texts, batch_size=size)


def onnx_int8():
    from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

    model = SentenceTransformer(MINILM, backend="onnx")
    model.save("saved")
    export_dynamic_quantized_onnx_model(model, "avx2", "saved", file_suffix="int8")
    return sentence_transformers("onnx", "saved", file_name="onnx/model_int8.onnx")


def openvino_int8():
    """As its own exporter does it, but calibrated on the timed texts in place of a data set from the Hub."""
    import nncf
    import openvino
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MINILM, backend="openvino")
    model.save("saved")
    texts = [text for own in json.loads(Path("texts.json").read_text()).values() for text in own[:60]]
    samples = nncf.Dataset([dict(model.tokenizer(text, return_tensors="np")) for text in texts])
    graph = openvino.Core().read_model("saved/openvino/openvino_model.xml")
    quantized = nncf.quantize(graph, samples, model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(quantized, "saved/openvino/openvino_model_int8.xml")
    return sentence_transformers("openvino", "saved", file_name="openvino/openvino_model_int8.xml")


def fastembed():
    """Its own copy of the model cuts texts at 128 tokens, so it gets the same graph as the others."""
    from fastembed import TextEmbedding
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(MINILM, backend="onnx").save("saved")
    Path("saved/onnx/model.onnx").rename("saved/model.onnx")
    model = TextEmbedding(MINILM, specific_model_path="saved")
    return lambda texts, size: np.array(list(model.embed(texts, batch_size=size)))


# name: (whether it runs beside knowgraft, what loads it, its batch sizes)
TOOLS = {
    DEFAULTS: (True, sentence_transformers, (32,)),
    "knowgraft": (True, lambda: ours("auto"), (0,)),
    "sentence-transformers, ONNX": (False, lambda: sentence_transformers("onnx"), BATCH_SIZES),
    "sentence-transformers, OpenVINO": (False, lambda: sentence_transformers("openvino"), BATCH_SIZES),
    "fastembed": (False, fastembed, BATCH_SIZES),
    "knowgraft, int8": (True, lambda: ours("int8"), (0,)),
    "sentence-transformers, ONNX int8": (False, onnx_int8, BATCH_SIZES),
    "sentence-transformers, OpenVINO int8": (False, openvino_int8, BATCH_SIZES),
}


def time_tool(name):
    """The least of three runs: one at each batch size, or all at its only one."""
    _, load, sizes = TOOLS[name]
    embed = load()
    found = {}
    for kind, texts in json.loads(Path("texts.json").read_text()).items():
        found[f"{kind} vectors"] = embed(texts[::4], 32)
        runs = [timeit.timeit(lambda: embed(texts, size), number=1) for size in (sizes * 3)[:3]]  # noqa: B023
        found[kind] = min(runs)
    np.savez("timed.npz", **found)


def peak_gflops():
    """Of a large float32 product on all cores."""
    square = np.ones((3000, 3000), np.float32)
    return 2 * 3000**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=8)) / 1e9


def operations(texts):
    """Twice the multiplications in the network's matrix products."""
    from transformers import AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(MINILM)(texts, truncation=True, max_length=256)["input_ids"]
    return sum(2 * LAYERS * len(each) * (12 * WIDTH**2 + 2 * len(each) * WIDTH) for each in set(map(tuple, tokens)))


def main():
    import knowgraft

    arguments = parser(__doc__)
    arguments.add_argument("--peers", help='the Python that has "sentence-transformers[onnx,openvino]" and fastembed')
    options = arguments.parse_args()
    esco = knowgraft.read_taxonomy(options.data / "esco/occupations.csv")
    texts = {
        "names": sorted(set(knowgraft.read_taxonomy(subtrees(options.data, "test")).names)),
        "definitions": list(dict.fromkeys(filter(None, esco.definitions)))[::12],
    }
    peak = peak_gflops()
    print(f"{processor()}; peak {peak:.0f} GFLOP/s")
    titles = ((f"{len(own):,} {kind}, s", "as fast", "cosine", "% of peak") for kind, own in texts.items())
    header("", *(title for four in titles for title in four))
    # Both runtimes report their use unless told not to.
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}
    found = {}
    for name, (is_own, _, _) in TOOLS.items():
        if not (python := sys.executable if is_own else options.peers):
            continue
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "texts.json").write_text(json.dumps(texts))
            subprocess.run(
                [python, Path(__file__).resolve(), "--tool", name],
                cwd=folder,
                env=environment,
                check=True,
                stdout=sys.stderr,
            )
            found[name] = own = dict(np.load(Path(folder, "timed.npz")))
        cells = []
        for kind in texts:
            cosine = np.vecdot(own[f"{kind} vectors"], found[DEFAULTS][f"{kind} vectors"]).mean()
            share = operations(texts[kind]) / own[kind] / peak / 1e7
            cells += [f"{own[kind]:.2f}", f"{found[DEFAULTS][kind] / own[kind]:.2f}x", f"{cosine:.4f}", f"{share:.0f}"]
        row(name, *cells)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--tool"]:
        time_tool(sys.argv[2])
    else:
        main()
