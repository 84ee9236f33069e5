"""Teaching the properties alone: quality and retention, on the WordNet subtrees and on other taxonomies."""

import tempfile
from statistics import fmean

from common import E5, MINILM, TAXONOMIES, WITHOUT_A_S, header, parser, row, sts, subtrees, timed

import knowgraft
from knowgraft.models import Embedder, ModelOptions

NAMES = ("P-A", "P-S", "P-F", "A-S", "A-F", "S-F", "All")
RECIPES = {
    "default": {},
    "without-A-S": {"properties": WITHOUT_A_S},
    "triplet": {"loss": "triplet"},
    "poincare": {"geometry": "poincare"},
    "order": {"geometry": "order"},
    "adapter": {"adapter": True},
    "no-retention": {"retention": 0},
}

arguments = parser(__doc__)
arguments.add_argument("--model", nargs="+", default=[MINILM, E5])
arguments.add_argument("--recipes", nargs="*", default=list(RECIPES), choices=RECIPES)
arguments.add_argument("--taxonomies", nargs="*", default=list(TAXONOMIES), choices=TAXONOMIES)
arguments.add_argument("--prompt", help="the name of a prompt, or none")
arguments.add_argument("--seeds", type=int, default=3)
arguments.add_argument("--wordnet", help="train on this WordNet folder, less every name in dev and test, for 7 minutes")
options = arguments.parse_args()


def prefix_for(model):
    return Embedder(model, ModelOptions(prompt=options.prompt)).prefix.text


def taught(taxonomy, model, **keywords):
    """A run's seconds, result and STS-B score. Each seed is a run of its own, so that each model is scored."""
    with tempfile.TemporaryDirectory() as scratch:
        out = f"{scratch}/model"
        seconds, result = timed(
            lambda: knowgraft.teach_hierarchy(taxonomy, model, out, prompt=options.prompt, task_weight=0, **keywords)
        )
        return seconds, result, sts(options.data, out, prefix_for(model))


for model in options.model:
    untouched = sts(options.data, model, prefix_for(model))
    train, dev, test = (subtrees(options.data, part) for part in ("train", "dev", "test"))
    more = {}
    if options.wordnet:
        names = [name for part in (dev, test) for name in knowgraft.read_taxonomy(part).names]
        train, more = options.wordnet, {"exclude": names, "max_minutes": 7}
    if options.recipes:
        header(model.rpartition("/")[2], *NAMES, "All by seed", "STS-B", "seconds a run")
        before = knowgraft.probe_hierarchy(test, model, prompt=options.prompt).results[0].scores
        row("untouched", *map(before.get, NAMES), "", untouched, "")
    for recipe in options.recipes:
        runs = [
            taught(train, model, dev=dev, test=test, seed=seed, **RECIPES[recipe], **more)
            for seed in range(options.seeds)
        ]
        seconds, results, kept = zip(*runs, strict=True)
        by_seed = ", ".join(f"{result.after['All']:.2f}" for result in results)
        row(
            recipe,
            *(fmean(result.after[name] for result in results) for name in NAMES),
            by_seed,
            fmean(kept),
            round(max(seconds)),
        )
    if options.taxonomies:
        header(
            model.rpartition("/")[2],
            "held-out anchors",
            "All before",
            "All after",
            "rise",
            f"STS-B ({untouched:.1f})",
            "seconds",
        )
    for name in options.taxonomies:
        seconds, result, kept = taught(options.data / TAXONOMIES[name], model)
        before, after = result.before["All"], result.after["All"]
        row(name, result.split["test"], before, after, after - before, kept, round(seconds))
