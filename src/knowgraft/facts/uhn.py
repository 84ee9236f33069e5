"""LAMA-UHN (Poerner, Waltinger and Schütze 2020): facts whose subject's name gives the answer away."""

from collections.abc import Mapping, Sequence

import numpy as np

from knowgraft.errors import KnowgraftError
from knowgraft.facts.answers import OpenAnswers
from knowgraft.formats.options import relation_name
from knowgraft.knowledge.facts import Fact, Facts
from knowgraft.models.lm import LanguageModel
from knowgraft.progress import Progress

STRING_MATCH = "string match"
PERSON_NAME = "person name"
QUESTION = "[X] is a common name in the following {}: [Y]."
TOP = 3
_PUBLISHED = {
    **dict.fromkeys(("place-of-birth", "place-of-death", "p19", "p20"), "city"),
    **dict.fromkeys(("p103", "p1412"), "language"),
    "p27": "country",
}


def nouns_of(given: str | Mapping[str, str] | None, facts: Facts) -> dict[str, str]:
    """For each relation whose subjects are people, what its objects are."""
    pairs = [part.split("=") for part in given.split(",")] if isinstance(given, str) else list((given or {}).items())
    keys = {relation_name(relation): relation for relation in facts.by_relation}
    for pair in pairs:
        if len(pair) != 2 or relation_name(pair[0]) not in keys or not pair[1].strip():
            raise KnowgraftError(
                f"`person_names` cannot be {'='.join(pair)!r}. Give a relation of the facts and a noun: born_in=city."
            )
    nouns = _PUBLISHED | {relation_name(relation): noun.strip() for relation, noun in pairs}
    return {relation: nouns[key] for key, relation in keys.items() if key in nouns}


def helpful_names(
    facts: Sequence[Fact], nouns: Mapping[str, str], model: LanguageModel, words: Sequence[str], progress: Progress
) -> list[str]:
    """The filter that removes each fact, or "" where neither does."""
    found = [STRING_MATCH if fact.object.casefold() in fact.subject.casefold() else "" for fact in facts]
    parts = {
        index: [(name, nouns[fact.relation]) for name in fact.subject.split()]
        for index, fact in enumerate(facts)
        if not found[index] and fact.relation in nouns
    }
    if not (distinct := list(dict.fromkeys(part for own in parts.values() for part in own))):
        return found
    answers = OpenAnswers(model, words, list({facts[index].object for index in parts}))
    questions = [(Fact(name, "", "a"), QUESTION.format(noun)) for name, noun in distinct]
    tops = {
        distinct[index]: set(np.argpartition(-scores, min(TOP, len(scores) - 1))[:TOP].tolist())
        for index, scores in answers.scores(model, questions, progress)
    }
    for index, own in parts.items():
        column = answers.column(facts[index], facts[index].object)
        if any(column in tops[part] for part in own):
            found[index] = PERSON_NAME
    return found
