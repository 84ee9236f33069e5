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

# lm-pub-quiz's best of 16, 32, 64 and 128 here. Its default, 1, is several times slower.
PEER_BATCH = 32
KINDS = {"gpt2": "CLM", "bert-base-cased": "MLM", "roberta-base": "MLM"}


def sample(bear, facts_each, step):
    """Facts of every `step`th relation with their whole answer sets, and the three templates taken in turn."""
    return bear.having(
        replace(fact, templates=(fact.templates[number % 3],))
        for number, facts in enumerate(list(bear.by_relation.values())[::step])
        for fact in facts[:: len(facts) // facts_each][:facts_each]
    )


def ours(facts, model):
    with tempfile.TemporaryDirectory() as folder:
        knowgraft.probe_facts(facts, model, details=Path(folder, "details"))
        return [json.loads(line)["scores"] for line in Path(folder, "details").read_text().splitlines()]


def pub_quiz(facts, model):
    evaluator = Evaluator.from_model(model, model_type=KINDS[model])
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
        compare(sample(bear, 2, 1) if KINDS[model] == "CLM" else sample(bear, 1, 4), model)
