"""Reading the JSON in which Claude Code, its plugins and Codex declare their hooks."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from hookstead import InvalidError

from . import _matchers
from ._translation import Json

# By type of handler: the key that says what to run, and the default timeout in seconds.
_TYPES = {
    "command": ("command", 600.0),
    "http": ("url", 600.0),
    "prompt": ("prompt", 30.0),
    "agent": ("prompt", 60.0),
}
_SHORTER_TIMEOUTS = {"UserPromptSubmit": 30.0, "SessionEnd": 1.5}
_MAX_TIMEOUT = 86_000  # Must stay under HOOK_TIMEOUT.
_OUR_COMMAND = re.compile(r"""hookstead["']?\s+hook\b|hookstead_launcher|hookstead-hook""")
_OUR_URL = re.compile(r"\w+://[^/]+/hooks/claude-code/?(?:[?#]|$)")


@frozen(kw_only=True)
class HookSource:
    """A file of hooks."""

    client: str
    path: Path
    variables: Mapping[str, str] = field(factory=dict)
    """Variables that its hooks get on top of the session's environment."""
    allowed_urls: Sequence[object] | None = None
    """Patterns for the URLs that its HTTP hooks may call. `None` allows all."""
    header_variables: Sequence[object] | None = None
    """The variables that its HTTP hooks may send. `None` leaves that to each hook."""
    has_user_config: bool = False
    """Its plugin has options, whose values Claude Code keeps to itself."""


@frozen(kw_only=True)
class NativeHandler:
    """One entry in a file of hooks: what to run, and when."""

    source: HookSource
    event: str
    number: int = 0
    """Its position among the file's handlers for that event, from 1."""
    type: str
    target: str
    """The command, the URL or the prompt."""
    matcher: str = ""
    condition: str = ""
    timeout: float = 0.0
    options: Json = field(factory=dict)
    fault: str | None = None
    """Why it cannot run. A broken handler is kept, so that it fails whenever it matches."""

    @property
    def identity(self) -> tuple[str, ...]:
        """A key that is equal for duplicates of one hook."""
        plugin = self.source.variables.get("CLAUDE_PLUGIN_ROOT", "")
        return self.type, self.target, plugin, self.fault or ""

    @property
    def label(self) -> str:
        # Not a URL or a whole command, which can hold a token that the model must not read.
        return f"{self.event} #{self.number} in {self.source.path}"


def read_object(path: Path) -> Json:
    """Return a JSON file's object; an empty one if there is no such file."""
    try:
        content = path.read_bytes()
        data = json.loads(content) if content.strip() else {}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidError(f"{path} cannot be read: {error}. Fix it.") from None
    if not isinstance(data, dict):
        raise InvalidError(f"{path} must hold a JSON object. Fix it.")
    return data


def handlers_in(document: Json, source: HookSource) -> Iterator[NativeHandler]:
    """Yield a document's handlers, except those that call hookstead itself."""
    hooks = document.get("hooks") or {}
    if not isinstance(hooks, dict):
        raise InvalidError(f'In {source.path}, "hooks" must be an object of events. Fix it.')
    for event, groups in hooks.items():
        for number, handler in enumerate(_handlers(source, event, groups), start=1):
            if not _is_ours(handler):
                yield evolve(handler, number=number)


def _handlers(source: HookSource, event: str, groups: Any) -> Iterator[NativeHandler]:
    for group in groups if isinstance(groups, list) else [None]:
        match group:
            case {"hooks": list(entries), **rest}:
                yield from (_handler(source, event, rest.get("matcher"), e) for e in entries)
            case _:
                fault = 'each event takes a list of {"matcher": ..., "hooks": [...]}.'
                yield NativeHandler(source=source, event=event, type="", target="", fault=fault)


def _handler(source: HookSource, event: str, matcher: Any, entry: Any) -> NativeHandler:
    entry = entry if isinstance(entry, dict) else {}
    type, matcher, condition = str(entry.get("type")), matcher or "", entry.get("if") or ""
    key, default = _TYPES.get(type, ("", 0.0))
    target = entry.get(key)
    handler = NativeHandler(
        source=source, event=event, type=type, target=str(target), options=entry
    )

    for pattern in (matcher, condition):
        if not isinstance(pattern, str) or not _matchers.is_valid(pattern):
            return evolve(handler, fault=f"{pattern!r:.80} is no name, rule or regular expression.")
    handler = evolve(handler, matcher=matcher, condition=condition)
    if type not in _TYPES:
        return evolve(handler, fault=f"its type is {type!r:.40}, not one of {', '.join(_TYPES)}.")
    if not isinstance(target, str) or not target.strip():
        return evolve(handler, fault=f'it needs a "{key}" string.')
    if entry.get("shell") == "powershell" and "args" not in entry:
        return evolve(handler, fault='native runs commands in bash. Call pwsh with "args".')

    timeout = entry.get("timeout", min(default, _SHORTER_TIMEOUTS.get(event, default)))
    if not isinstance(timeout, int | float) or not timeout > 0:
        return evolve(handler, fault='its "timeout" must be a number of seconds above 0.')
    if type == "command" and isinstance(entry.get("args"), list):
        target = " ".join(_word(str(word)) for word in (target, *entry["args"]))
    return evolve(handler, target=target, timeout=min(timeout, _MAX_TIMEOUT))


def _word(text: str) -> str:
    """Quote one word of a command that has `args`. Only Claude Code's placeholders expand."""
    pieces = re.split(r"(\$\{CLAUDE_\w+\})", text)
    return "".join(
        f'"{piece}"' if index % 2 else shlex.quote(piece) for index, piece in enumerate(pieces)
    )


def _is_ours(handler: NativeHandler) -> bool:
    if handler.type == "http":
        return bool(_OUR_URL.match(handler.target))
    return handler.type == "command" and bool(_OUR_COMMAND.search(handler.target))
