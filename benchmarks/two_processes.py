"""Two CPU processes on loopback against one, on the WordNet subtrees. teaching.py has one process's taught scores."""

import json
import os
import sys
import tempfile
from pathlib import Path

from common import KNOWGRAFT, header, measured, parser, row, subtrees

TWO = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2, "-m", "knowgraft"]
data = parser(__doc__).parse_args().data
with tempfile.TemporaryDirectory() as folder:
    os.environ["KNOWGRAFT_CACHE"] = folder
    probe = ["probe", "hierarchy", subtrees(data, "test")]
    teach = ["teach", "hierarchy", subtrees(data, "train"), "--out", Path(folder, "taught")]
    teach += ["--dev", subtrees(data, "dev"), "--test", subtrees(data, "test"), "--task-weight", 0]
    jobs = {
        "probe, one process": [*KNOWGRAFT, *probe],
        "probe, one process, cached": [*KNOWGRAFT, *probe],
        "probe, two processes": [*TWO, *probe, "--no-cache"],
        "teach, two processes": [*TWO, *teach],
    }
    header("all-MiniLM-L6-v2", "All", "seconds")
    for name, job in jobs.items():
        seconds, _, output = measured([*job, "--json"])
        row(name, f"{json.loads(output)['results'][-1]['scores']['All']:.4f}", seconds)
