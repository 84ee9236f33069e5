"""A concept as the text that a model reads."""

import re

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import Taxonomy

_FIELD = re.compile(r"\{(\w*)\}")


def texts_of(taxonomy: Taxonomy, template: str) -> list[str]:
    """The filled template; the name alone for a concept that lacks something the template asks for."""
    pieces = _FIELD.split(template)
    asked = pieces[1::2]
    if not asked or not set(asked) <= {"name", "definition", "synonyms"}:
        raise KnowgraftError(
            f"The template {template!r} must use {{name}}, {{definition}} or {{synonyms}}, and no other field."
        )
    texts = []
    for name, definition, synonyms in zip(taxonomy.names, taxonomy.definitions, taxonomy.synonyms, strict=True):
        values = {"name": name, "definition": definition, "synonyms": ", ".join(sorted(synonyms))}
        pieces[1::2] = filled = [values[field] for field in asked]
        texts.append("".join(pieces) if all(filled) else name)
    return texts
