"""BEAR's statement scores, and the time that they take, against lm-pub-quiz and minicons."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import header, parser, row, timed
from lm_pub_quiz import Evaluator
from minicons import scorer

import knowgraft
from knowgraft.knowledge.verbaliser import fill

# The peers' best of 16, 32, 64 and 128 here. Their default, 1, is several times slower.
PEER_BATCH = {"CLM": 32, "MLM": 64}
KINDS = {"gpt2": "CLM", "bert-base-cased": "MLM", "roberta-base": "MLM"}


def sample(bear, facts_each, answers):
    """From every relation, with the three templates taken in turn, and perhaps only some of the answers."""
    return bear.having(
        replace(
            fact,
            templates=(fact.templates[number % 3],),
            choices=tuple(dict.fromkeys([*fact.choices[: answers and answers - 1], fact.object])),
        )
        for number, facts in enumerate(bear.by_relation.values())
        for fact in facts[:: len(facts) // facts_each][:facts_each]
    )


def ours(facts, model):
    with tempfile.TemporaryDirectory() as folder:
        knowgraft.probe_facts(facts, model, details=Path(folder, "details"))
        return [json.loads(line)["scores"] for line in Path(folder, "details").read_text().splitlines()]


def pub_quiz(facts, model):
    evaluator, batch = Evaluator.from_model(model, model_type=KINDS[model]), PEER_BATCH[KINDS[model]]
    return [
        evaluator.score_answers(
            template=fact.templates[0], subject=fact.subject, answers=fact.choices, reduction="sum", batch_size=batch
        )
        for fact in facts.facts
    ]


def minicons(facts, model):
    causal = KINDS[model] == "CLM"
    peer = (scorer.IncrementalLMScorer if causal else scorer.MaskedLMScorer)(model, "cpu")
    # Its masked scorer calls a method that transformers 5 dropped.
    peer.tokenizer.batch_encode_plus = peer.tokenizer.__call__
    options = {"bos_token": True} if causal else {"PLL_metric": "within_word_l2r"}
    statements = (
        [fill(fact.templates[0], fact.subject, each, True).text for each in fact.choices] for fact in facts.facts
    )
    return [peer.sequence_score(texts, reduction=lambda scores: scores.sum().item(), **options) for texts in statements]


def compare(facts, model):
    for tool in (ours, pub_quiz):  # imports, and the files into the page cache
        tool(facts.having(facts.facts[:1]), model)
    our_seconds, our_scores = timed(lambda: np.concatenate(ours(facts, model)))
    row(model, f"{len(our_scores):,}", "knowgraft", our_seconds, "-", "-")
    for name, peer in (("lm-pub-quiz", pub_quiz), ("minicons", minicons)):
        seconds, scores = timed(lambda peer=peer: np.concatenate(peer(facts, model)))
        row(model, "", name, seconds, f"{seconds / our_seconds:.1f}x", f"{np.abs(scores - our_scores).max():.5f}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", nargs="+", choices=KINDS, default=list(KINDS))
    options = arguments.parse_args()
    bear = knowgraft.read_facts(options.data / "bear")
    header("model", "statements", "tool", "seconds, with loading", "against knowgraft", "largest difference")
    for model in options.model:
        compare(sample(bear, 2, None) if KINDS[model] == "CLM" else sample(bear, 1, 8), model)
