"""A response body as JSON values: server-sent events, or the one document sent in their place.

The existing SSE libraries keep a line of any length in memory, and drop what is not a valid event.
"""

import codecs
import json
from collections.abc import Iterator

from hookstead import ModelError

from ._errors import TransientError

DONE = "[DONE]"
_MAX_EVENT = 16_000_000


class SSEDecoder:
    """Turns chunks of a response body into JSON values."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._after_cr = False
        self._data = bytearray()
        self._is_error = False
        self._is_document: bool | None = None
        """Unknown until the first line that is not blank."""

    def feed(self, chunk: bytes) -> Iterator[object]:
        for part in chunk.splitlines(keepends=True):
            after_cr, self._after_cr = self._after_cr, part.endswith(b"\r")
            if after_cr and part == b"\n":
                continue
            self._line += part
            if len(self._line) + len(self._data) > _MAX_EVENT:
                raise ModelError(f"One piece of the reply is over {_MAX_EVENT:,} bytes")
            if part.endswith((b"\r", b"\n")):
                yield from self._end_line()

    def close(self) -> Iterator[object]:
        if self._line:
            yield from self._end_line()
        if self._data:
            yield from self._parse()
        if self._data:
            raise TransientError("The reply ended in the middle of its JSON")

    def _end_line(self) -> Iterator[object]:
        line = bytes(self._line).removeprefix(codecs.BOM_UTF8).strip()
        self._line.clear()
        if line and self._is_document is None:
            if line.startswith(b"<"):
                raise ModelError("The reply is a web page. Check the base URL")
            self._is_document = line.startswith((b"{", b"["))

        if self._is_document:
            self._data += line + b"\n"
        elif line:
            yield from self._field(line)
        else:
            yield from self._end_event()

    def _field(self, line: bytes) -> Iterator[object]:
        name, _, value = line.partition(b":")
        value = value.strip()
        if name == b"event":
            self._is_error = value == b"error"
        elif name in (b"data", b"error") and value:
            self._is_error |= name == b"error"
            is_first = not self._data
            self._data += value + b"\n"
            # Some servers leave out the blank line that should end an event.
            if is_first:
                yield from self._parse()

    def _end_event(self) -> Iterator[object]:
        if self._data:
            yield from self._parse()
        if self._data:
            text = self._data.decode(errors="replace")
            raise ModelError(text if self._is_error else f"The reply is not JSON: {text}")
        self._is_error = False

    def _parse(self) -> Iterator[object]:
        """Yield the buffered data as a value if it is complete JSON; otherwise keep it."""
        text = self._data.decode(errors="replace").strip()
        try:
            value = DONE if text == DONE else json.loads(text, strict=False)
        except (ValueError, RecursionError):
            return
        self._data.clear()
        is_marked = isinstance(value, dict) and value.get("error")
        yield {"error": value or text} if self._is_error and not is_marked else value
