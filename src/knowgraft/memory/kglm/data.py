"""Text for the chooser to learn from: the store's relations in sentences, and the user's linked passages."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from knowgraft.formats.corpora import Corpus
from knowgraft.formats.options import name_key
from knowgraft.knowledge.dates import spellings_of_date
from knowgraft.knowledge.general_text import general_sentences
from knowgraft.knowledge.names import NameFinder
from knowgraft.knowledge.passages import PASSAGE_CHARACTERS, Mention
from knowgraft.knowledge.verbaliser import Span, fill
from knowgraft.knowledge.wordings import relation_words, subject_first, varied
from knowgraft.memory.triples import Triples

SENTENCES_A_RELATION = 40  # twice as many were no better on dev
MIN_SENTENCES = 400
MAX_SENTENCES = 12_000
_SYLLABLES = "al an ar bel bo da del en fi gor ha in ka la lo ma mi nor o pe ra ri sa son ta tor u va wen zi".split()
_OPENINGS = ("is well known.", "was in the news.", "is often discussed.", "has a long story.")
# What may follow a name without stating any fact.
_ASIDES = (
    "and",
    "said that",
    "is not",
    "was a very",
    "has been",
    "will",
    "would like to",
    "is one of the",
    ", however,",
)


class MarkedMention(NamedTuple):
    span: Span
    entity: str
    parent: str = ""  # with `relation`, for a mention that a fact leads to
    relation: str = ""
    is_known: bool = True  # whether the local graph takes it in


class KglmExample(NamedTuple):
    text: str
    mentions: list[MarkedMention]

    def then(self, other: KglmExample) -> KglmExample:
        shift = len(self.text) + 1
        moved = [
            mention._replace(span=(mention.span[0] + shift, mention.span[1] + shift)) for mention in other.mentions
        ]
        return KglmExample(f"{self.text} {other.text}", self.mentions + moved)


def _wordings(relation: str, templates: list[str]) -> list[str]:
    """The user's, each three times; and some from the relation's name, unless that is a code."""
    words = relation_words(relation)
    own = list(filter(subject_first, templates))
    named = [f"[X] {words} [Y].", f"The {words} of [X] is [Y].", f"[X]'s {words} is [Y]."]
    return 3 * own + named * (words.replace(" ", "").isalpha() or not own)


def verbalised(triples: Triples, draw: random.Random) -> Iterator[KglmExample]:
    """Subjects are mixed up, and some made up, so that only the wording can tell the relation."""
    wordings = triples.wordings()
    facts = triples.sample(200)
    general = general_sentences(measured=False)
    subjects = [fact.subject for own in facts.values() for fact in own]
    usable = {key: _wordings(key, own) for key, own in wordings.items()}

    def made_up() -> str:
        return " ".join(
            "".join(draw.choices(_SYLLABLES, k=draw.randint(1, 3))).title() for _ in range(draw.randint(1, 3))
        )

    def statement(relation: str, pronoun_for: str = "") -> KglmExample:
        own = facts.get(relation)
        chance = draw.random()
        subject = (
            made_up()
            if chance < 0.3 or not own
            else draw.choice(subjects)
            if chance < 0.5
            else draw.choice(own).subject
        )
        answer = draw.choice(own).object if own else made_up()
        written = draw.choice(("He", "She", "It")) if pronoun_for else subject
        text, end, start = fill(
            varied(draw.choice(usable[relation]), draw), written, draw.choice(spellings_of_date(answer) or [answer])
        )
        head = [] if pronoun_for else [MarkedMention(start, subject, is_known=draw.random() > 0.15)]
        return KglmExample(
            text, [*head, MarkedMention(end, answer, pronoun_for or subject, relation, draw.random() < 0.3)]
        )

    def about(subject: str, rest: str) -> KglmExample:
        return KglmExample(f"{subject} {rest}".replace(" ,", ","), [MarkedMention((0, len(subject)), subject)])

    relations = list(usable)
    count = max(MIN_SENTENCES, min(MAX_SENTENCES, SENTENCES_A_RELATION * len(relations)), 10 * len(relations))
    for index in range(count):
        relation = relations[index % len(relations)]
        chance = draw.random()
        if chance < 0.1:
            subject = made_up()
            yield about(subject, draw.choice(_OPENINGS)).then(statement(relation, subject))
        elif chance < 0.3:
            yield statement(draw.choice(relations)).then(statement(relation))
        else:
            yield (
                KglmExample(draw.choice(general), []).then(statement(relation)) if chance < 0.4 else statement(relation)
            )
    for sentence in general:
        rest = " ".join(sentence.split()[draw.randint(1, 3) :])
        yield KglmExample(sentence, [])
        yield about(
            draw.choice(subjects or [made_up()]), f"{draw.choice(_ASIDES)} {rest}" if draw.random() < 0.5 else rest
        )


def from_text(corpus: Corpus, triples: Triples) -> Iterator[KglmExample]:
    """The passages that state a fact. A mention is related if one leads to it from an earlier mention: the latest."""
    rows = triples.store.run("SELECT name, entity FROM names ORDER BY key = entity")
    finder = NameFinder(name for name, _ in rows)
    entities = [entity for _, entity in rows]
    for passage in (piece for whole in corpus for piece in whole.pieces(PASSAGE_CHARACTERS)):
        found = [Mention(start, end, entities[names[-1]]) for start, end, names in finder.find(passage.text)]
        given = (
            mention._replace(entity=name_key(corpus.labels.get(mention.entity, mention.entity)))
            for mention in passage.mentions
        )
        known = tuple(
            each for each in given if triples.store.value("SELECT 1 FROM names WHERE entity = ?", each.entity)
        )
        marked: list[MarkedMention] = []
        for mention in passage._replace(mentions=known).adding(found).mentions:
            ways = (
                (each.entity, own) for each in reversed(marked) for own in triples.holds(each.entity, mention.entity)
            )
            marked.append(MarkedMention(mention[:2], mention.entity, *next(ways, ("", ""))))
        if any(each.relation for each in marked):
            yield KglmExample(passage.text, marked)
