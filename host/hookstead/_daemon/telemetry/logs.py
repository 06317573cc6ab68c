"""The daemon's log: all that the process logs or prints, masked, as JSON lines."""

import contextlib
import ctypes
import functools
import io
import json
import logging
import logging.handlers
import os
import re
import sys
import threading
import time
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..._plugins.cache import PluginCache
from ..._values.masking import Mask, masked_whole, withhold
from .capture import Capture
from .log_masks import LOAD_SECONDS, POLL_SECONDS, LogMasks

_MAX_HELD = 1_000_000
_MAX_LINE = 2_000_000
_LABELS = frozenset({"logger", "plugin", "session", "point"})

_Line = dict[str, Any]


class DaemonLog:
    """Takes over the process's logging, its stdout and its stderr."""

    def __init__(self, file: Path | None, secret: str, *, debug: bool) -> None:
        self._masks, self._streams = LogMasks(), (sys.stdout, sys.stderr)
        _flush_streams()
        writer = _Writer(file, secret)
        self._captures = [
            Capture(descriptor, self._masks, functools.partial(writer.write_output, name))
            for descriptor, name in ((1, "stdout"), (2, "stderr"))
        ]
        self.outputs = (self._captures[0].original, self._captures[1].original)
        """The descriptors of the stdout and stderr that the process began with."""
        sys.stdout, sys.stderr = _Stream(1, self._masks), _Stream(2, self._masks)

        self._handler = _MaskingHandler(self._masks, writer)
        logging.basicConfig(handlers=[self._handler], level=logging.WARNING, force=True)
        logging.captureWarnings(True)  # For example, a coroutine that a hook never awaited.
        ours = logging.getLogger("hookstead")
        ours.handlers, ours.propagate = [], True
        ours.setLevel(logging.DEBUG if debug else logging.INFO)

    def mask_with(self, plugins: PluginCache) -> None:
        """Call it once the first plugins are loaded."""
        self._masks.plugins = plugins
        self._handler.write_held()

    def close(self) -> None:
        """Give stdout and stderr back. If no masks ever came, what was held back is withheld."""
        _flush_streams()
        sys.stdout, sys.stderr = self._streams
        _flush_streams()
        while self._captures:
            self._captures.pop().close()
        self._handler.write_held()


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # A plugin has closed it.
            stream.flush()
    ctypes.CDLL(None).fflush(None)  # C's own buffers, which would else be written at exit.


class _Stream(io.TextIOWrapper):
    """`sys.stdout` or `sys.stderr`."""

    def __init__(self, descriptor: int, masks: LogMasks) -> None:
        binary = os.fdopen(descriptor, "wb", closefd=False)
        super().__init__(binary, "utf-8", "backslashreplace", line_buffering=True)
        self._masks = masks

    def write(self, text: str, /) -> int:
        return len(text) if self._masks.are_running else super().write(text)


class _Writer:
    """Writes lines to a rotated file, or else to the process's first stderr."""

    def __init__(self, file: Path | None, secret: str) -> None:
        # A very short token would match all over the JSON, and is no secret anyway.
        owners = [re.escape(secret)] if len(secret) > 7 else []
        self._tokens = re.compile("|".join([r"hookstead_[\w-]{43}", *owners]))
        self._target: logging.Handler
        if file:
            file.touch(0o600)
            self._target = logging.handlers.RotatingFileHandler(
                file, maxBytes=10_000_000, backupCount=2
            )
        else:
            self._target = logging.StreamHandler(os.fdopen(os.dup(2), "w", closefd=False))
        # The usual report goes to stderr, so it would come back here, and fail again.
        self._target.handleError = lambda record: None  # type: ignore[method-assign]

    def write_output(self, stream: str, text: str) -> None:
        self.write({"event": text, "stream": stream}, "info", time.time())

    def write(self, line: _Line, level: str, created: float) -> None:
        timestamp = datetime.fromtimestamp(created, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        common = {"level": level, "timestamp": timestamp}
        text = self._tokens.sub("[token]", json.dumps(line | common, default=repr))
        if len(text) > _MAX_LINE:
            text = json.dumps({"event": f"A line was too long. It began: {text[:10_000]}"} | common)
        with contextlib.suppress(OSError):
            self._target.handle(logging.makeLogRecord({"msg": text}))


class _MaskingHandler(logging.Handler):
    """Masks every logger's records. Those that may need a loading plugin's masks are held back."""

    def __init__(self, masks: LogMasks, writer: _Writer) -> None:
        super().__init__()
        self._masks, self._writer = masks, writer
        self._lock = threading.RLock()
        self._held: list[tuple[_Line, str, float]] = []
        self._held_size = self._dropped = 0

    def handle(self, record: logging.LogRecord) -> bool:
        # Not `emit`, which runs under a lock: a slow mask would hold up every thread that logs.
        if self._masks.are_running:
            return False
        try:
            line = _line_of(record)
        except Exception:
            self.handleError(record)
            return False
        item = line, record.levelname.lower(), record.created
        needs_masks = not (
            self._masks.are_known and _is_from_host(line) and "exception" not in line
        )
        if not (needs_masks and self._masks.are_loading and self._hold(item)):
            self._write(*item)
        return True

    def _hold(self, item: tuple[_Line, str, float]) -> bool:
        """Return false if there is no room, and the masks that there are will have to do."""
        with self._lock:
            if self._held_size > _MAX_HELD:
                if self._masks.are_known:
                    return False
                self._dropped += 1
                return True
            self._held.append(item)
            self._held_size += len(str(item))
            if len(self._held) == 1 and self._masks.are_known:
                threading.Thread(target=self._wait_for_load, daemon=True).start()
        return True

    def _wait_for_load(self) -> None:
        deadline = time.monotonic() + LOAD_SECONDS
        while self._masks.are_loading and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self.write_held()

    def write_held(self) -> None:
        with self._lock:
            held, dropped = self._held, self._dropped
            self._held, self._held_size, self._dropped = [], 0, 0
        for item in held:
            self._write(*item)
        if dropped:
            notice = f"{dropped:,} lines that were logged during the start were left out."
            self._writer.write({"event": notice}, "warning", time.time())

    def _write(self, line: _Line, level: str, created: float) -> None:
        mask: Mask = self._masks.current()
        masked = masked_whole(line, mask)
        if mask is withhold:
            # The host's own words say what is wrong. A traceback may quote anything.
            keys = line.keys() - {"exception"} if _is_from_host(line) else _LABELS
            kept = {key: value for key, value in line.items() if key in keys}
            masked |= masked_whole(kept, self._masks.available)
        self._writer.write(masked, level, created)


def _line_of(record: logging.LogRecord) -> _Line:
    fields = getattr(record, "fields", None) if record.name == "hookstead" else None
    line = {"logger": record.name} if fields is None else dict(fields)
    line["event"] = record.getMessage()
    if record.exc_info and record.exc_info[1]:
        line["exception"] = "".join(traceback.format_exception(record.exc_info[1])).rstrip()
    if record.stack_info:
        line["stack"] = record.stack_info
    return line


def _is_from_host(line: _Line) -> bool:
    return "logger" not in line and "plugin" not in line
