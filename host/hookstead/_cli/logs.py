"""The host's log, as lines for a person."""

import logging

from .console import Console

LOGGER = logging.getLogger("hookstead")


class _Handler(logging.Handler):
    def __init__(self, console: Console, *, tracebacks: bool) -> None:
        super().__init__()
        self._console, self._tracebacks = console, tracebacks

    def emit(self, record: logging.LogRecord) -> None:
        text, fields = record.getMessage(), dict(getattr(record, "fields", {}))
        trace = fields.pop("exception", None)
        fields.pop("session", None)
        if text.startswith((f"{fields.get('plugin')} ", f"{fields.get('plugin')}:")):
            fields.pop("plugin", None)

        details = "".join(f" {key}={value}" for key, value in fields.items())
        self._console.note(f"{record.levelname.lower()}: {text}{details}", "yellow")
        if trace and self._tracebacks:
            self._console.note(trace)


def log_to_terminal(console: Console, *, debug: bool) -> None:
    LOGGER.handlers, LOGGER.propagate = [_Handler(console, tracebacks=debug)], False
    LOGGER.setLevel(logging.DEBUG if debug else logging.WARNING)


def drop_repeats() -> None:
    """From now on, show each line once: for a command that plays many sessions."""
    seen: set[tuple[str, object]] = set()

    def is_new(record: logging.LogRecord) -> bool:
        line = record.getMessage(), getattr(record, "fields", {}).get("plugin")
        was_seen = line in seen
        seen.add(line)
        return not was_seen

    LOGGER.addFilter(is_new)
