"""Getting a person's answer: from the host's approver, or from another process."""

import asyncio
import contextlib
import getpass
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from .._engine.pipeline import denied
from .._stores.store import DEADLINE, Store
from .._values.calls import Approval
from .._values.data import checked_text
from .._values.entries import Answered, CallEnded
from .._values.errors import InvalidError
from .allowances import Allowances
from .live import GUEST_PAUSE, LiveThread

Remember = Literal["session", "always"]
Approver = Callable[[Approval], Awaitable[bool | Remember | None]]


def user_name() -> str:
    """Return the name under which the person at this machine answers."""
    with contextlib.suppress(KeyError, OSError):
        return getpass.getuser()
    return "the user"


def answerer(by: str | None) -> str:
    """Return the name that an answer is recorded under."""
    if by is None:
        return user_name()
    if not 0 < len(by := checked_text(by).strip()) <= 200 or not by.isprintable():
        raise InvalidError(
            f"`by` takes a name of up to 200 characters on one line, not {by!r:.60}."
        )
    return by


async def remember(
    allowances: Allowances, live: LiveThread, approval: Approval, scope: Remember, by: str
) -> None:
    """Give an allowance for a call that waits, so that it is not asked about again."""
    if (stop := live.state.questions[approval.call.id].stop) is None:
        raise InvalidError("An earlier version asked this, so it can be approved only once.")
    await allowances.give(live, stop, scope, by)


async def ask_approver(
    live: LiveThread, approval: Approval, approver: Approver
) -> tuple[Answered | None, Remember | None]:
    await live.flush()
    asking = asyncio.ensure_future(approver(approval))
    asking.add_done_callback(lambda _: live.wake_waiters())
    try:
        while not (asking.done() or _answer(live, approval)):  # Someone else may be first.
            await live.changed()
    finally:
        asking.cancel()
    if (first := _answer(live, approval)) or (approved := asking.result()) is None:
        return first, None
    live.append(answer := Answered(approval.id, bool(approved), user_name()))
    return answer, approved if approved in ("session", "always") else None


async def wait_for_answer(
    store: Store, live: LiveThread, approval: Approval, seconds: float
) -> Answered | None:
    """If no answer comes in time, or the caller gives up, the question is closed."""
    try:
        # In case this process dies, and nobody is left to close it.
        await store.put_record(DEADLINE, approval.id, time.time() + seconds)
        await live.flush()
        async with asyncio.timeout(seconds):
            while (answer := _answer(live, approval)) is None:
                await (live.changed() if live.owned else _reread(live))
    except TimeoutError:
        if (answer := _answer(live, approval)) is None:
            live.append(_unanswered(approval))
    except asyncio.CancelledError:
        close_unanswered(live, approval)
        raise
    await live.flush()
    await store.delete_record(DEADLINE, approval.id)
    return answer


def close_unanswered(live: LiveThread, approval: Approval) -> None:
    """End a question and its call, since whoever made the call has gone."""
    if _answer(live, approval) is None:
        live.append(_unanswered(approval))
    call = approval.call
    live.append(CallEnded(call.id, call.name, "denied", None, denied("The client gave up.")))


def _unanswered(approval: Approval) -> Answered:
    return Answered(approval.id, False, "hookstead", "No answer came.")


def _answer(live: LiveThread, approval: Approval) -> Answered | None:
    question = live.state.questions.get(approval.call.id)
    return question.answer if question and question.approval.id == approval.id else None


async def _reread(live: LiveThread) -> None:
    await asyncio.sleep(GUEST_PAUSE)
    async with live:
        pass  # Holding the thread again reads what the other node has written.
