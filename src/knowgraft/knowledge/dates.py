"""Dates, as English text writes them."""

import re
from datetime import date

MONTHS = "January February March April May June July August September October November December".split()
_MONTH = "(?:" + "|".join([*MONTHS, *(rf"{name[:3]}\.?" for name in MONTHS)]) + ")"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_YEAR = r"(?:1\d|20)\d\d"
_DATE = re.compile(
    r"(?=[0-3JFMASOND]|[4-9])(?<![\w.,$£€])"
    rf"(?:{_YEAR}-[01]\d-[0-3]\d|[0-3]?\d[./][0-3]?\d[./]{_YEAR}|{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?"
    rf"|{_MONTH} (?:{_DAY}(?: ?, | ))?{_YEAR}|{_MONTH} {_DAY}|{_YEAR}s?)(?!\w|[.,]\d)"
)
_DIGIT = re.compile(r"\d")
_BEFORE_DIGITS = len("September ")


def date_spans(text: str) -> list[tuple[int, int]]:
    # Every date has a digit near its start, and digits are far quicker to find.
    digit = _DIGIT.search(text)
    return [match.span() for match in _DATE.finditer(text, max(0, digit.start() - _BEFORE_DIGITS))] if digit else []


def spellings_of_date(written: str) -> list[str]:
    """The ways to write a date such as 1961-08-04, the usual one first; none for any other text."""
    try:
        day = date.fromisoformat(written[:10]) if re.fullmatch(r"\d{4}-\d\d-\d\d([T ]00:00:00Z?)?", written) else None
    except ValueError:
        return []
    if day is None:
        return []
    month = MONTHS[day.month - 1]
    return [f"{month} {day.day}, {day.year}", f"{day.day} {month} {day.year}", f"{month} {day.year}", str(day.year)]
