"""Facts to ask about, each with its wordings."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from knowgraft.knowledge.blanks import as_cloze, is_question

KINDS = ("1-1", "N-1", "N-M")
# A relation counts as having many objects a subject, or the reverse, above this mean.
_MANY = 1.1


@dataclass(frozen=True, slots=True)
class Fact:
    subject: str  # empty for a sentence with a blank
    relation: str
    object: str
    templates: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()  # a closed set of answers, which holds the object

    @property
    def has_question(self) -> bool:
        return any(map(is_question, self.templates))

    @property
    def question(self) -> tuple[str, ...]:
        """The same for facts that differ only in their answer."""
        return (self.relation, self.subject) if self.subject else (self.relation, *self.templates, *self.choices)


@dataclass(frozen=True)
class Relation:
    label: str = ""
    kind: str = ""  # one of KINDS, where the source says so
    collection: str = ""  # the part of a benchmark that it is in


@dataclass(frozen=True, eq=False, repr=False)
class Facts:
    source: str
    facts: tuple[Fact, ...]
    relations: dict[str, Relation] = field(default_factory=dict)
    # How they are asked: "open", "free", or a closed set scored by "statement" or by "answer".
    protocol: str = ""
    notices: tuple[str, ...] = ()
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the objects' other names

    def __len__(self) -> int:
        return len(self.facts)

    def __repr__(self) -> str:
        return f"Facts({len(self):,} facts, {len(self.by_relation):,} relations)"

    def having(self, facts: Iterable[Fact]) -> Facts:
        return replace(self, facts=tuple(facts))

    def as_clozes(self) -> Facts:
        """With a blank after each question."""
        return self.having(
            replace(fact, templates=tuple(map(as_cloze, fact.templates))) if fact.has_question else fact
            for fact in self.facts
        )

    @cached_property
    def by_relation(self) -> dict[str, list[Fact]]:
        found: dict[str, list[Fact]] = {}
        for fact in self.facts:
            found.setdefault(fact.relation, []).append(fact)
        return found

    @cached_property
    def right_answers(self) -> dict[tuple[str, ...], set[str]]:
        found: dict[tuple[str, ...], set[str]] = {}
        for fact in self.facts:
            found.setdefault(fact.question, set()).add(fact.object)
        return found

    def kind_of(self, relation: str) -> str:
        facts = self.by_relation[relation]
        if (stated := self.relations.get(relation, Relation()).kind) or not facts[0].subject:
            return stated
        pairs = {(fact.subject, fact.object) for fact in facts}
        subjects, objects = (len(Counter(side)) for side in zip(*pairs, strict=True))
        return "N-M" if len(pairs) > _MANY * subjects else "N-1" if len(pairs) > _MANY * objects else "1-1"

    @property
    def digest(self) -> str:
        lines = sorted("\0".join((*fact.question, fact.object, *fact.templates, *fact.choices)) for fact in self.facts)
        return hashlib.sha256("\n".join(lines).encode(errors="surrogatepass")).hexdigest()
