"""Getting a person's answer: from the host's approver, or from another process."""

import asyncio
import contextlib
import getpass
from collections.abc import Awaitable, Callable

from .._engine.pipeline import denied
from .._values.calls import Approval
from .._values.entries import Answered, CallEnded
from .live import GUEST_PAUSE, LiveThread

Approver = Callable[[Approval], Awaitable[bool | None]]


def user_name() -> str:
    """Return the name under which the person at this machine answers."""
    with contextlib.suppress(KeyError, OSError):
        return getpass.getuser()
    return "the user"


async def ask_approver(live: LiveThread, approval: Approval, approver: Approver) -> Answered | None:
    await live.flush()
    asking = asyncio.ensure_future(approver(approval))
    asking.add_done_callback(lambda _: live.wake_waiters())
    try:
        while not (asking.done() or _answer(live, approval)):  # Someone else may be first.
            await live.changed()
    finally:
        asking.cancel()
    if (first := _answer(live, approval)) or (approved := asking.result()) is None:
        return first
    live.append(answer := Answered(approval.id, bool(approved), user_name()))
    return answer


async def wait_for_answer(live: LiveThread, approval: Approval, seconds: float) -> Answered | None:
    """If no answer comes in time, or the caller gives up, the question is closed."""
    unanswered, call = Answered(approval.id, False, "hookstead", "No answer came."), approval.call
    try:
        await live.flush()
        async with asyncio.timeout(seconds):
            while (answer := _answer(live, approval)) is None:
                await (live.changed() if live.owned else _reread(live))
            return answer
    except TimeoutError:
        if (answer := _answer(live, approval)) is None:
            live.append(unanswered)
        return answer
    except asyncio.CancelledError:
        if _answer(live, approval) is None:
            live.append(unanswered)
        live.append(CallEnded(call.id, call.name, "denied", None, denied("The client gave up.")))
        raise


def _answer(live: LiveThread, approval: Approval) -> Answered | None:
    question = live.state.questions.get(approval.call.id)
    return question.answer if question and question.approval.id == approval.id else None


async def _reread(live: LiveThread) -> None:
    await asyncio.sleep(GUEST_PAUSE)
    async with live:
        pass  # Holding the thread again reads what the other node has written.
