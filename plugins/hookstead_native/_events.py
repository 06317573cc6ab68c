"""Forwarding events to the hooks that only observe."""

from hookstead import Event, ToolCall, events

from . import _answers, _env_file, _json_hooks, _opencode, _transcript
from ._context import NativeContext

# These are fired from hook points, so a client's own copy of one must not fire them again.
FROM_HOOK_POINTS = {
    "SessionStart",
    "SessionEnd",
    "SubagentStart",
    "SubagentStop",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PreCompact",
    "Stop",
}


async def forward(ctx: NativeContext, event: Event) -> None:
    replies = []
    if client := event.read(events.CLIENT):
        if client["name"] not in FROM_HOOK_POINTS:
            replies += await _json_hooks.fire(ctx, client["name"], client["payload"])
    elif ctx.session.runtime not in ("claude-code", "codex"):
        # Claude Code and Codex send these events themselves, under their own names.
        if compacted := event.read(events.SESSION_COMPACTED):
            fields = {"trigger": "auto", "compact_summary": compacted["summary"]}
            replies += await _json_hooks.fire(ctx, "PostCompact", fields)
        elif asked := event.read(events.PERMISSION_ASKED):
            call = ToolCall(asked["callId"], asked["name"], asked["args"])
            fields = {"notification_type": "permission_prompt", "message": asked["prompt"]}
            replies += await _json_hooks.fire(ctx, "PermissionRequest", {}, call)
            replies += await _json_hooks.fire(ctx, "Notification", fields)

    if event.type.startswith(_opencode.EVENT_PREFIXES):
        replies += await _opencode.publish(ctx, event)
    if event.type == events.SESSION_DELETED:
        for suffix in (_transcript.SUFFIX, _env_file.SUFFIX):
            ctx.file(suffix).unlink(missing_ok=True)
    _answers.report_only(ctx, replies)
