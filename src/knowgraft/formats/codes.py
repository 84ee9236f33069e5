"""Classifications whose codes hold the hierarchy: 01.1.2, NAICS, A01.1."""

import re
from collections.abc import Iterator

MAX_RANGE = 100
_RANGE = re.compile(r"(\d+)\s*[-\u2013]\s*(\d+)")
_SEPARATOR = re.compile(r"[.\-/_ ]")


def parents_of(codes: list[str], called_codes: bool) -> dict[str, str]:
    """Each code's parent: the longest other code that it extends. Empty if these are mere row numbers."""
    distinct = list(filter(None, dict.fromkeys(codes)))
    separated = any("." in code or (_SEPARATOR.search(code) and not _span(code)) for code in distinct)
    if not separated and (not called_codes or _is_a_count(distinct)):
        return {}
    padded = not separated and len({len(code) for code in distinct}) == 1
    # In codes of one width (UNSPSC, CPV), a general class ends in zeros.
    stems = {(_unpadded(code) if padded else code.rstrip(".")): code for code in distinct}
    owners = {covered: code for code in distinct if not separated for covered in _span(code)} | stems
    # 1.10 is not below 1.1; but where parts have a fixed width (01.11 in NACE, A01.1 in ICD), it is.
    within_parts = not separated or any(re.match(r"0\d|[A-Z]\d\d", code) for code in distinct)
    counted = separated and _counts_past_nine(set(stems))
    parents = {}
    for stem, code in stems.items():
        if not separated and _span(code):
            continue
        prefixes = _prefixes(stem, within_parts and not counted)
        if parent := next((owners[prefix] for prefix in prefixes if prefix in owners), None):
            parents[code] = parent
    return parents


def _is_a_count(codes: list[str]) -> bool:
    numbers = {int(code) for code in codes if code.isdecimal() and len(code) < 10 and code == str(int(code))}
    return len(numbers) == len(codes) > 0 and len(numbers) > 0.9 * (max(numbers) - min(numbers) + 1)


def _counts_past_nine(codes: set[str]) -> bool:
    return any(code.endswith(".10") and code[:-2] + "9" in codes and code[:-2] + "90" not in codes for code in codes)


def _unpadded(code: str) -> str:
    stem = code.rstrip("0")
    return stem + "0" * (len(stem) % 2 if len(code) % 2 == 0 and len(code) > 4 else 0)


def _span(code: str) -> list[str]:
    """The codes in a range such as 31-33."""
    match = _RANGE.fullmatch(code)
    if not match or len(match[1]) != len(match[2]) or len(match[1]) < 2 or len(match[1]) > 9:
        return []
    low, high = int(match[1]), int(match[2])
    return [str(number).zfill(len(match[1])) for number in range(low, high + 1)] if 0 < high - low < MAX_RANGE else []


def _prefixes(code: str, within_parts: bool) -> Iterator[str]:
    for end in range(len(code) - 1, 0, -1):
        if within_parts or not (code[end].isdigit() and code[end - 1].isdigit()):
            yield code[:end]


def without_footnote_marks(names: list[str]) -> list[str]:
    """NAICS marks many titles with a raised T, which exports turn into a last letter."""
    marked = re.compile(r"(?<=[a-z)]) ?T$")
    if sum(bool(marked.search(name)) for name in names) < max(2, len(names) / 10):
        return names
    return [marked.sub("", name) for name in names]
