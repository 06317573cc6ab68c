"""The payloads that Copilot sends to a project's Claude Code hooks.

They have Claude Code's names for events, keys and tools, but Copilot's own arguments and results.
"""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from hookstead import InvalidError
from hookstead.adapters import Payload, text_at

_EVENTS = {"UserPromptSubmit": "userPromptSubmitted", "Stop": "agentStop"}
_KEYS = {
    "hook_event_name": "hook_event_name",
    "stop_hook_active": "stop_hook_active",
    "tool_input": "toolArgs",
    "last_assistant_message": "response",
}
_TOOLS = {
    "Bash": "bash",
    "Read": "view",
    "Write": "create",
    "Edit": "edit",
    "Grep": "grep",
    "Glob": "glob",
    "WebFetch": "web_fetch",
    "WebSearch": "web_search",
    "Agent": "task",
}


def is_from_copilot(payload: Payload) -> bool:
    """Tell by the payload alone: a Claude Code that Copilot has started inherits its variables.

    Claude Code sends no timestamp, and always names a transcript of its own.
    """
    transcript = str(payload.get("transcript_path", "/events.jsonl"))
    is_timed = "timestamp" in payload and "tool_use_id" not in payload
    return is_timed and transcript.endswith("/events.jsonl")


def in_own_form(payload: Payload) -> Payload:
    """Return a payload as Copilot's own hook would get it."""
    event = text_at(payload, "hook_event_name") or text_at(payload, "hookName")
    if not event and "parent_agent_id" in payload and "agentName" in payload:
        event = "SubagentStart"  # This one names no event.
    if event[:1].islower() or not event:
        return {**payload, "hook_event_name": event}

    own = _with_own_keys(payload)
    own["hook_event_name"] = _EVENTS.get(event, event[0].lower() + event[1:])
    if isinstance(own.get("timestamp"), str):
        own["timestamp"] = _milliseconds(own["timestamp"])
    if isinstance(own.get("toolResult"), dict):
        own["toolResult"] = _with_own_keys(own["toolResult"])
    if name := text_at(own, "toolName"):
        is_patch = name == "Edit" and isinstance(own.get("toolArgs"), str)
        own["toolName"] = "apply_patch" if is_patch else _TOOLS.get(name, name)
    return own


def _with_own_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    return {_KEYS.get(key) or _camel_case(key): value for key, value in table.items()}


def _camel_case(key: str) -> str:
    return re.sub("_([a-z])", lambda found: found[1].upper(), key)


def _milliseconds(time: str) -> int:
    try:
        return round(datetime.fromisoformat(time).timestamp() * 1000)
    except ValueError:
        raise InvalidError(f"The payload's timestamp, {time!r:.60}, is not a time.") from None
