"""What a client is told when no decision could be had. The clients fail open, so we do not.

A call or a prompt is refused, and a result is withheld. A stop or an observed event goes through,
so that no client is trapped in a loop.
"""

import contextlib
import json
import re
from typing import Any

from .results import with_text


def explain(error: BaseException) -> str:
    if isinstance(error, TimeoutError | BlockingIOError):
        return "its daemon does not answer. Run `hookstead stop`; the next call starts a new one."
    if isinstance(error, OSError):
        return f"its daemon cannot be reached ({error}). Run `hookstead doctor`."
    return str(error)


def answer_without_decision(client: str, payload: bytes, cause: str) -> str:
    key = "hook" if client == "opencode" else "hook_event_name"
    parsed: Any = None
    with contextlib.suppress(ValueError, RecursionError):
        parsed = json.loads(payload)
    if not isinstance(parsed, dict):
        found = re.search(rb'"%b"\s*:\s*"([\w.]+)"' % key.encode(), payload)
        parsed = {key: found and found[1].decode()}

    reason = f"hookstead could not decide: {cause}"
    event = parsed[key] if isinstance(parsed.get(key), str) else ""
    if client == "opencode":
        return json.dumps(_opencode(event, reason))
    return json.dumps(_command_hook(client, event, parsed, reason))


def _opencode(hook: str, reason: str) -> dict[str, Any]:
    if hook in ("", "tool.execute.before", "chat.message", "shell.env"):
        return {"error": reason}
    if hook == "tool.execute.after":
        return {"output": f"The result was withheld. {reason}"}
    return {"warning": reason}


def _command_hook(client: str, event: str, payload: Any, reason: str) -> dict[str, Any]:
    withheld = f"The result was withheld. {reason}"
    # An event that cannot be told is taken for a call. At any other, this answer is void.
    if event in ("", "PreToolUse", "PreSkillShellCommand"):
        denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": event or "PreToolUse", **denial}}
    if event == "UserPromptSubmit":
        return {"decision": "block", "reason": reason}
    if event == "PostToolUse":
        with contextlib.suppress(RecursionError):
            if client == "claude-code" and (
                same := with_text(payload.get("tool_response"), withheld)
            ):
                return {"hookSpecificOutput": {"hookEventName": event, "updatedToolOutput": same}}
        return {"decision": "block", "reason": withheld}
    return {"systemMessage": reason} if event in ("SessionStart", "Stop") else {}
