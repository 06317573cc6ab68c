"""Claude Code's dialect."""

from attrs import evolve

from hookstead_launcher.results import with_text

from .._values.calls import ToolCall, ToolResult
from . import command_hooks
from .exchange import HookRequest, HookResponse, Payload
from .views import Tools, viewed

WORKTREE_COMMAND = "worktree-create"
"""A hook for WorktreeCreate replaces git's worktrees by its mere presence. So it is installed only
if a plugin takes that job, by registering a command of this name that returns the new folder."""

EVENTS = (
    *("SessionStart", "InstructionsLoaded", "UserPromptSubmit", "PreToolUse", "PermissionRequest"),
    *("PermissionDenied", "PostToolUse", "PostToolUseFailure", "Stop", "SubagentStart"),
    *("SubagentStop", "TaskCreated", "TaskCompleted", "CwdChanged", "FileChanged"),
    *("WorktreeRemove", "PreCompact", "PostCompact", "ConfigChange", "Notification", "SessionEnd"),
    *("PreSkillShellCommand", "Interrupt", "StopFailure"),
)

_TOOLS: Tools = {
    "Bash": ("shell", ""),
    "PowerShell": ("shell", ""),
    "Monitor": ("shell", ""),
    "Read": ("read", "file_path"),
    "Write": ("write", "file_path"),
    "Edit": ("edit", "file_path"),
    "MultiEdit": ("edit", "file_path"),
    "NotebookEdit": ("edit", "notebook_path"),
    "Glob": ("search", "path"),
    "Grep": ("search", "path"),
    "WebFetch": ("fetch", ""),
    "WebSearch": ("fetch", ""),
    "Agent": ("agent", ""),
    "Task": ("agent", ""),
}


def view(call: ToolCall, cwd: str) -> ToolCall:
    if call.name == "Monitor" and "command" not in call.args:
        return call
    return viewed(call, cwd, _TOOLS, "mcp" if call.name.startswith("mcp__") else "other")


def read(payload: Payload) -> HookRequest:
    occasion = command_hooks.read(payload, view)
    if occasion.name == "PreSkillShellCommand":  # A command in a skill's text has no PreToolUse.
        return evolve(occasion, is_fixed=True)
    if not (occasion.call and occasion.result):
        return occasion
    if occasion.result.status == "success" and occasion.call.kind in ("write", "edit"):
        # The payload holds whole files, but the model reads only a sentence like this one.
        result = ToolResult("success", f"Changed {', '.join(occasion.call.paths)}.")
        return evolve(occasion, result=result, is_fixed=True)
    return evolve(occasion, is_fixed=with_text(payload.get("tool_response"), "") is None)


def reply(
    occasion: HookRequest, ruling: HookResponse, payload: Payload
) -> command_hooks.Reply | str:
    if occasion.moment == "compact":  # Plain text joins the summary prompt. JSON is refused here.
        lines = [ruling.prompt or "", *ruling.context]
        return "\n\n".join(["Also:", *filter(None, lines)]) if any(lines) else {}

    if occasion.name == "WorktreeCreate":
        return ruling.text or ""

    specific: command_hooks.Reply = {}
    if ruling.decision == "allow":
        specific["permissionDecision"] = "allow"
    if ruling.text is not None:
        specific["updatedToolOutput"] = with_text(payload["tool_response"], ruling.text)
    return command_hooks.reply(occasion, ruling, specific)
