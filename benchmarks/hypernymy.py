"""Directed is-a scores on hypernymysuite, from models taught on WordNet without any word of the suite."""

import tempfile

from common import MINILM, header, parser, row

import knowgraft
from knowgraft.formats.texts import read_pairs

# (the file, whether it has folds, the measure)
TASKS = [
    ("bless", True, "detection"),
    ("leds", True, "detection"),
    ("wbless", True, "detection"),
    ("bless", True, "direction"),
    ("bibless", False, "direction"),
    ("hyperlex_rnd", True, "graded"),
]

arguments = parser(__doc__)
arguments.add_argument("--wordnet", default="/usr/share/wordnet")
arguments.add_argument("--model", default=MINILM)
arguments.add_argument("--fold", default="test", help="val to tune, test to report")
arguments.add_argument("--epochs", type=float, default=0.3)
options = arguments.parse_args()
files = {name: options.data / "hypernymysuite" / f"{name}.tsv" for name, _, _ in TASKS}
words = sorted({word for pairs in map(read_pairs, files.values()) for word in pairs.first + pairs.second})


def report(label, model):
    scores = [
        knowgraft.probe_hypernymy(files[name], model, fold=options.fold if folds else None).results[0].scores[measure]
        for name, folds, measure in TASKS
    ]
    row(label, *scores)


header(options.model.rpartition("/")[2], *(f"{name} {measure}" for name, _, measure in TASKS))
report("untouched, cosine", options.model)
for geometry in ("poincare", "order"):
    with tempfile.TemporaryDirectory() as scratch:
        out = f"{scratch}/model"
        knowgraft.teach_hierarchy(
            options.wordnet,
            options.model,
            out,
            geometry=geometry,
            template="{name}",
            task_weight=0,
            exclude=words,
            epochs=options.epochs,
        )
        report(geometry, out)
