"""The daemon's log: JSON lines, with no token in them."""

import logging
import logging.handlers
import re
import sys
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import structlog

from ..._plugins.cache import PluginCache


class DaemonLog:
    """Takes over the process's logging."""

    def __init__(self, file: Path | None, secret: str, *, debug: bool) -> None:
        _log_as_json(file, secret, debug=debug)
        self.outputs = (1, 2)
        """The descriptors of the stdout and stderr that the process began with."""

    def mask_with(self, plugins: PluginCache) -> None:
        """Call it once the first plugins are loaded."""

    def close(self) -> None:
        """Give stdout and stderr back."""


def _log_as_json(file: Path | None, secret: str, *, debug: bool) -> None:
    """Send every log line to stderr, or to a rotated file, as one JSON object."""

    # A very short token would match all over the JSON, and is no secret anyway.
    secrets = re.compile(
        "|".join([r"hookstead_[\w-]{43}", *[re.escape(secret)] * (len(secret) > 7)])
    )

    def add_fields(_: object, __: str, line: MutableMapping[str, Any]) -> Any:
        return {**getattr(line["_record"], "fields", {}), **line}

    def without_secret(_: object, __: str, text: Any) -> Any:
        return secrets.sub("[token]", text)

    handler: logging.Handler = logging.StreamHandler(sys.stderr)
    if file:
        file.touch(0o600)
        handler = logging.handlers.RotatingFileHandler(file, maxBytes=10_000_000, backupCount=2)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                add_fields,
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper("iso"),
                structlog.processors.format_exc_info,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
                without_secret,
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)  # For example, a coroutine that a hook never awaited.
    ours = logging.getLogger("hookstead")
    ours.handlers, ours.propagate = [], True
    ours.setLevel(logging.DEBUG if debug else logging.INFO)
