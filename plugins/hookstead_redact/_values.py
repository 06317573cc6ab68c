"""The user's own secrets: whole, encoded, or with one end cut off."""

import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

MIN_LENGTH = 6
"""The minimum length of a configured secret. A shorter one would match ordinary text."""

CUT_AFTER = re.compile(r"\s?(?:…|\.\.\.|\[…\]|\[[^\]\n]{1,60} left out\.?\])")
"""What hookstead, and most programs, write where they have cut a text."""

_CUT_BEFORE = re.compile(r"(?:…|\.\.\.|\[…\]| left out\.?\])\s?\Z")
_MIN_MARKED, _MIN_UNMARKED = 8, 12


def encodings(values: Iterable[str]) -> set[str]:
    """Return each value as it is, on one line, escaped as in JSON or Python, and URL-encoded."""
    forms = set()
    for value in map(str.strip, values):
        if len(value) >= MIN_LENGTH:
            raw = value.encode(errors="surrogateescape")
            forms |= {value, " ".join(value.split()), repr(value)[1:-1]}
            forms |= {quote(raw, safe=""), quote_plus(raw)}
            forms |= {json.dumps(value, ensure_ascii=flag)[1:-1] for flag in (True, False)}
    return {form for form in forms if len(form) >= MIN_LENGTH}


def find(text: str, value: str) -> Iterator[tuple[int, int]]:
    if value[:_MIN_MARKED] not in text and value[-_MIN_MARKED:] not in text:
        return
    for start in _places(text, value):
        yield start, start + len(value)
    if len(value) > _MIN_MARKED:
        yield from _heads(text, value)
        yield from _tails(text, value)


def _places(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))


def _shared(one: str, other: str) -> int:
    """Return the length of the start that two texts share."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _heads(text: str, value: str) -> Iterator[tuple[int, int]]:
    """A value may begin with ordinary text, such as a folder. So there must be signs of a cut."""
    for start in _places(text, value[:_MIN_MARKED]):
        head = value[: _shared(text[start : start + len(value)], value)]
        end, length = start + len(head), len(head.rpartition("://")[2])
        if head == value:
            continue
        ends_in_word = value[len(head) - 1 : len(head) + 1].isalnum()
        is_broken_off = ends_in_word and not text[end : end + 1].isalnum()
        # Output that comes line by line has only the first lines of a value so far.
        lacks_lines = end == len(text) and head.endswith("\n")
        is_cut = length >= _MIN_UNMARKED and (is_broken_off or lacks_lines)
        if is_cut or (length >= _MIN_MARKED and CUT_AFTER.match(text, end)):
            yield start, start + len(head.rstrip())


def _tails(text: str, value: str) -> Iterator[tuple[int, int]]:
    for at in _places(text, value[-_MIN_MARKED:]):
        end = at + _MIN_MARKED
        start = end - _shared(text[max(0, end - len(value)) : end][::-1], value[::-1])
        if _CUT_BEFORE.search(text, max(0, start - 20), start):
            yield start, end
