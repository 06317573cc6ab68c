"""The host's log, as lines for a person."""

import logging
import re

from .console import Console

LOGGER = logging.getLogger("hookstead")


def _text(record: logging.LogRecord) -> str:
    message, fields = record.getMessage(), dict(getattr(record, "fields", {}))
    trace = fields.pop("exception", None)
    fields.pop("session", None)
    fields.pop("remedy", None)
    if fields.get("plugin") in re.findall(r"[\w-]+", message):
        del fields["plugin"]

    details = "".join(f" {key}={value}" for key, value in fields.items())
    line = f"{record.levelname.lower()}: {message}{details}"
    return f"{line}\n{trace}" if trace and LOGGER.isEnabledFor(logging.DEBUG) else line


def log_to_terminal(console: Console, *, debug: bool) -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            console.note(_text(record), "yellow")

    LOGGER.handlers, LOGGER.propagate = [Handler()], False
    LOGGER.setLevel(logging.DEBUG if debug else logging.WARNING)


def hide_stopped_calls() -> None:
    """Show no line for each stopped call: for a command whose output has them as events."""
    LOGGER.addFilter(lambda record: "remedy" not in getattr(record, "fields", {}))


def hide_repeats() -> None:
    """From now on, show each line once: for a command that simulates many sessions."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        was_seen = (text := _text(record)) in seen
        seen.add(text)
        return not was_seen

    LOGGER.addFilter(is_new)
