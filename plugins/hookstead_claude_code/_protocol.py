"""Claude Code's events and tools, and where its protocol differs from plain command hooks."""

import contextlib
import hashlib
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from hookstead import InvalidError, ToolCall, ToolResult
from hookstead.adapters import (
    CommandHooks,
    FakeClient,
    FakeCommandHooks,
    HookRequest,
    HookResponse,
    Moment,
    Payload,
    ToolMap,
    text_at,
    with_text,
)
from hookstead.files import write_atomically

WORKTREE_COMMAND = "worktree-create"
"""A plugin's command of this name makes a worktree, and returns its folder."""

EVENTS: Mapping[str, Moment] = {
    "SessionStart": "start",
    "InstructionsLoaded": "event",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "call",
    "PermissionRequest": "event",
    "PermissionDenied": "event",
    "PostToolUse": "result",
    "PostToolUseFailure": "result",
    "Stop": "stop",
    "SubagentStart": "start",
    "SubagentStop": "stop",
    "TaskCreated": "event",
    "TaskCompleted": "event",
    "CwdChanged": "event",
    "FileChanged": "event",
    "WorktreeRemove": "event",
    "PreCompact": "compact",
    "PostCompact": "event",
    "ConfigChange": "event",
    "Notification": "event",
    "SessionEnd": "end",
    "PreSkillShellCommand": "call",
    "Interrupt": "interrupt",
    "StopFailure": "failure",
    "WorktreeCreate": "event",
}

_AGENT = ToolMap(
    "agent", args={"prompt": "prompt", "description": "description", "agent": "subagent_type"}
)
TOOLS = {
    "Bash": ToolMap("shell", args={"timeout": "timeout", "description": "description"}),
    "PowerShell": ToolMap("shell"),
    "Monitor": ToolMap("shell", requires_command=False),
    "Read": ToolMap("read", path="file_path", args={"offset": "offset", "limit": "limit"}),
    "Write": ToolMap("write", path="file_path", args={"content": "content"}),
    "Edit": ToolMap(
        "edit",
        path="file_path",
        args={"old": "old_string", "new": "new_string", "replace_all": "replace_all"},
    ),
    "MultiEdit": ToolMap("edit", path="file_path"),
    "NotebookEdit": ToolMap("edit", path="notebook_path"),
    "Glob": ToolMap("search", path="path", args={"pattern": "pattern"}),
    "Grep": ToolMap("search", path="path", args={"pattern": "pattern", "glob": "glob"}),
    "WebFetch": ToolMap("fetch", args={"url": "url"}),
    "WebSearch": ToolMap("fetch"),
    "Agent": _AGENT,
    "Task": _AGENT,
    "mcp__*": ToolMap("mcp"),
}


class ClaudeCodeHooks(CommandHooks):
    """Claude Code's protocol. Variables reach its shell through a file, not through a reply."""

    env_at = ("start", "call")
    tool_call_key = "tool_name"
    requires_result = False

    def read(self, payload: Payload) -> HookRequest:
        if "tool_name" in payload and (other := _other_sender(payload)):
            raise InvalidError(
                f"this call comes from {other}, which also runs Claude Code's hooks. Enable the "
                f"plugin client-{other}, whose adapter can read it."
            )
        request = super().read(payload)
        if request.name == "PreSkillShellCommand":  # A command in a skill's text has no PreToolUse.
            return evolve(request, is_fixed=True)
        if request.name == "SubagentStop" and payload.get("agent_type") == "":
            # This is Claude Code's summariser, not a sub-agent.
            return evolve(request, moment="event", session=request.session[:1], payload=payload)
        if not (request.call and request.result):
            return request
        tool = TOOLS.get(request.call.name)
        if request.result.status == "success" and tool and tool.kind in ("write", "edit"):
            # The payload holds whole files, but the model reads only a sentence like this one.
            paths = ", ".join(tool.normalize(request.call, request.cwd).paths)
            return evolve(request, result=ToolResult("success", f"Changed {paths}."), is_fixed=True)
        return evolve(request, is_fixed=with_text(payload.get("tool_response"), "") is None)

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        if request.moment == "compact":  # Plain text joins the summary prompt. JSON is refused.
            lines = [*filter(None, (response.prompt, *response.context))]
            return "\n\n".join(["Also:", *lines]) if lines else {}
        if request.name == "WorktreeCreate":
            return response.text or ""
        return super().reply(request, response, payload)

    def fallbacks(self, request: HookRequest, response: HookResponse) -> Sequence[Any]:
        # No reply can keep a failed call's output from the model.
        return [] if request.name == "PostToolUseFailure" else super().fallbacks(request, response)

    def plugin_command(self, request: HookRequest) -> tuple[str, str] | None:
        if request.name == "WorktreeCreate":
            return WORKTREE_COMMAND, text_at(request.payload, "name")
        return None

    def deliver(
        self, request: HookRequest, response: HookResponse, environ: Mapping[str, str], folder: Path
    ) -> None:
        """Claude Code caches its own env file, so that file only sources ours, which we rewrite."""
        if response.env is None and request.moment not in ("start", "end"):
            return
        # A running session's env file names this path, so it must stay the same across upgrades.
        ours = folder / hashlib.sha256(ascii(request.session[:1]).encode()).hexdigest()[:16]
        if request.name == "SessionStart" and (theirs := environ.get("CLAUDE_ENV_FILE")):
            line = "if [ -f {0} ]; then . {0}; fi\n".format(shlex.quote(str(ours)))
            with contextlib.suppress(OSError), Path(theirs).open("a+") as file:
                file.seek(0)
                file.write("" if line in file.read() else line)
        if response.env:
            usable = {k: v for k, v in response.env.items() if k.isascii() and k.isidentifier()}
            write_atomically(
                ours, "".join(f"export {k}={shlex.quote(v)}\n" for k, v in usable.items())
            )
        elif response.env is not None or request.moment == "end":
            ours.unlink(missing_ok=True)

    def fake(self) -> FakeClient:
        return _FakeClaudeCode()


def _other_sender(payload: Payload) -> str | None:
    """Name the client that has sent a call whose arguments only look like Claude Code's."""
    if "cursor_version" in payload:
        return "cursor"
    return "copilot" if "timestamp" in payload and "tool_use_id" not in payload else None


class _FakeClaudeCode(FakeCommandHooks):
    def tool_response(self, call: ToolCall, text: str) -> Any:
        if call.name == "Bash":
            return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
        if call.name == "Write":
            return {"type": "create", "content": text}
        if call.name == "Edit":
            return {"filePath": call.args.get("file_path"), "userModified": False}
        if call.name == "WebFetch":
            return {"code": 200, "result": text}
        if call.name.startswith("mcp__"):
            return [{"type": "text", "text": text}]
        return {"type": "text", "file": {"content": text}}

    def delivered_env(self, folder: Path) -> Mapping[str, str]:
        words = [word for file in folder.iterdir() for word in shlex.split(file.read_text())[1::2]]
        return dict(word.split("=", 1) for word in words)
