"""BEAR's ranks and statement scores, and the time that they take, against lm-pub-quiz."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import header, parser, processor, row, timed
from lm_pub_quiz import Evaluator

import knowgraft

# lm-pub-quiz's best of 16, 32, 64 and 128 here. Its default, 1, is several times slower.
PEER_BATCH = 32
# model: (its kind, every so-many-th relation, the facts of each)
SAMPLES = {
    "distilbert/distilgpt2": ("CLM", 4, 8),
    "openai-community/gpt2": ("CLM", 7, 8),
    "distilbert/distilbert-base-uncased": ("MLM", 7, 2),
    "google-bert/bert-base-cased": ("MLM", 7, 1),
}


def sample(bear, step, facts_each):
    """Facts with their whole answer sets, and the three templates taken in turn."""
    return bear.having(
        replace(fact, templates=(fact.templates[number % 3],))
        for number, facts in enumerate(list(bear.by_relation.values())[::step])
        for fact in facts[:: len(facts) // facts_each][:facts_each]
    )


def our_ranks(facts, model):
    (result,) = knowgraft.probe_facts(facts, model).results
    return sorted(rank for *_, rank in result._wrong)


def our_scores(facts, model):
    with tempfile.TemporaryDirectory() as folder:
        knowgraft.probe_facts(facts, model, details=Path(folder, "details"))
        return [json.loads(line)["scores"] for line in Path(folder, "details").read_text().splitlines()]


def pub_quiz(facts, model):
    evaluator = Evaluator.from_model(model, model_type=SAMPLES[model][0])
    return [
        evaluator.score_answers(
            template=fact.templates[0],
            subject=fact.subject,
            answers=fact.choices,
            reduction="sum",
            batch_size=PEER_BATCH,
        )
        for fact in facts.facts
    ]


def compare(facts, model):
    first = facts.having(
        [replace(fact := facts.facts[0], choices=tuple(dict.fromkeys([fact.object, *fact.choices[:2]])))]
    )
    for tool in (our_ranks, pub_quiz):  # imports, and the files into the page cache
        tool(first, model)
    rank_seconds, ranks = timed(lambda: our_ranks(facts, model))
    score_seconds, scores = timed(lambda: our_scores(facts, model))
    peer_seconds, expected = timed(lambda: pub_quiz(facts, model))
    pairs = zip(facts.facts, map(np.array, expected), strict=True)
    peer_ranks = [1 + int((own > own[fact.choices.index(fact.object)]).sum()) for fact, own in pairs]
    row(
        model.rpartition("/")[2],
        f"{sum(map(len, scores)):,}",
        peer_seconds,
        *(f"{seconds:.1f} ({peer_seconds / seconds:.1f}x)" for seconds in (rank_seconds, score_seconds)),
        "yes" if ranks == sorted(rank for rank in peer_ranks if rank > 1) else "no",
        f"{np.abs(np.concatenate(scores) - np.concatenate(expected)).max():.5f}",
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", nargs="+", choices=SAMPLES, default=list(SAMPLES))
    options = arguments.parse_args()
    bear = knowgraft.read_facts(options.data / "bear")
    print(processor())
    header("model", "statements", "lm-pub-quiz, s", "ranks, s", "whole scores, s", "same ranks", "largest difference")
    for model in options.model:
        compare(sample(bear, *SAMPLES[model][1:]), model)
