"""Replaces the secrets in a text with placeholders."""

import functools
import re
from collections.abc import Iterable, Iterator

from . import _formats, _labelled, _private_keys, _shapes, _values

BUILT_IN = frozenset({*_formats.KINDS, *_shapes.KINDS, *_labelled.KINDS, _private_keys.KIND})
_CUSTOM = "custom"
KINDS = BUILT_IN | {_CUSTOM}

_PLACEHOLDER = re.compile(rf"\[REDACTED:(?:{'|'.join(sorted(KINDS))})\]")
_MAX_PASSES = 4

# Most strings are short and hold no keyword. For those, one combined search is fastest.
_SHORT_TEXT = 200
_KEYWORD = re.compile("|".join(map(re.escape, (*_private_keys.KEYWORDS, *_formats.KEYWORDS))))
_LOWER_KEYWORD = re.compile("|".join(map(re.escape, _labelled.KEYWORDS)))

Span = tuple[int, int, str]
"""The start, the end and the kind of a secret."""


class Redactor:
    """Finds and replaces the built-in kinds of secret, and the user's values and patterns."""

    def __init__(
        self,
        values: Iterable[str],
        patterns: Iterable[str],
        allow: Iterable[str],
        skip: Iterable[str],
    ) -> None:
        self._allow, self._skip = frozenset(allow), frozenset(skip)
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._values = _values.encodings(values)
        # Keys, names and paths come again at each commit.
        self._redact_short = functools.lru_cache(maxsize=1024)(self._redact)
        self._clean = ""
        """The latest long text that holds no secret. A result comes again as a message."""

    def redact(self, text: str) -> str:
        """Return the text with a placeholder for each secret. This is idempotent."""
        return self._redact(text) if len(text) > _SHORT_TEXT else self._redact_short(text)

    def _redact(self, text: str) -> str:
        if text == self._clean:
            return text
        # A placeholder can give its neighbour the word boundary that it lacked, so look again.
        for _ in range(_MAX_PASSES):
            spans = self._secrets(text)
            if not spans:
                self._clean = text if len(text) > _SHORT_TEXT else self._clean
                break
            pieces: list[str] = []
            done = 0
            for start, end, kind in spans:
                pieces += (text[done:start], f"[REDACTED:{kind}]")
                done = end
            text = "".join([*pieces, text[done:]])
        return text

    def kinds(self, text: str) -> set[str]:
        """Return the kinds of the placeholders that redacting the text would add."""
        return {kind for _, _, kind in self._secrets(text)}

    def _secrets(self, text: str) -> list[Span]:
        """Return the spans to replace, in order. Those that overlap become one."""
        found = self._wanted(text, self._find(text))
        if not found:
            return found
        # A token that is glued to a secret counts now: by the next pass, a pattern may have
        # replaced its prefix.
        for _, end, _ in found if self._patterns or self._values else ():
            found += self._wanted(text, _formats.starting_at(text, end))

        # Add existing placeholders as spans with no kind, so that a match inside one is dropped.
        found[:0] = [(*match.span(), "") for match in _PLACEHOLDER.finditer(text)]
        found.sort(key=lambda span: span[0])
        merged = found[:1]
        for start, end, kind in found:
            first, last, known = merged[-1]
            if start >= last:
                merged.append((start, end, kind))
            elif end > last:
                merged[-1] = first, end, known or kind
        return [span for span in merged if span[2]]

    def _wanted(self, text: str, spans: Iterable[Span]) -> list[Span]:
        return [
            (start, end, kind)
            for start, end, kind in spans
            if start < end and kind not in self._skip and text[start:end] not in self._allow
        ]

    def _find(self, text: str) -> Iterator[Span]:
        """Yield every match. Of those that start together, the first decides the kind."""
        # In ASCII a text is faster to search, and its lower case has the same offsets.
        ascii_text = text if text.isascii() else text.encode("ascii", "replace").decode()
        if len(text) > _SHORT_TEXT or _KEYWORD.search(text):
            yield from _private_keys.find(text)
            yield from _formats.find(text, ascii_text)
        if len(text) > _SHORT_TEXT or _LOWER_KEYWORD.search(text.lower()):
            yield from _labelled.find(text, ascii_text.lower())
        yield from _shapes.find(ascii_text)
        for pattern in self._patterns:
            group = pattern.groupindex.get("secret", 0)
            for match in pattern.finditer(text):
                yield *match.span(group), _CUSTOM
        for value in self._values:
            yield from ((start, end, _CUSTOM) for start, end in _values.find(text, value))
