"""Tokens that have no prefix, or too common a one, and are known by their whole shape."""

import re
from collections.abc import Iterator

from ._heuristics import is_random

# The kind, the token's head, and the rest. The rest starts with a literal, which `re` finds fast.
_SHAPES = (
    ("telegram-token", r"\d{6,16}", r":(?<=\d{6}:)(?![\da-f-]{34})[\w-]{34,36}+(?![\w-])"),
    ("discord-token", r"[MNO][A-Za-z0-9]{22,27}", r"\.[\w-]{6}\.[\w-]{27,}+"),
    ("1password-key", "A3", r"-(?<=A3-)[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}"),
    ("azure-secret", r"[\w.~-]{3}\d", r"Q~[\w.~-]{31,34}+"),
    ("cloudflare-key", r"v1\.0", r"-(?<=v1\.0-)[a-f0-9]{24}-[a-f0-9]{146,}+"),
    ("airtable-token", r"pat[A-Za-z0-9]{14}", r"\.[a-f0-9]{64}"),
    ("mailchimp-key", r"[a-f0-9]{32}", r"-us\d\d?+"),
)

KINDS = frozenset(kind for kind, _, _ in _SHAPES)
_MIN_LENGTH, _MAX_HEAD = 36, 32

# A head starts a word, or follows an escape, a colour code or the `bot` of Telegram's URLs.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]|[\d\[][mK])|(?<=%[0-9A-F]{2}|bot))"
_END = r"(?![A-Za-z0-9])"
_PATTERNS = [
    (kind, re.compile(rf"{_START}{head}\Z", re.ASCII), re.compile(rest + _END, re.ASCII))
    for kind, head, rest in _SHAPES
]


def find(text: str) -> Iterator[tuple[int, int, str]]:
    if len(text) < _MIN_LENGTH:
        return
    for kind, head, rest in _PATTERNS:
        for match in rest.finditer(text):
            start = head.search(text, max(0, match.start() - _MAX_HEAD), match.start())
            if start and is_random(text[start.start() : match.end()]):
                yield start.start(), match.end(), kind
