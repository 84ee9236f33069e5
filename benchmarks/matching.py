"""`match` on OAEI's anatomy, and from a shop's taxonomy to Google's, beside plain rules. No vector is cached."""

import csv
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from common import KNOWGRAFT, MINILM, TAXONOMIES, header, measured, parser, row

import knowgraft
from knowgraft.evaluation import calibration_error
from knowgraft.evaluation.splits import fold_of
from knowgraft.formats.known_pairs import read_pairs


def matched(source, target, *options):
    """Seconds, peak MB and the result, from a whole process."""
    shutil.rmtree(Path(os.environ["KNOWGRAFT_CACHE"], "vectors"), ignore_errors=True)
    seconds, peak, output = measured([*KNOWGRAFT, "match", source, target, *options, "--json"])
    return seconds, round(peak), json.loads(output)


def anatomy(data):
    files = [data / "oaei_anatomy" / name for name in ("mouse.owl", "human.owl", "reference.rdf")]
    source, target = map(knowgraft.read_taxonomy, files[:2])
    gold = {(pair.subject, pair.object) for pair in read_pairs(files[2], source, target)}
    labels = [
        [{label.lower().replace("_", " ") for label in (each.name, *each.synonyms)} for each in side]
        for side in (source, target)
    ]
    same = {(one, other) for one, own in enumerate(labels[0]) for other, theirs in enumerate(labels[1]) if own & theirs}
    header("anatomy", "precision", "recall", "F1", "calibration error", "seconds", "peak MB")
    shared = 100 * len(same & gold)
    row("a label in common", shared / len(same), shared / len(gold), 2 * shared / (len(same) + len(gold)), "", "", "")
    seconds, peak, result = matched(*files[:2], "--gold", files[2])
    row("match", *list(result["scores"].values())[1:], seconds, peak)


def shop(data, parts):
    files = data / "shop_mapping/source.txt", data / TAXONOMIES["Google products"]
    source, target = map(knowgraft.read_taxonomy, files)
    with (data / "shop_mapping/mapping.csv").open(encoding="utf-8") as file:
        rows = [each for each in csv.DictReader(file) if each["source"] != each["target"]]
    pairs = read_pairs(rows, source, target)
    is_dev = np.array([fold_of(each["source"], 3) == 0 for each in rows])
    masks = {"dev": is_dev, "test": ~is_dev, "all": np.ones(len(rows), bool)}
    paths = [[" > ".join(side.path_names(index)) for index in range(len(side))] for side in (source, target)]
    vectors = [knowgraft.embed(own, MINILM).vectors for own in paths]
    by_cosine = (vectors[0] @ vectors[1].T).argmax(axis=1)
    seconds, peak, result = matched(*files)
    firsts = {each["subject_id"]: each for each in reversed(result["mappings"])}
    found = [firsts[source.ids[pair.subject]] for pair in pairs]
    hits = np.array([each["object_id"] == target.ids[pair.object] for each, pair in zip(found, pairs, strict=True)])
    plain = np.array([by_cosine[pair.subject] == pair.object for pair in pairs])
    confidences = np.array([each["confidence"] for each in found])
    header(
        "shop, unequal paths", "pairs", "nearest path, top-1", "match, top-1", "calibration error", "seconds", "peak MB"
    )
    for part in parts:
        own = masks[part]
        error = 100 * calibration_error(confidences[own], hits[own])
        row(part, int(own.sum()), 100 * float(plain[own].mean()), 100 * float(hits[own].mean()), error, seconds, peak)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "--dev", action="store_true", help="only the third of the shop's pairs that chose the settings"
    )
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["KNOWGRAFT_CACHE"]:
        knowgraft.hypernyms(["dog"], ["animal"])  # which converts the model
        shop(given.data, ["dev"] if given.dev else ["dev", "test", "all"])
        if not given.dev:
            anatomy(given.data)
