"""The protocol that Claude Code and Codex share. Where they differ, their own modules say so."""

from collections.abc import Callable, Mapping
from typing import Any

from hookstead_launcher.results import text_of

from .._values.calls import ToolCall, ToolResult
from .._values.ids import new_id
from .exchange import HookRequest, HookResponse, Moment, Payload, text_at
from .views import checked_folder

Reply = dict[str, Any]

_MOMENTS: Mapping[str, tuple[Moment, str]] = {
    "SessionStart": ("start", "source"),
    "SubagentStart": ("start", "source"),
    "SessionEnd": ("end", "reason"),
    "UserPromptSubmit": ("prompt", "prompt"),
    "PreToolUse": ("call", ""),
    "PreSkillShellCommand": ("call", ""),
    "PostToolUse": ("result", ""),
    "PostToolUseFailure": ("result", ""),
    "Stop": ("stop", "last_assistant_message"),
    "SubagentStop": ("stop", "last_assistant_message"),
    "PreCompact": ("compact", ""),
    "Interrupt": ("interrupt", ""),
    "StopFailure": ("failure", "last_assistant_message"),
}


def read(payload: Payload, view: Callable[[ToolCall, str], ToolCall]) -> HookRequest:
    name = text_at(payload, "hook_event_name", None)
    moment, text_key = _MOMENTS.get(name, ("event", ""))
    session = (text_at(payload, "session_id", "unknown"), text_at(payload, "agent_id"))
    if name == "SubagentStop" and payload.get("agent_type") == "":
        moment, session = "event", (session[0], "")  # Claude Code's summariser, not a sub-agent.

    cwd = checked_folder(text_at(payload, "cwd", "/"))
    return HookRequest(
        moment=moment,
        name=name,
        session=tuple(filter(None, session)),
        cwd=cwd,
        agent=text_at(payload, "agent_type", "default"),
        text=text_at(payload, text_key, "startup" if moment == "start" else ""),
        call=view(_call(payload), cwd) if moment in ("call", "result") else None,
        result=_result(name, payload) if moment == "result" else None,
        again=payload.get("stop_hook_active") is True,
        payload=payload if moment in ("event", "interrupt", "failure") else {},
    )


def _call(payload: Payload) -> ToolCall:
    args = payload.get("tool_input")
    return ToolCall(
        text_at(payload, "tool_use_id") or new_id(),
        text_at(payload, "tool_name", None),
        args if isinstance(args, dict) else {} if args is None else {"input": args},
    )


def _result(name: str, payload: Payload) -> ToolResult:
    if name == "PostToolUseFailure":
        return ToolResult("error", error=text_of(payload.get("error")))
    return ToolResult("success", text_of(payload.get("tool_response")))


def reply(occasion: HookRequest, ruling: HookResponse, specific: Reply) -> Reply:
    """Return the parts of a reply that both clients read, with a client's `specific` fields."""
    answer: Reply = {}
    if occasion.moment == "call":
        if ruling.decision in ("deny", "ask"):
            specific["permissionDecision"] = ruling.decision
            specific["permissionDecisionReason"] = ruling.reason.strip() or "Denied by a hook."
        if ruling.args is not None and ruling.decision != "deny":
            specific["updatedInput"] = ruling.args
    elif ruling.decision in ("deny", "retry"):
        answer = {"decision": "block", "reason": ruling.reason.strip() or "Blocked by a hook."}

    if ruling.context and occasion.moment in ("start", "prompt", "result"):
        specific["additionalContext"] = "\n\n".join(ruling.context)
    if specific:
        answer["hookSpecificOutput"] = {"hookEventName": occasion.name, **specific}
    if ruling.warnings and occasion.moment != "end":
        answer["systemMessage"] = "\n".join(f"hookstead: {line}" for line in ruling.warnings)
    return answer
