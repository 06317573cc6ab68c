"""Qwen Code's events and tools, and where its protocol differs from plain command hooks."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import evolve

from hookstead import ToolCall, ToolResult
from hookstead.adapters import (
    CommandHooks,
    FakeClient,
    FakeCommandHooks,
    HookRequest,
    HookResponse,
    Moment,
    Payload,
    ToolMap,
    text_of,
)

EVENTS: Mapping[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "call",
    "PermissionRequest": "event",
    "PermissionDenied": "event",
    "PostToolUse": "result",
    "PostToolUseFailure": "result",
    "Stop": "stop",
    "StopFailure": "failure",
    "SubagentStart": "start",
    "SubagentStop": "stop",
    "PreCompact": "compact",
    "PostCompact": "event",
    "Notification": "event",
    "SessionEnd": "end",
}

_SHELL = ToolMap("shell", args={"workdir": "directory", "description": "description"})
_READ = ToolMap("read", path="file_path")
TOOLS = {
    "run_shell_command": _SHELL,
    "monitor": _SHELL,
    "read_file": ToolMap("read", path="file_path", args={"offset": "offset", "limit": "limit"}),
    "zoom_image": _READ,
    "display_image": _READ,
    "artifact": _READ,
    "lsp": ToolMap("read", path="filePath"),
    "write_file": ToolMap("write", path="file_path", args={"content": "content"}),
    "edit": ToolMap(
        "edit",
        path="file_path",
        args={"old": "old_string", "new": "new_string", "replace_all": "replace_all"},
    ),
    "notebook_edit": ToolMap("edit", path="notebook_path"),
    "glob": ToolMap("search", path="path", args={"pattern": "pattern"}),
    "grep_search": ToolMap("search", path="path", args={"pattern": "pattern", "glob": "glob"}),
    "list_directory": ToolMap("search", path="path"),
    "web_fetch": ToolMap("fetch", args={"url": "url"}),
    "web_search": ToolMap("fetch"),
    "agent": ToolMap(
        "agent", args={"prompt": "prompt", "description": "description", "agent": "subagent_type"}
    ),
    "mcp__*": ToolMap("mcp"),
    "omni_*": ToolMap("read", path="inputPath"),
}

_MAX_SESSIONS = 200


class QwenHooks(CommandHooks):
    """Qwen Code's events have Claude Code's names, but it obeys fewer answers."""

    identifying_key = "tool_call_id"
    tool_call_key = "tool_name"

    def __init__(self, events: Mapping[str, Moment]) -> None:
        super().__init__(events)
        self._unshown: dict[str, tuple[str, ...]] = {}
        """By session, the warnings that wait for a `Stop`: no other event shows its message."""

    def read(self, payload: Payload) -> HookRequest:
        request = super().read(payload)
        # The event fires again, empty, after each tool's result. `submitted_prompt` would not
        # tell the two apart, since a user's prompt can lack it too.
        if request.moment == "prompt" and not request.text:
            return evolve(request, moment="event", payload=payload, is_passing=True)
        if request.name == "PostToolUseFailure":
            return evolve(request, is_fixed=True)
        if request.result and isinstance(response := payload.get("tool_response"), dict):
            # `returnDisplay` is a copy for the person.
            text = text_of(response.get("llmContent"))
            return evolve(request, result=ToolResult("success", text))
        return request

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        if payload:  # A fallback reply has no session.
            response = evolve(response, warnings=self._warnings(request, response.warnings))
        if request.moment != "result" or response.text is None:
            return super().reply(request, response, payload)

        # Only this replaces a result. The turn goes on, but context beside it would be lost.
        text = "\n\n".join([response.text.strip() or "(empty)", *response.context])
        reply = super().reply(request, HookResponse(warnings=response.warnings), payload)
        return {**reply, "continue": False, "stopReason": text}

    def _warnings(self, request: HookRequest, new: tuple[str, ...]) -> tuple[str, ...]:
        """Return the warnings for this reply, and keep those that Qwen Code will not show."""
        session = request.session[0]
        if request.name == "Stop":
            return self._unshown.pop(session, ()) + new
        if new:
            self._unshown[session] = self._unshown.get(session, ()) + new
        if len(self._unshown) > _MAX_SESSIONS:  # A session that is killed never collects its own.
            del self._unshown[next(iter(self._unshown))]
        return new

    def fallbacks(self, request: HookRequest, response: HookResponse) -> Sequence[Any]:
        # No reply can keep a failed call's output from the model.
        return [] if request.name == "PostToolUseFailure" else super().fallbacks(request, response)

    def fake(self) -> FakeClient:
        return _FakeQwen()


class _FakeQwen(FakeCommandHooks):
    def tool_response(self, call: ToolCall, text: str) -> Any:
        return {"llmContent": text, "returnDisplay": text}

    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        if request.moment == "result" and reply.get("continue") is False:
            return HookResponse(text=reply["stopReason"])
        return evolve(super().read_reply(request, reply), args=None, text=None)
