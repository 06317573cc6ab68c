"""Reading a script. All of it is checked at once, so that no turn fails half way."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any

from attrs import frozen

from hookstead import InvalidError, ModelReply, ToolCall, Usage

_MAX_BYTES = 64_000_000
_MAX_DELAY = 86_400
_MAX_TOKENS = 10**12
_EXAMPLE = '{"text": "Done."} or {"tool_calls": [{"name": "shell", "args": {"command": "ls"}}]}'


@frozen
class ScriptLine:
    number: int
    reply: ModelReply
    delay: float


@frozen
class ReplyScript:
    """A parsed script file."""

    path: str
    digest: str
    lines: tuple[ScriptLine, ...]


def read_script(path: str) -> ReplyScript:
    text = _read_text(path)
    lines = []
    for number, source in enumerate(text.split("\n"), start=1):
        if not source.strip():
            continue
        try:
            lines.append(_line(number, json.loads(source)))
        except json.JSONDecodeError as error:
            raise InvalidError(
                f"{path}, line {number}: Not valid JSON at column {error.colno} ({error.msg}). "
                f"Write each reply on one line, such as {_EXAMPLE}."
            ) from None
        except RecursionError:
            raise InvalidError(f"{path}, line {number}: Nested too deeply. Flatten it.") from None
        except ValueError as error:
            raise InvalidError(f"{path}, line {number}: {error}") from None

    if not lines:
        raise InvalidError(f"The script {path} is empty. Add a line such as {_EXAMPLE}.")
    return ReplyScript(path, hashlib.sha256(text.encode()).hexdigest()[:16], tuple(lines))


def _read_text(path: str) -> str:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InvalidError(f"Cannot read the script {path}: {cause}. Check the path.") from None
    if len(data) > _MAX_BYTES:
        raise InvalidError(f"The script {path} is over {_MAX_BYTES:,} bytes. Split it.")

    encoding = json.detect_encoding(data)
    try:
        return io.StringIO(data.decode(encoding), newline=None).read()
    except UnicodeDecodeError as error:
        number = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InvalidError(
            f"{path}, line {number}: Not valid {error.encoding}. Save the file as UTF-8."
        ) from None


def _line(number: int, value: object) -> ScriptLine:
    fields = _fields(value, "reply", text="", tool_calls=[], delay=0.0, usage={})
    if not 0 <= fields["delay"] <= _MAX_DELAY:
        raise InvalidError(f'"delay" must be from 0 to {_MAX_DELAY:,} seconds.')
    calls = tuple(_call(each) for each in fields["tool_calls"])
    reply = ModelReply(fields["text"], calls, usage=_usage(fields["usage"]))
    return ScriptLine(number, reply, fields["delay"])


def _usage(value: object) -> Usage:
    counts = _fields(value, "usage", input_tokens=0, output_tokens=0, cached_tokens=0)
    for key, count in counts.items():
        if not (isinstance(count, int) and 0 <= count <= _MAX_TOKENS):
            raise InvalidError(f'"{key}" must be a whole number from 0 to {_MAX_TOKENS:,}.')
    if counts["cached_tokens"] > counts["input_tokens"]:
        raise InvalidError('"cached_tokens" is a part of "input_tokens", so it cannot be more.')
    return Usage(**counts)


def _call(value: object) -> ToolCall:
    fields = _fields(value, "call", id="", name="", args={})
    if not fields["name"]:
        raise InvalidError('A call needs the "name" of a tool.')
    return ToolCall(**fields)


def _fields(value: object, what: str, /, **defaults: object) -> dict[str, Any]:
    """Return an object's fields over their defaults. Each must have its default's JSON type."""
    if not isinstance(value, dict):
        raise InvalidError(f"A {what} must be an object, not {_kind(value)}. Write {_EXAMPLE}.")
    for key, item in value.items():
        if key not in defaults:
            raise InvalidError(f"A {what} has no key {key!r:.60}. Use: {', '.join(defaults)}.")
        if _kind(item) != _kind(defaults[key]):
            raise InvalidError(f'"{key}" must be {_kind(defaults[key])}, not {_kind(item)}.')
    return defaults | value


def _kind(value: object) -> str:
    kinds = {str: "a string", int: "a number", float: "a number", list: "a list", dict: "an object"}
    return kinds.get(type(value)) or json.dumps(value)
