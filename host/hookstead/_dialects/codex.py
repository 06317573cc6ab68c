"""Codex's dialect. It drops any answer that has a key it does not know, and lets the call run."""

from attrs import evolve

from .._values.calls import ToolCall
from . import command_hooks
from .exchange import HookRequest, HookResponse, Payload
from .views import Tools, viewed

EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "Stop"),
    *("SubagentStart", "SubagentStop", "PreCompact", "PostCompact", "Interrupt", "SessionEnd"),
)

_TOOLS: Tools = {
    "Bash": ("shell", ""),
    "apply_patch": ("edit", "command"),
    "view_image": ("read", "path"),
    "spawn_agent": ("agent", ""),
}


def view(call: ToolCall, cwd: str) -> ToolCall:
    return viewed(call, cwd, _TOOLS, "mcp" if call.name.startswith("mcp__") else "other")


def read(payload: Payload) -> HookRequest:
    return command_hooks.read(payload, view)


def reply(occasion: HookRequest, ruling: HookResponse, payload: Payload) -> command_hooks.Reply:
    specific: command_hooks.Reply = {}
    if ruling.args is not None:
        specific["permissionDecision"] = "allow"  # A rewrite needs it. Alone, it is an error.
    if ruling.text is not None:  # The only way to replace a result is a block's reason.
        ruling = evolve(ruling, decision="deny", reason=ruling.text.strip() or "(empty)")
    return command_hooks.reply(occasion, ruling, specific)
