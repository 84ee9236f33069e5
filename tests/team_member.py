"""One of a launch's processes: it makes the calls in a folder's calls.json, and counts the tokens that it reads."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import torch

import knowgraft
from knowgraft.models.onnx import conversions
from knowgraft.models.onnx.encoder import OnnxEncoder

folder, results, tokens = Path(sys.argv[1]), {}, Counter()
os.environ["KNOWGRAFT_CACHE"] = str(folder / "cache")


def count(module, inputs):
    if (
        isinstance(module, torch.nn.Embedding)
        and module.num_embeddings > 130
        and module.num_embeddings not in (512, 1024)
    ):
        tokens[name] += inputs[0].numel()


def run_counted(encoder, batch, run=OnnxEncoder._vectors):
    tokens[name] += batch.size
    return run(encoder, batch)


def convert_uncounted(*arguments, convert=conversions._convert):
    before = tokens[name]
    converted = convert(*arguments)
    tokens[name] = before
    return converted


OnnxEncoder._vectors = run_counted
conversions._convert = conversions._convert_once = convert_uncounted
torch.set_num_threads(1)
torch.nn.modules.module.register_module_forward_pre_hook(count)
with knowgraft.joined():
    for name, (function, arguments, keywords) in json.loads((folder / "calls.json").read_text()).items():
        try:
            results[name] = getattr(knowgraft, function)(*arguments, **keywords).to_dict()
        except knowgraft.KnowgraftError as error:
            results[name] = str(error)
(folder / f"results-{os.environ.get('RANK', 0)}.json").write_text(json.dumps(results | {"tokens": tokens}))
