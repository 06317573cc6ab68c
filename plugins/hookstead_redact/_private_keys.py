"""Private key blocks, whole or with either end cut off.

A key is a group of base64 lines next to a BEGIN or END marker. The text between the lines is
ignored: line numbers, diff signs, quotes and escaped newlines make no difference. A marker alone,
as in the source of a parser, is not a key.
"""

import re
from collections.abc import Iterator

KIND = "private-key"
KEYWORDS = ("PRIVATE KEY",)

_MAX_GAP = 200
_PIECE = re.compile(
    r"(?P<marker>----[- ](?:BEGIN|END) [A-Z0-9 ]{1,40}+-{4,5}+)"
    r"|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{32,}+={0,2}+"
)
_LAST_LINE = re.compile(
    r"""(?:\s|\\[nr]){1,20}+(?:\d{1,9}+[\t:→] ?)?+[A-Za-z0-9+/=]++(?=[\r\n\\"'.…]|\Z)"""
)
_MIXED = re.compile(r"[a-z][A-Z]++\d|\d[a-z]++[A-Z]|[A-Z]\d++[a-z]")


def find(text: str) -> Iterator[tuple[int, int, str]]:
    if "PRIVATE KEY" not in text:
        return
    for group in _groups(text):
        first, last = group[0], group[-1]
        marked = "PRIVATE KEY" in first[0] or "PRIVATE KEY" in last[0]
        if marked and any(_MIXED.search(piece[0]) for piece in group):
            short = None if last["marker"] else _LAST_LINE.match(text, last.end())
            yield first.start(), (short or last).end(), KIND


def _groups(text: str) -> Iterator[list[re.Match[str]]]:
    """Group the pieces that are close together. Markers are only ever at the ends of a group."""
    group: list[re.Match[str]] = []
    for piece in _PIECE.finditer(text):
        marker = piece["marker"] or ""
        if group and ("BEGIN " in marker or piece.start() - group[-1].end() > _MAX_GAP):
            yield group
            group = []
        group.append(piece)
        if "END " in marker:
            yield group
            group = []
    if group:
        yield group
