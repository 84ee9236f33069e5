"""The one verbaliser: a triple as an English sentence, with its articles and its verb in agreement."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from knowgraft.errors import KnowgraftError

Template = tuple[str, str]  # the sentence, and its negation
Span = tuple[int, int]

# "a [Y]" gets a, an or no article, as the name needs. "to/for [Y]" gets "to" before a verb, and else "for".
_PREDICATES = {
    "is-a": "is a [Y]",
    "instance-of": "is an instance of [Y]",
    "part-of": "is part of a [Y]",
    "member-of": "is a member of a [Y]",
    "substance-of": "is an ingredient of a [Y]",
    "made-of": "is made of [Y]",
    "has-a has has-part": "has a [Y]",
    "has-property has-attribute has-color has-colour is": "is [Y]",
    "capable-of can": "can [Y]",
    "used-for": "is used to/for [Y]",
    "at-location found-in": "is found in a [Y]",
    "located-in": "is located in a [Y]",
    "located-near": "is found near a [Y]",
    "lives-in": "lives in a [Y]",
    "eats": "eats [Y]",
    "needs requires has-prerequisite": "requires [Y]",
    "desires": "wants [Y]",
    "causes": "causes [Y]",
    "entails": "entails [Y]",
    "causes-desire": "makes people want [Y]",
    "receives-action": "can be [Y]",
    "created-by": "is created by a [Y]",
    "motivated-by-goal": "is done to/for [Y]",
    "has-subevent": "involves [Y]",
    "has-first-subevent": "begins with [Y]",
    "has-last-subevent": "ends with [Y]",
    "defined-as": "is defined as a [Y]",
    "symbol-of": "is a symbol of [Y]",
    "manner-of": "is a way to/for [Y]",
    "related-to": "is related to [Y]",
    "similar-to": "is similar to a [Y]",
    "distinct-from": "is distinct from a [Y]",
    "synonym": "is a synonym of [Y]",
    "antonym": "is the opposite of [Y]",
    "form-of": "is a form of [Y]",
    "derived-from": "is derived from [Y]",
    "desire-of": "is wanted by a [Y]",
    "inherits-from": "inherits from a [Y]",
    "location-of-action": "is a place to/for [Y]",
    "has-pain-character has-pain-intensity": "feels [Y]",
    "etymologically-related-to": "is related by its origin to [Y]",
    "etymologically-derived-from": "has its origin in [Y]",
    "has-context": "belongs to the field of [Y]",
}
_MASS = frozenset(
    "water food milk meat bread rice sugar salt butter cheese wine beer coffee tea oil air fire ice snow rain sand "
    "soil "
    "wood metal gold silver iron steel copper paper plastic cloth cotton wool leather fur hair blood skin grass money "
    "music furniture equipment clothing information knowledge matter energy light heat work time space nature art "
    "jewelry luggage machinery poultry pork beef vegetation weather software money stuff everything something".split()
)
_VERBS = frozenset(
    "be bring build buy carry catch clean climb close cook cool cover create cut decorate dig draw drink drive eat "
    "enjoy "
    "entertain feed fight find fly get give go grow hang have hear heat help hit hold keep kill learn light listen "
    "live "
    "look make measure move open pay play protect put read relax remove ride run see sell send serve show sit sleep "
    "stay "
    "stop store swim take talk teach tell transport travel turn use walk wash watch wear write".split()
)
_DETERMINED = re.compile(
    r"(a|an|the|some|many|your|his|her|their|its|one|two|three|four|five|six|eight|ten)\s|\d+\s", re.IGNORECASE
)
_TAKES_AN = re.compile(
    r"(?!uni[^mnd]|unan|u[bcfklrstv][aeiou]|e[uw]|one\b|once)[aeiou]|hour|honest|hono[ur]|heir|8|1[18]\b|[fhlmnrsx](?![a-z])"
)
_PIECES = re.compile(r"((?:\b[Aa]n? |\bto/for )?\[[XY]\])")
_SLOTS = re.compile(r"(\[[XY]\])")
_PLURAL_VERBS = {"is": "are", "has": "have", "does": "do", "was": "were"}


def _negated(predicate: str) -> str:
    verb, _, rest = predicate.partition(" ")
    lead = {"is": "is not", "can": "cannot", "has": "does not have"}.get(verb, f"does not {verb[:-1]}")
    return f"{lead} {rest}"


TEMPLATES: dict[str, Template] = {
    relation: (f"A [X] {predicate}.", f"A [X] {_negated(predicate)}.")
    for relations, predicate in _PREDICATES.items()
    for relation in relations.split()
}


def check_template(template: str, place: str) -> None:
    if missing := [slot for slot in ("[X]", "[Y]") if slot not in template]:
        raise KnowgraftError(f"{place}: the template {template!r} lacks {missing[0]}. Write it as 'A [X] eats a [Y].'")


class Statement(NamedTuple):
    text: str
    answer: Span = (0, 0)
    subject: Span = (0, 0)

    @classmethod
    def around(cls, before: str, answer: str, after: str) -> Statement:
        return cls(before + answer + after, (len(before), len(before) + len(answer)))


def fill(template: str, subject: str, answer: str, capital: bool = False) -> Statement:
    """The names go in as they are, and are never searched for slots."""
    text = ""
    spans = {"[X]": (0, 0), "[Y]": (0, 0)}
    for piece in _SLOTS.split(template):
        written = subject if piece == "[X]" else answer if piece == "[Y]" else piece
        if capital and not text:
            written = written[:1].upper() + written[1:]
        if piece in spans:
            spans[piece] = len(text), len(text) + len(written)
        text += written
    return Statement(text, spans["[Y]"], spans["[X]"])


def _head(name: str) -> str:
    return re.split(r" (?:of|in|for|with|on) ", name.lower())[0].rpartition(" ")[2]


def is_plural(name: str) -> bool:
    head = _head(name)
    return head in ("people", "children", "men", "women", "teeth", "feet") or bool(
        re.search(r"[a-z]{2}[^siua']s$", head) and not head.endswith(("ics", "series", "species", "lens", "news"))
    )


class Verbaliser:
    def __init__(
        self, templates: Mapping[str, Template], capitals_are_proper: bool = True, verbs: Iterable[str] = ()
    ) -> None:
        """A capital marks a proper name, which takes no article, unless it is how every name is written."""
        self.templates = dict(templates)
        self.capitals_are_proper = capitals_are_proper
        self.verbs = _VERBS.union(verbs)
        self._frame = cache(self._make_frame)
        self._filled = cache(self._fill)
        self._is_plural = cache(is_plural)

    def __call__(self, head: str, relation: str, tail: str, negated: bool = False) -> str:
        frame, slots = self._frame(relation, negated, self._is_plural(head))
        text = frame.format(*[self._filled(lead, head if is_head else tail) for lead, is_head in slots])
        return text[0].upper() + text[1:]

    def _make_frame(self, relation: str, negated: bool, plural: bool) -> tuple[str, list[tuple[str, bool]]]:
        template = self.templates[relation][negated]
        if plural:
            template = re.sub(
                r"(?<=\[X\] )(is|has|does|was|\w+[^s]s)\b",
                lambda verb: _PLURAL_VERBS.get(verb[0], verb[0][:-1]),
                template,
            )
        pieces = _PIECES.split(template.replace("{", "{{").replace("}", "}}"))
        return "{}".join(pieces[::2]), [(slot[:-3].strip().lower(), slot[-2] == "X") for slot in pieces[1::2]]

    def _fill(self, lead: str, name: str) -> str:
        if lead == "to/for":
            return f"{'to' if name.partition(' ')[0].lower() in self.verbs else 'for'} {name}"
        head = _head(name)
        proper = self.capitals_are_proper and name[:1].isupper() and name.rpartition(" ")[2][:1].isupper()
        uncounted = head in _MASS or re.search(r"((?<!organ)(?<!mechan)(?<!pr)ism|ics|ware|[^hp]ology)$", head)
        if not lead or proper or uncounted or is_plural(name) or _DETERMINED.match(name):
            return name
        return f"{'an' if _TAKES_AN.match(name.lower()) else 'a'} {name}"
