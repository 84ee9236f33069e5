"""The methods, and for each which facts count as taught and under which wordings they are asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from knowgraft.formats.options import relation_name
from knowgraft.inject.material import Material
from knowgraft.inject.outcome import GRAPH_ONLY, TAUGHT, UNTAUGHT
from knowgraft.knowledge.facts import Fact
from knowgraft.knowledge.wordings import plain_template, relation_words, subject_first

_BLANKS = ("masked", "encoder-decoder")


@dataclass(frozen=True)
class Method:
    kinds: tuple[str, ...]  # of model
    epochs: float
    rate: float  # at a width of 768
    needs_text: bool = True
    needs_links: bool = True
    grafts: bool = False


METHODS = {
    "random": Method(_BLANKS, 8, 1e-4, needs_links=False),
    "phrase": Method(_BLANKS, 8, 1e-4, needs_links=False),
    "entity": Method(_BLANKS, 8, 1e-4),
    "salient": Method(_BLANKS, 8, 1e-4, needs_links=False),
    "replace": Method(("masked",), 8, 1e-4),
    "triples": Method((*_BLANKS, "causal"), 12, 1e-4, needs_text=False),
    "align": Method(("masked",), 0, 0, needs_text=False, grafts=True),
    "fuse": Method(("masked",), 8, 1e-3, grafts=True),
    "knowbert": Method(("masked",), 8, 1e-3, grafts=True),
}


def worded(facts: Sequence[Fact]) -> list[Fact]:
    return [fact if fact.templates else replace(fact, templates=(plain_template(fact.relation),)) for fact in facts]


def split_wordings(
    facts: Sequence[Fact], tested: dict[str, tuple[str, ...]], causal: bool
) -> tuple[list[Fact], list[Fact]]:
    """The facts as they are trained on, and as they are asked. No template is in both.

    Asked are the `tested` templates; or else the last of three or more; or else one made from the relation's name.
    """
    trained, asked = [], []
    for fact in worded(facts):
        usable = [each for each in fact.templates if not causal or subject_first(each)]
        held = tested.get(relation_name(fact.relation)) or tuple(usable[-1:] * (len(usable) > 2))
        rest = tuple(each for each in fact.templates if _bare(each) not in map(_bare, held))
        if not (held and rest):
            held, rest = (f'For [X], the answer to "{relation_words(fact.relation)}" is [Y].',), fact.templates
        trained.append(replace(fact, templates=rest))
        asked.append(replace(fact, templates=held))
    return trained, asked


def _bare(template: str) -> str:
    return "".join(filter(str.isalnum, template.lower()))


def groups_in_text(
    material: Material, tested: dict[str, tuple[str, ...]], with_vectors: set[str] | None
) -> dict[str, list[Fact]]:
    """A fact is taught if a passage mentions both its ends. `with_vectors` are the names of entities that have one."""
    stated, groups = material.names_stated(), dict[str, list[Fact]]({TAUGHT: [], GRAPH_ONLY: [], UNTAUGHT: []})
    for fact in worded(material.knowledge.facts.facts if material.knowledge else ()):
        has_vector = with_vectors is not None and fact.subject in with_vectors
        in_text = (fact.subject, fact.object) in stated or (has_vector and not material.passages)
        asked = replace(fact, templates=tested.get(relation_name(fact.relation), fact.templates))
        groups[TAUGHT if in_text else GRAPH_ONLY if has_vector else UNTAUGHT].append(asked)
    return groups
