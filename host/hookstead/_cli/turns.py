"""A turn at the terminal: its model, its questions, Ctrl-C, and how it ended."""

import asyncio
import os
import signal
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Any, TypeVar

from .._runtime.approvals import Approver, Remember
from .._values.calls import Approval
from .._values.sessions import TurnResult
from .console import Console
from .display import approval_lines, indented

T = TypeVar("T")

_ANSWERS: Mapping[str, bool | Remember] = {
    "y": True,
    "yes": True,
    "s": "session",
    "session": "session",
    "a": "always",
    "always": "always",
}


def with_absolute_path(model: str | None) -> str | None:
    """Return a model's name as another process, in another folder, can use it."""
    if model and model.startswith("scripted:") and model != "scripted:":
        return f"scripted:{Path(os.path.expanduser(model.removeprefix('scripted:'))).absolute()}"
    return model


def approver(console: Console, *, yes: bool = False) -> Approver | None:
    one_at_a_time = asyncio.Lock()

    async def ask(approval: Approval) -> bool | Remember | None:
        if yes and not approval.plugins:
            return True
        if not console.has_person:
            return None
        async with one_at_a_time:
            console.discard_typed()
            console.note("")
            for text, style in approval_lines(approval):
                console.note(indented(text), style)
            line = await console.read_line("Approve? [y/N] (or s for the session, a for always) ")
        return None if line is None else _ANSWERS.get(line.strip().lower(), False)

    return ask if yes or console.has_person else None


async def until_interrupted(work: Coroutine[Any, Any, T]) -> T | None:
    """Return the result, or `None` if Ctrl-C or SIGTERM cancelled the work."""
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
    signals = (signal.SIGINT, signal.SIGTERM)
    for number in signals:
        loop.add_signal_handler(number, task.cancel)
    try:
        await asyncio.wait([task])
    finally:
        for number in signals:
            loop.remove_signal_handler(number)
    return None if task.cancelled() else task.result()


def report(console: Console, result: TurnResult) -> int:
    """Say how a turn ended, and what to do next. Return the exit status."""
    if result.status == "completed":
        return 0
    console.note(
        f"{result.status}: {result.text}", "yellow" if result.status == "waiting" else "red"
    )
    for approval in result.approvals:
        console.note(f"  hookstead approvals approve {approval.id}   # or deny")
    return 1
