"""`transfer`: published scores with BERT, whether teaching helps a small model, and speed against `Trainer`."""

import json
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import MINILM, header, parser, row, shinet_graph, subtrees

import knowgraft
from knowgraft.downstream.data import read_splits
from knowgraft.result import with_interval

BERT = "bert-base-uncased"
SPEED_ROWS = 4000
TUNED_LOADING = {"attn_implementation": "eager", "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
TUNED_TRAINING = {
    "bf16": True,
    "use_cpu": True,
    "per_device_train_batch_size": 16,
    "train_sampling_strategy": "group_by_length",
    "learning_rate": 3e-4,
    "warmup_steps": 15,
}


def published(options):
    header("task", "metric", "test", "by seed", "dev", "seconds of training a seed")
    for task, data, seeds in (("typing", "open_entity", 1), ("relations", "semeval2010_task8", 1)):
        (found,) = knowgraft.transfer(task, options.data / data, BERT, seeds=seeds).results
        by_seed = ", ".join(f"{each:.1f}" for each in found.by_seed)
        row(data, found.metric, with_interval(found.score, found.interval), by_seed, found.dev, found.seconds / seeds)


def tested_names(data):
    """Every concept that a test question of MCQA asks about, passes through or offers."""
    names = set()
    for line in (data / "mcqa_wordnet/hypernymy/test.jsonl").read_text().splitlines():
        notes = json.loads(line)["notes"]
        synsets = [*notes["chain"].split("=>"), *notes["random_distractors"], *notes["other_distractors"]]
        names |= {notes["surface_form"], *(synset.rsplit(".", 2)[0] for synset in synsets)}
    return {name.replace("_", " ").casefold() for name in names}


def taught_models(data, folder):
    names, hierarchy, reasoning = tested_names(data), folder / "hierarchy-taught", folder / "reasoning-taught"
    if not hierarchy.exists():
        knowgraft.teach_hierarchy(
            subtrees(data, "train"), MINILM, hierarchy, dev=subtrees(data, "dev"), exclude=sorted(names), task_weight=0
        )
    if not reasoning.exists():
        graph = shinet_graph(data)
        banned = np.array([label.casefold() in names for label in graph.labels])
        graph = replace(graph, edges={name: pairs[~banned[pairs].any(axis=1)] for name, pairs in graph.edges.items()})
        knowgraft.generate_reasoning(
            graph, folder / "chains", hops="1,2", recipe="thesis", size=12_000, drop_first=0.4, overwrite=True
        )
        print("Reasoning:", knowgraft.teach_reasoning(folder / "chains", MINILM, reasoning, epochs=1, limit=300).after)
    return [MINILM, hierarchy, reasoning]


def teaching(options):
    models = taught_models(options.data, options.models)
    header("task", "model", "score", "by seed", "against untouched", "p", "by part")
    for task, data, settings in (
        ("similarity", "stsb", {}),
        ("choice", "mcqa_wordnet/hypernymy", {"sizes": [1000], "epochs": 1, "seeds": 3}),
        ("choice", "race", {"max_length": 128, "epochs": 1, "seeds": 3}),
    ):
        for label, found in knowgraft.transfer(task, options.data / data, models, **settings).labelled:
            against = found.against_first
            row(
                data,
                label,
                with_interval(found.score, found.interval),
                ", ".join(f"{each:.1f}" for each in found.by_seed),
                *((with_interval(against.difference, against.interval, "+"), f"{against.p:.3f}") if against else "--"),
                ", ".join(f"{part.name} {part.score:.1f}" for part in found.by_part),
            )


def marked(item, marks):
    cuts = [0, *item.spans[0], *item.spans[1], None]
    return "".join(item.text[slice(*cut)] + mark for cut, mark in zip(pairwise(cuts), [*marks, ""], strict=True))


def with_trainer(splits, items, is_tuned):
    """The seconds of one epoch, and the score on test. Tuned, it has each of knowgraft's savings that it can take."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    loading = TUNED_LOADING if is_tuned else {}
    network = AutoModelForSequenceClassification.from_pretrained(MINILM, num_labels=len(splits.labels), **loading)
    network.get_input_embeddings().requires_grad_(not is_tuned)

    def rows(some):
        return [
            dict(tokenizer(marked(item, ("@ ", " @", "# ", " #"))), label=splits.labels.index(item.labels[0]))
            for item in some
        ]

    with tempfile.TemporaryDirectory() as folder:
        training = TUNED_TRAINING if is_tuned else {}
        settings = TrainingArguments(folder, num_train_epochs=1, disable_tqdm=True, save_strategy="no", **training)
        trainer = Trainer(network, settings, train_dataset=rows(items), processing_class=tokenizer)
        seconds = trainer.train().metrics["train_runtime"]
        settings.train_sampling_strategy = "random"  # or the predictions come out of order
        predicted = [(splits.labels[at],) for at in trainer.predict(rows(splits.test)).predictions.argmax(axis=1)]
    return seconds, float(splits.metric.score(splits.metric.count(splits.test, predicted).sum(axis=0)))


def speed(options):
    splits = read_splits("relations", options.data / "semeval2010_task8", None, None, None)

    def table(items):
        return [{"text": marked(item, ("<e1>", "</e1>", "<e2>", "</e2>")), "label": item.labels[0]} for item in items]

    items = splits.train[:SPEED_ROWS]
    (ours,) = knowgraft.transfer(
        "relations", table(items), MINILM, dev=table(splits.dev[:100]), test=table(splits.test), epochs=1, cache=False
    ).results
    peers = {"at its defaults": with_trainer(splits, items, False), "tuned": with_trainer(splits, items, True)}
    header(f"all-MiniLM-L6-v2, {len(items):,} rows", "rows a second", "against knowgraft", ours.metric)
    row("knowgraft", len(items) / ours.seconds, "", ours.score)
    for name, (seconds, score) in peers.items():
        row(f"Trainer, {name}", len(items) / seconds, f"{seconds / ours.seconds:.1f}x", score)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (published, teaching, speed)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=parts)
    arguments.add_argument("--models", type=Path, default=Path("taught-models"), help="where the taught ones are kept")
    options = arguments.parse_args()
    for part in options.parts:
        parts[part](options)
