"""Parsing a hook's exit status and output into a reply."""

import json
from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen

from hookstead import InvalidError, Rewrite

from ._translation import Json, TranslatedCall

_DECISIONS = {key: key for key in ("allow", "ask", "defer", "deny")}
_PLAIN_OUTPUT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit", "PreCompact")
_CLAUDE_ONLY = (
    "classifierContext",
    "initialUserMessage",
    "reloadSkills",
    "sessionTitle",
    "terminalSequence",
    "watchPaths",
)


@frozen(kw_only=True)
class HookReply:
    """One hook's answer, whichever protocol it spoke."""

    hook: str
    """What the hook is called in messages."""
    block: str | None = None
    ask: str | None = None
    allow: bool = False
    args: Json | None = None
    """New arguments, under the calling runtime's names."""
    text: str | None = None
    """A replacement for the result, the answer or the summary's prompt."""
    context: str = ""
    variables: Mapping[str, str] | None = None
    stop: str | None = None
    message: str = ""
    """For the user, not the model."""
    output: str = ""
    ignored: tuple[str, ...] = ()
    """The fields that only Claude Code can act on."""
    failure: str | None = None


def with_input(reply: HookReply, translated: TranslatedCall, updated: object) -> HookReply:
    """Add a hook's new input. If it cannot be translated back, the call is denied."""
    try:
        if not isinstance(updated, dict):
            raise InvalidError("the new input is not an object")
        args = translated.restore(updated)
        return evolve(reply, args=None if args is None else Rewrite(args).args)
    except (InvalidError, OverflowError) as error:
        cause = str(error).rstrip(".")
        reason = f"The hook {reply.hook} rewrote this call into one that cannot run: {cause}."
        return evolve(reply, block=reply.block or reason)


def from_exit(
    hook: str, event: str, status: int, stdout: str, stderr: str, translated: TranslatedCall | None
) -> HookReply:
    """A JSON reply counts whatever the status, except that 2 always blocks."""
    if status == 0:
        return from_output(hook, event, stdout, translated)
    reason, empty = stderr.strip() or f"Blocked by the hook {hook}.", HookReply(hook=hook)
    try:
        reply = _from_json(hook, event, stdout.strip(), translated, reason)
    except (ValueError, RecursionError):
        reply = empty
    if status == 2:
        return evolve(reply, block=reply.block or reason)
    if evolve(reply, output="") == empty:  # JSON such as {"error": ...} must not hide a crash.
        return evolve(empty, failure=f"exit status {status}. {stderr.strip()[-500:]}".strip())
    return reply


def from_output(hook: str, event: str, output: str, translated: TranslatedCall | None) -> HookReply:
    output, is_context = output.strip(), event in _PLAIN_OUTPUT_IS_CONTEXT
    if output.startswith("{"):
        try:
            return _from_json(hook, event, output, translated, f"Blocked by the hook {hook}.")
        except (ValueError, RecursionError) as error:
            # Text that only starts like JSON is still context, but is most often a broken reply.
            context = output if is_context and isinstance(error, json.JSONDecodeError) else ""
            failure = f"its output is not a valid reply: {error}."
            return HookReply(hook=hook, context=context, failure=failure)
    return HookReply(hook=hook, context=output if is_context else "", output=output)


def _from_json(
    hook: str, event: str, raw: str, translated: TranslatedCall | None, default_reason: str
) -> HookReply:
    if not isinstance(data := json.loads(raw), dict):
        raise InvalidError("it is not an object")
    specific = _field(data, "hookSpecificOutput", dict) or {}
    legacy = _enum_field(data, "decision", {"approve": "allow", "block": "deny"})
    current = _enum_field(specific, "permissionDecision", _DECISIONS)
    decision = "deny" if legacy == "deny" else current or legacy
    reason = specific.get("permissionDecisionReason") or data.get("reason")
    stops = data.get("continue") is False
    if decision == "defer":
        # Claude Code pauses until its caller resumes the call. An approval is our form of that.
        reason, specific = f"The hook {hook} has deferred this call. Run it now?", {}
        decision = "ask"

    reply = HookReply(
        hook=hook,
        block=str(reason or default_reason) if decision == "deny" else None,
        ask=str(reason or f"The hook {hook} asks for approval.") if decision == "ask" else None,
        allow=decision == "allow",
        text=_text_of(specific.get("updatedToolOutput", specific.get("updatedMCPToolOutput"))),
        context=str(specific.get("additionalContext") or ""),
        stop=str(data.get("stopReason") or f"Stopped by the hook {hook}.") if stops else None,
        message=str(data.get("systemMessage") or ""),
        output="" if data.get("suppressOutput") else raw,
        ignored=tuple(key for key in _CLAUDE_ONLY if data.get(key) or specific.get(key)),
    )
    if event == "PermissionRequest" and "decision" in specific:
        return evolve(reply, allow=True)
    if event == "PreToolUse" and translated and specific.get("updatedInput") is not None:
        return with_input(reply, translated, specific["updatedInput"])
    return reply


def _field(data: Json, key: str, kind: type) -> Any:
    if not isinstance(value := data.get(key), kind | None):
        raise InvalidError(f"{key} cannot be {value!r:.60}")
    return value


def _enum_field(data: Json, key: str, meanings: Mapping[str, str]) -> str | None:
    if (value := _field(data, key, str)) is None:
        return None
    if value not in meanings:
        raise InvalidError(f"{key} is {value!r:.60}, not one of {', '.join(meanings)}")
    return meanings[value]


def _text_of(output: Any) -> str | None:
    """Return what the model should read of a result in one of Claude Code's shapes."""
    match output:
        case None | str():
            return output
        case {"stdout": str(stdout)}:
            return "\n".join(filter(None, (stdout, _text_of(output.get("stderr")))))
        case {"file": {"content": inner}} | {"content": inner} | {"text": inner}:
            return _text_of(inner)
        case list():
            return "\n".join(_text_of(block) or "" for block in output)
        case _:
            return json.dumps(output, ensure_ascii=False)
