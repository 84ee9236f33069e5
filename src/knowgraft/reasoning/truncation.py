"""Fit examples into a model's length limit, without losing a sentence that the answer needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from knowgraft.errors import KnowgraftError
from knowgraft.reasoning.examples import CHAIN_ROLES, NEEDED_ROLES, Example

if TYPE_CHECKING:
    from knowgraft.models.pair_classifier import EncodedPair, PairClassifier


def fitted[T](
    examples: Sequence[Example], encode: Callable[[Sequence[Example]], list[T]], length: Callable[[T], int], limit: int
) -> tuple[list[Example], list[T], int]:
    """The examples, their encodings, and how many of them lost distractors."""
    kept = list(examples)
    encoded = encode(examples)
    long = [index for index, each in enumerate(encoded) if length(each) > limit]
    shortened = len(long)
    while long:
        for index in long:
            context = kept[index].context
            # Without its rival, a chain would not have to be followed.
            needed = CHAIN_ROLES if any(statement.role == "rival" for statement in context) else NEEDED_ROLES
            spare = [
                place for place, statement in enumerate(context) if statement.role and statement.role not in needed
            ]
            if not spare:
                raise KnowgraftError(
                    f"{kept[index].place}: the model reads {limit:,} tokens, and the sentences that may be needed take "
                    f"{length(encoded[index]):,}. Use a model with a longer limit, or fewer hops or shots."
                )
            kept[index] = replace(kept[index], context=context[: spare[-1]] + context[spare[-1] + 1 :])
        for index, each in zip(long, encode([kept[index] for index in long]), strict=True):
            encoded[index] = each
        long = [index for index in long if length(encoded[index]) > limit]
    return kept, encoded, shortened


def encoded_pairs(
    classifier: PairClassifier, examples: Sequence[Example], with_starts: bool = False
) -> tuple[list[Example], list[EncodedPair], int]:
    """The same, for a classifier's pairs of a context and a hypothesis."""

    def encode(some: Sequence[Example]) -> list[EncodedPair]:
        contexts = [each.context_text for each in some]
        hypotheses = [each.hypothesis.text for each in some]
        return classifier.tokenize(contexts, hypotheses, with_starts)

    return fitted(examples, encode, lambda pair: len(pair.tokens), classifier.limit)


def shortening_notice(model: str, count: int) -> list[str]:
    if not count:
        return []
    return [f"{count:,} contexts were too long for {model}, and lost distractors. No needed sentence was cut."]
