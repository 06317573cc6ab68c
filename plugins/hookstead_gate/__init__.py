"""At the end of a turn, run the project's check, and send the agent back while it fails."""

from typing import Any

from hookstead import Session, ThreadState, ToolCall, TurnDecision, hookimpl

from ._check import folder_for, problems, run_check
from ._settings import MAX_TIME_LIMIT, Settings

__all__ = ["Settings", "tool_execute_after", "turn_after"]

HOOK_TIMEOUT = MAX_TIME_LIMIT + 30  # Above time_limit: a hook's timeout withholds the answer.

_CHANGED = "gate.changed"


@hookimpl
def plugin_check(session: Session, settings: Settings) -> list[str]:
    return problems(session, settings)


@hookimpl
async def tool_execute_after(call: ToolCall, thread: ThreadState, settings: Settings) -> None:
    may_have_changed = call.kind not in ("read", "search", "fetch")
    if settings.only_after_changes and may_have_changed and not thread.state.get(_CHANGED):
        await thread.update_state({_CHANGED: True})


@hookimpl
async def turn_after(
    text: str,
    output: Any,
    attempt: int,
    session: Session,
    thread: ThreadState,
    settings: Settings,
) -> TurnDecision | None:
    # A sub-agent does a part of the work, so only its parent has to pass the check.
    if session.parent or (settings.only_after_changes and not thread.state.get(_CHANGED)):
        return None

    failure = await run_check(session, thread, settings)
    if failure and attempt < settings.retries:
        return TurnDecision(retry=f"{failure}\n\nFix the cause, then finish again.")
    if settings.only_after_changes:
        await thread.update_state({_CHANGED: False})
    if not failure:
        return None

    summary = f"The check `{settings.shown_command}` still fails, and gate has no retries left."
    advice = f"Run it in {folder_for(session, settings)}, and fix what it reports."
    thread.notify(f"{summary} {advice}", problem=True)
    if settings.block:
        return TurnDecision(block=f"{summary}\n\n{failure}")
    return TurnDecision(text=f"{text}\n\n{summary}") if output is None else None
