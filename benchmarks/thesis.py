"""Reproduce the thesis's ternary counts (its table 5.3) and its BERT and S-RoB rows (table 5.5)."""

from common import MINILM, header, parser, row, subtrees

import knowgraft

NAMES = ("P-A", "P-S", "P-F", "A-S", "A-F", "S-F", "All")
COUNTS = [1435, 7658, 14795, 7658, 14795, 64906]
PUBLISHED = {
    "bert-base-cased": (75.8, 37.9, 71.8, 22.3, 43.0, 74.5, 54.2),
    "sentence-transformers/all-distilroberta-v1": (85.2, 68.6, 90.4, 33.7, 64.8, 78.8, 70.3),
    MINILM: None,
}

test = subtrees(parser(__doc__).parse_args().data, "test")
header("model", "precision", *NAMES, "largest gap")
for model, published in PUBLISHED.items():
    for precision in ("float32", "auto"):
        result = knowgraft.probe_hierarchy(test, model, precision=precision, cache=False).results[0]
        assert list(result.ternaries.values()) == COUNTS, result.ternaries
        scores = [result.scores[name] for name in NAMES]
        gap = published and f"{max(abs(a - b) for a, b in zip(scores, published, strict=True)):.2f}"
        row(model.rpartition("/")[2], result.precision, *scores, gap or "not in the thesis")
print("\nThe ternary counts equal the thesis's.")
