"""What a client is told when no decision could be had. The clients fail open, so we do not.

The replies are data, since the launcher cannot import an adapter: `key` is the payload's key for
its event, `replies` has each event's choices, and `call` is the event before a tool call.
`observesUnless` is as on `ClientProtocol`.
"""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from . import packaged_path
from .results import with_text

NO_DECISION = "hookstead could not decide: <cause>"
_RESULT = re.compile(r"<result:(\w+)>")


def packaged(client: str) -> Any:
    """Return the data that comes with the launcher, for hook commands that carry none."""
    with contextlib.suppress(OSError, ValueError):
        return json.loads(Path(packaged_path(client)).read_bytes())
    return None


def explain(error: BaseException) -> str:
    if isinstance(error, TimeoutError | BlockingIOError):
        return "its daemon does not answer. Run `hookstead stop`; the next call starts a new one."
    if isinstance(error, OSError):
        return f"its daemon cannot be reached ({error}). Run `hookstead doctor`."
    return str(error)


def answer_without_decision(data: Any, payload: bytes, cause: str) -> str:
    key, parsed = data["key"], None
    with contextlib.suppress(ValueError, RecursionError):
        parsed = json.loads(payload)
    if not isinstance(parsed, dict):
        found = re.search(rb'"%b"\s*:\s*"([\w.]+)"' % re.escape(key).encode(), payload)
        parsed = {key: found and found[1].decode()}

    event, replies = parsed.get(key), data["replies"]
    if not (event and isinstance(event, str)):
        event = data["call"]  # It names no event, so answer as for a tool call, and fail closed.
    elif event not in replies and not is_observed(parsed, data["observesUnless"]):
        event = data["call"]
    for choice in replies.get(event, ()):
        with contextlib.suppress(LookupError, RecursionError):
            reply = _filled(choice, parsed, cause)
            return reply if isinstance(reply, str) else json.dumps(reply)
    return "{}"


def is_observed(payload: Any, unless: str | None) -> bool:
    """Say whether an undeclared event is only for observers: it lacks the key of a tool call."""
    for key in unless.split(".") if unless else ():
        if not (isinstance(payload, dict) and key in payload):
            return True
        payload = payload[key]
    return False


def _filled(template: Any, payload: dict[str, Any], cause: str) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, payload, cause) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, payload, cause) for value in template]
    if not isinstance(template, str):
        return template
    if not (found := _RESULT.fullmatch(template)):
        return template.replace("<cause>", cause)
    if withheld := with_text(
        payload[found[1]], f"The result was withheld. {_filled(NO_DECISION, payload, cause)}"
    ):
        return withheld
    raise LookupError("the result has no text")
