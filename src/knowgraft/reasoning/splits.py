"""Balanced, labelled examples for train, dev and test, which share no subject."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import Graph, stable_hash
from knowgraft.knowledge.verbaliser import Verbaliser
from knowgraft.reasoning.composing import Argument, Composer, Fact, Path
from knowgraft.reasoning.entailment import Entailment
from knowgraft.reasoning.paths import longest_path, sample_paths

SPLITS = ("train", "dev", "test")
# A subject's split depends on its name alone, so sets of other hops, distractors or seeds can be mixed safely.
_SPLIT_OF_TENTH = np.array([0] * 8 + [1, 2])
Record = dict[str, Any]


def split_sizes(size: int) -> list[int]:
    held_out = max(2, size // 20 * 2)
    return [size - 2 * held_out, held_out, held_out]


class Generator:
    def __init__(
        self, graph: Graph, relations: Sequence[str], say: Verbaliser, distractors: str, decoy: bool, seed: int
    ) -> None:
        self.graph, self.relations, self.say, self.seed = graph, relations, say, seed
        self.draw, self.entailment = random.Random(seed), Entailment(graph)
        self.composer = Composer(self.entailment, distractors, decoy, self.draw)

    def splits(self, hops: int, size: int, exact: bool, drop_first: float) -> list[list[Record]]:
        """`size` examples in all, or where that need not be `exact`, as many of them as the graph gives."""
        rows = sample_paths(
            self.graph, self.relations, hops, max(100_000, 4 * size), np.random.default_rng([self.seed, hops])
        )
        source = self.graph.origin.source
        if not len(rows):
            longest = longest_path(self.graph, self.relations, hops)
            fix = (
                f"Its longest has {longest}: use --hops {longest}."
                if longest
                else "Add facts about entities that have children."
            )
            raise KnowgraftError(f"{source} has no path of {hops} is-a links and then a fact. {fix}")
        subjects, places = np.unique(rows[:, 0], return_inverse=True)
        words, word = self.entailment.words, self.entailment.word
        splits = _SPLIT_OF_TENTH[[stable_hash(words[word[subject]]) % 10 for subject in subjects.tolist()]][places]
        wanted, made = split_sizes(size), []
        for number, count in enumerate(wanted):
            groups = list(islice(self.composer.pairs(self._paths(rows[splits == number])), -(-count // 4)))
            labelled = self._labelled(
                groups or self._with_any_partner(rows[splits == number], rows), both_wordings=exact
            )
            made.append(
                [
                    self._record(*each, hops, number == 0 and self.draw.random() < drop_first)
                    for each in islice(labelled, count)
                ]
            )
            self.draw.shuffle(made[-1])
        if short := [at for at, records in enumerate(made) if len(records) < (wanted[at] if exact else 1)]:
            possible = int(min(len(made[at]) / wanted[at] for at in short) * size) // 20 * 20
            raise KnowgraftError(
                f"{source} has too few usable {hops}-hop paths: "
                f"they give {len(made[short[0]]):,} {SPLITS[short[0]]} examples"
                + (f", not {wanted[short[0]]:,}. " if exact else ". ")
                + (
                    f"Use --size {possible} or less for each number of hops."
                    if possible
                    else (
                        "A path needs another of the same relation whose fact its subject lacks. Use a larger graph, "
                        "or fewer --hops."
                    )
                )
            )
        return made

    def _paths(self, rows: np.ndarray) -> Iterator[Path]:
        """One for each conclusion, as it would be worded."""
        seen, word = set(), self.entailment.word
        for start in range(0, len(rows), 4096):
            for *line, target, relation in rows[start : start + 4096].tolist():
                path, key = Path(line, self.relations[relation], target), (word[line[0]], relation, word[target])
                if key not in seen and self.composer.is_sound(path):
                    seen.add(key)
                    yield path

    def _with_any_partner(self, rows: np.ndarray, every_row: np.ndarray) -> list[list[Argument]]:
        """For a small graph's split in which no two paths suit each other."""
        partners, composer = list(islice(self._paths(every_row), 500)), self.composer

        def first(path: Path) -> list[Argument]:
            suited = (other for other in partners if other.relation == path.relation and composer.suit(path, other))
            return next(filter(None, (composer.arguments(path, other) for other in suited)), [])

        return list(filter(None, map(first, islice(self._paths(rows), 100))))

    def _labelled(self, groups: list[list[Argument]], both_wordings: bool) -> Iterator[tuple[Argument, bool]]:
        """A label decides whether the conclusion is stated or contradicted. Any even number of these is balanced."""
        labelled: list[tuple[Argument, bool]] = []
        for group in groups:
            label = self.draw.random() < 0.5
            labelled += zip(group, (label, not label, not label, label), strict=False)
        return chain(labelled, ((argument, not label) for argument, label in labelled) if both_wordings else ())

    def _record(self, argument: Argument, label: bool, hops: int, drop_first: bool) -> Record:
        ids, labels, say = self.graph.ids, self.graph.labels, self.say

        def statement(fact: Fact) -> Record:
            head, relation, tail, negated, role = fact
            return {
                "text": say(labels[head], relation, labels[tail], negated),
                "triple": [ids[head], relation, ids[tail]],
                "negated": negated,
                "role": role,
            }

        head, relation, tail, negated, _ = argument.conclusion
        hypothesis = statement((head, relation, tail, negated == label, ""))
        del hypothesis["role"]
        facts = sorted(argument.context[drop_first:], key=lambda _: self.draw.random())
        names = {ids[at]: labels[at] for fact in argument.context for at in (fact[0], fact[2]) if ids[at] != labels[at]}
        return {
            "label": label,
            "hops": hops,
            "hypothesis": hypothesis,
            "context": list(map(statement, facts)),
            "first_fact_dropped": drop_first,
            "names": names,
        }
