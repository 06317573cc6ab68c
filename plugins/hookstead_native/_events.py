"""Events, passed on to the hooks that only observe."""

from hookstead import Event, ToolCall, events

from . import _answers, _env_file, _json_hooks, _opencode, _transcript
from ._caller import Caller

# These are fired from hook points, so a client's own copy of one must not fire them again.
_FROM_HOOK_POINTS = {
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


async def pass_on(caller: Caller, event: Event) -> None:
    replies = []
    if client := event.read(events.CLIENT):
        if client["name"] not in _FROM_HOOK_POINTS:
            replies += await _json_hooks.fire(caller, client["name"], client["payload"])
    elif caller.session.runtime not in ("claude-code", "codex"):
        # Those two send these events themselves, under their own names.
        if compacted := event.read(events.SESSION_COMPACTED):
            fields = {"trigger": "auto", "compact_summary": compacted["summary"]}
            replies += await _json_hooks.fire(caller, "PostCompact", fields)
        elif asked := event.read(events.PERMISSION_ASKED):
            call = ToolCall(asked["callId"], asked["name"], asked["args"])
            fields = {"notification_type": "permission_prompt", "message": asked["prompt"]}
            replies += await _json_hooks.fire(caller, "PermissionRequest", {}, call)
            replies += await _json_hooks.fire(caller, "Notification", fields)

    if event.type.startswith(_opencode.BUS):
        replies += await _opencode.publish(caller, event)
    if event.type == events.SESSION_DELETED:
        for suffix in (_transcript.SUFFIX, _env_file.SUFFIX):
            caller.file(suffix).unlink(missing_ok=True)
    _answers.observed(caller, replies)
