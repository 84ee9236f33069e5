"""The blank in a text that a user typed."""

import re

from knowgraft.errors import KnowgraftError

_BLANK = re.compile(r"\[(?:MASK|Y)\]|<(?:mask|extra_id_0)>|_{3,}", re.IGNORECASE)


def around_blank(text: str) -> tuple[str, str]:
    """What comes before it, and after it. A text without one has it at the end, after one space."""
    if not _BLANK.sub("", text).strip():
        raise KnowgraftError("The text is empty. Give a sentence such as 'Ravens can [MASK].'")
    before, *after = _BLANK.split(text.strip())
    if len(after) > 1:
        raise KnowgraftError(f"{text[:80]!r} has {len(after)} blanks. Leave one, and fill in the others.")
    return (before, after[0]) if after else (before + " ", "")
