"""Codex's events and tools, and where its protocol differs from plain command hooks."""

import shlex
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from hookstead.adapters import (
    CommandHooks,
    FakeClient,
    FakeCommandHooks,
    HookRequest,
    HookResponse,
    Moment,
    Payload,
    ToolMap,
)

EVENTS: Mapping[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "call",
    "PermissionRequest": "event",
    "PostToolUse": "result",
    "Stop": "stop",
    "SubagentStart": "start",
    "SubagentStop": "stop",
    "PreCompact": "compact",
    "PostCompact": "event",
    "Interrupt": "interrupt",
    "SessionEnd": "end",
}
TOOLS = {
    "Bash": ToolMap("shell"),
    "apply_patch": ToolMap("edit", patch="command"),
    "view_image": ToolMap("read", path="path"),
    "spawn_agent": ToolMap("agent", args={"prompt": "message"}),
    "mcp__*": ToolMap("mcp"),
}


class CodexHooks(CommandHooks):
    """Codex drops any reply that has a key it does not know, and lets the call run."""

    identifying_key = "turn_id"
    tool_call_key = "tool_name"
    requires_result = False

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        if response.args is not None:  # A rewrite needs an allow. Alone, an allow is an error.
            response = evolve(response, decision="allow")
        if response.text is not None:  # The only way to replace a result is a block's reason.
            reason = response.text.strip() or "(empty)"
            response = evolve(response, decision="deny", reason=reason, text=None)
        return super().reply(request, response, payload)

    def fake(self) -> FakeClient:
        return _FakeCodex()


class _FakeCodex(FakeCommandHooks):
    def call(
        self, tools: Mapping[str, ToolMap], kind: str, target: str, content: str
    ) -> tuple[str, dict[str, Any]]:
        if kind == "read":  # Its only tool that reads is for images.
            kind, target = "shell", f"cat {shlex.quote(target)}"
        return super().call(tools, kind, target, content)

    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        response = super().read_reply(request, reply)
        if request.moment == "result" and reply.get("decision") == "block":
            return evolve(response, text=reply["reason"])
        return evolve(response, decision=None) if response.decision == "allow" else response
