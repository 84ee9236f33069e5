"""Any model as a judge of hypotheses: a taught classifier, an NLI model, or a causal model with a prompt."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from knowgraft.engine import EngineOptions, ModelSource, batching, kernels
from knowgraft.engine.causal import CausalScorer, Request
from knowgraft.engine.classifier import Classifier
from knowgraft.engine.loading import load_config, load_network
from knowgraft.errors import KnowgraftError
from knowgraft.progress import Progress
from knowgraft.reasoning.examples import Example
from knowgraft.reasoning.fitting import fitted
from knowgraft.reasoning.lesson import encoded

PROMPT = "Facts: {context}\nStatement: {hypothesis}\nTrue or false?"
ANSWERS = (" False", " True")


class Judge(Protocol):
    kind: str
    precision: str

    def judge(self, examples: Sequence[Example], progress: Progress) -> tuple[NDArray[np.bool_], int]:
        """Whether each hypothesis is taken to be true, and how many contexts were shortened."""


class ClassifierJudge:
    """An NLI model says true where entailment is likelier than contradiction, whatever it gives to neutral."""

    def __init__(self, classifier: Classifier, name: str) -> None:
        self.classifier, self.precision, labels = (
            classifier,
            classifier.precision,
            [label.lower() for label in classifier.labels],
        )
        true = [at for at, label in enumerate(labels) if label in ("true", "yes", "entailment", "entailed")]
        false = [
            at
            for at, label in enumerate(labels)
            if label in ("false", "no") or label.startswith(("contra", "not_", "non"))
        ]
        if len(true) != 1 or len(false) != 1:
            raise KnowgraftError(
                f"{name} has the labels {classifier.labels[:5]}. Expected true and false, "
                "or entailment and contradiction: set id2label in its config.json."
            )
        self.kind, self._true, self._false = (
            "NLI" if labels[true[0]].startswith("entail") else "classifier",
            true[0],
            false[0],
        )

    def judge(self, examples: Sequence[Example], progress: Progress) -> tuple[NDArray[np.bool_], int]:
        _, pairs, shortened = encoded(self.classifier, examples)
        logits = self.classifier.logits(pairs, progress)
        return logits[:, self._true] > logits[:, self._false], shortened


class PromptJudge:
    def __init__(self, source: ModelSource, options: EngineOptions, shots: Sequence[Example]) -> None:
        network, self.tokenizer, missing = load_network(source, options, "AutoModelForCausalLM")
        if missing:
            raise KnowgraftError(
                f"{source.name} has no language-model head: it lacks {missing[0]}. Give another model."
            )
        device = kernels.choose_device(options.device)
        self.kind, self.precision = (
            f"causal, {len(shots)}-shot",
            kernels.choose_precision(options.precision, network, device),
        )
        kernels.speed_up(network.to(device), device, kernels.DTYPES[self.precision])
        self.scorer, self.limit = CausalScorer(network, device), batching.position_limit(network)
        self.opening = "".join(f"{_prompt(each)}{ANSWERS[each.label]}\n\n" for each in shots)

    def _encode(self, examples: Sequence[Example]) -> list[list[Request]]:
        """For each example, its prompt with each answer, scored from where the two part."""
        texts = [self.opening + _prompt(each) + answer for each in examples for answer in ANSWERS]
        start = [] if self.tokenizer.bos_token_id is None else [self.tokenizer.bos_token_id]
        tokens = self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
        requests = []
        for false, true in zip(tokens[::2], tokens[1::2], strict=True):
            parting = next(
                (at for at, (one, other) in enumerate(zip(false, true, strict=False)) if one != other), len(true) - 1
            )
            requests.append([((*start, *each), len(start) + parting) for each in (false, true)])
        return requests

    def judge(self, examples: Sequence[Example], progress: Progress) -> tuple[NDArray[np.bool_], int]:
        _, requests, shortened = fitted(
            examples, self._encode, lambda both: max(len(tokens) for tokens, _ in both), self.limit
        )
        totals = np.array(
            [each.sum() for each in self.scorer.score([each for both in requests for each in both], progress)]
        )
        return totals[1::2] > totals[::2], shortened


def _prompt(example: Example) -> str:
    return PROMPT.format(context=example.context_text, hypothesis=example.hypothesis.text)


def judge_of(source: ModelSource, options: EngineOptions, shots: Sequence[Example]) -> Judge:
    (architecture, *_) = load_config(source, options).architectures or ["Model"]
    if architecture.endswith("ForSequenceClassification"):
        return ClassifierJudge(Classifier(source, options).freeze(), source.name)
    if architecture.endswith(("ForCausalLM", "LMHeadModel")):
        return PromptJudge(source, options, shots)
    raise KnowgraftError(
        f"{source.name} is a {architecture}, which cannot say true or false. "
        "Teach it with `knowgraft teach reasoning`, or give an NLI model or a causal one."
    )
