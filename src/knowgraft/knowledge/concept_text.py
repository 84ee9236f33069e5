"""A concept as the text that a model reads."""

import re

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge.taxonomy import Taxonomy

NAME_AND_DEFINITION = "{name}: {definition}"
_FIELD = re.compile(r"\{(\w*)\}")
_ALTERNATIVES = re.compile(r"/|,|&| - ")
_CLOSING = {"(": ")", "[": "]", '"': '"', "'": "'", "\u201c": "\u201d"}


def concept_texts(taxonomy: Taxonomy, template: str, definition_words: int | None = None) -> list[str]:
    """The filled template; a field that a concept lacks is left out, with the text that joins it to the others.

    With `definition_words`, a definition is cut to so many.
    """
    pieces = _FIELD.split(template)
    asked = pieces[1::2]
    if not asked or not set(asked) <= {"name", "definition", "synonyms"}:
        raise KnowgraftError(
            f"The template {template!r} must use {{name}}, {{definition}} or {{synonyms}}, and no other field."
        )
    texts = []
    for name, definition, synonyms in zip(taxonomy.names, taxonomy.definitions, taxonomy.synonyms, strict=True):
        if definition_words is not None:
            definition = " ".join(definition.split()[:definition_words])
        values = {"name": name, "definition": definition, "synonyms": ", ".join(sorted(synonyms))}
        filled = [values[field] for field in asked]
        if not any(filled):
            filled[0] = name
        texts.append(_joined(pieces[::2], filled))
    return texts


def name_parts(name: str) -> list[str]:
    """The alternatives in a name such as "Gloves/Mittens". A name without any gives none."""
    parts = map(str.strip, _ALTERNATIVES.split(name))
    return [part for part in parts if len(part) > 2 and part != name]


def _joined(fixed: list[str], values: list[str]) -> str:
    """`fixed` is the text before each value, and after the last. The first and the last of these always stay."""
    text = fixed[0]
    closing = ""
    has_value = False
    for joint, value in zip(fixed, values, strict=False):
        joint = joint.removeprefix(closing)
        if value:
            text += joint + value if has_value else value
            has_value = True
        # A bracket that opens before a missing value takes its partner with it.
        closing = "" if value else _CLOSING.get(joint[-1:], "")
    return text + fixed[-1].removeprefix(closing)
