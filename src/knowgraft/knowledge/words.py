"""Text as words that can be compared."""

import re
import unicodedata
from functools import lru_cache

Words = tuple[str, ...]

STOP = "."
# Chinese and Japanese have no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+|[,;:.()]")
_ASCII_WORD = re.compile("[a-z0-9]+|[,;:.()]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_CAMEL = re.compile("(?<=[a-z])(?=[A-Z][a-z])")


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    if not word[0].isalnum():
        return STOP
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "shes", "ches", "xes")):
        return word[:-2]
    return word[:-1] if len(word) > 3 and word[-1] == "s" and word[-2] not in "siu" else word


def words_of(text: str) -> Words:
    """Without case, accents or plural endings. Punctuation that ends a phrase is `STOP`."""
    spaced = text if text.islower() else apart(text)
    if spaced.isascii():  # the same words, in a third of the time
        return tuple(map(_stem, _ASCII_WORD.findall(spaced.lower())))
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", spaced)).casefold()
    return tuple(map(_stem, _WORD.findall(plain)))


def name_words(name: str) -> Words:
    words = words_of(name)
    return tuple(word for word in words if word != STOP) if STOP in words else words


def written_words(text: str) -> list[str]:
    return _WORD.findall(apart(text))


def apart(text: str) -> str:
    """With spaces between the words of CamelCase."""
    return _CAMEL.sub(" ", text)
