"""Telling the user of hooks that rely on something that only their own client does."""

import contextlib
import json
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from . import _selection
from ._context import NativeContext
from ._events import FROM_HOOK_POINTS
from ._hook_files import NativeHandler

_FIRED = {*FROM_HOOK_POINTS, "Notification", "PermissionRequest", "PostCompact"}
_MANAGED_SETTINGS = (
    Path("/etc/claude-code/managed-settings.json"),
    Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
)


def tell(ctx: NativeContext) -> None:
    """Give one notice for each limitation, however many hooks meet it."""
    if ctx.session.parent:
        return
    declared = _selection.declared(ctx).handlers
    handlers = [each for each in declared if ctx.runs_hooks_of(each.source.client)]
    if events := sorted({each.event for each in handlers} - _FIRED):
        ctx.thread.notify(
            f"native does not fire {', '.join(events):.500}. Such hooks run only if the calling "
            "client sends that event, and cannot block it."
        )

    labels = defaultdict(list)
    for handler in handlers:
        for limitation in _limitations_of(handler):
            labels[limitation].append(handler.label)
    for limitation, (first, *others) in labels.items():
        more = f", and {len(others)} more" if others else ""
        ctx.thread.notify(f"{limitation} This affects the hook {first}{more}.")

    for path in filter(_declares_hooks, _unread_files(ctx)):
        ctx.thread.notify(
            f"native does not read the hooks in {path}. To run them here, copy them to "
            "Claude Code's settings.json or Codex's hooks.json."
        )


def _limitations_of(handler: NativeHandler) -> Iterator[str]:
    event, matcher = handler.event, handler.matcher
    if handler.options.get("asyncRewake") is True:
        yield 'native wakes no idle agent. It waits for an "asyncRewake" hook, unless it is async.'
    if handler.options.get("once") is True:
        yield 'native runs a "once" hook once in a session, though Claude Code runs it each time.'
    if handler.source.has_user_config:
        yield "native cannot give a Claude plugin's hooks the values of its userConfig."
    if event == "Notification" and matcher not in ("", "*", ".*") and "permission" not in matcher:
        yield "The only Notification that native fires is permission_prompt."
    if event in ("PreCompact", "PostCompact") and matcher in ("auto", "manual"):
        yield "native reports each summary as auto, even one that was asked for."


def _unread_files(ctx: NativeContext) -> Iterator[Path]:
    if ctx.runs_hooks_of("claude-code"):
        yield from _MANAGED_SETTINGS
    if ctx.runs_hooks_of("codex"):
        yield from (path.with_name("config.toml") for path in ctx.hook_files("codex"))


def _declares_hooks(path: Path) -> bool:
    loads = tomllib.loads if path.suffix == ".toml" else json.loads
    with contextlib.suppress(OSError, ValueError, RecursionError):  # Its client reports that.
        match loads(path.read_text("utf-8")):
            case {"hooks": dict(events)}:  # Codex keeps a table of its own among the events.
                return any(isinstance(groups, list) and groups for groups in events.values())
    return False
