"""The mask for the journal, events and logs."""

import threading
from collections.abc import Callable

from ._redactor import Redactor

_MAX_REMEMBERED = 200


class Mask:
    """A mask has no caller, so it remembers the values that the latest callers' variables had."""

    def __init__(self, redactor_for: Callable[[frozenset[str]], Redactor]) -> None:
        self._redactor_for, self._redactor = redactor_for, redactor_for(frozenset())
        self._values: list[str] = []
        self._lock = threading.Lock()

    def __call__(self, text: str) -> str:
        return self._redactor.redact(text)

    def remember(self, values: frozenset[str]) -> None:
        with self._lock:
            if not values.issubset(self._values):
                earlier = [value for value in self._values if value not in values]
                self._values = [*values, *earlier[:_MAX_REMEMBERED]]
                self._redactor = self._redactor_for(frozenset(self._values))
