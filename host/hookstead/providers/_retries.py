"""Trying a model call again, without streaming its text twice."""

import random
from asyncio import sleep
from collections.abc import Awaitable, Callable

from hookstead import ContextOverflowError, ModelError, ModelReply, ModelRequest

from ._errors import TransientError
from ._losses import follows_tool_result, may_have_lost_call
from ._text_stream import TextStream

_MAX_WAIT_SECONDS = 120
_EMPTY = "The reply is empty. The server may have dropped a tool call that it could not read"


async def with_retries(
    attempt: Callable[[Callable[[str], None]], Awaitable[ModelReply]],
    request: ModelRequest,
    *,
    max_retries: int,
    recover: Callable[[ModelError], bool] = lambda _: False,
    explain: Callable[[ModelError], str] = str,
) -> ModelReply:
    """Call `attempt` until it returns a reply, with a growing wait after each `TransientError`.

    An empty reply, which may have lost a call, is asked for once more.

    Args:
        attempt: Makes one try. It gets the function to use in place of `request.on_text`.
        recover: Says whether it has removed an error's cause, so that the next try starts at once.
            Such tries are not counted, so it must give up by itself.
        explain: Returns the text that a person is to read of an error. It must hold no key.
    """
    stream = TextStream(request.on_text)

    async def call() -> ModelReply:
        attempts = 1
        while True:
            try:
                return await attempt(stream.restart())
            except ModelError as error:
                failure = error
            # The rest is outside the `except`: a chained error could quote the key.
            if recover(failure):
                continue
            if attempts > max_retries or (delay := _delay(failure, attempts)) is None:
                raise _final_error(failure, explain(failure), attempts)
            request.on_retry(explain(failure), delay)
            await sleep(delay)
            attempts += 1

    reply = await call()
    if may_have_lost_call(request, reply) and max_retries:
        request.on_retry(explain(ModelError(_EMPTY)), 0)
        reply = await call()
    if may_have_lost_call(request, reply):
        # After a tool's result, a model may have nothing to add, however often it is asked.
        if not follows_tool_result(request):
            raise ModelError(explain(ModelError(f"{_EMPTY}. Try again, or use another model")))
        request.notify(explain(ModelError(f"{_EMPTY}. Check that the work is done")))
    return reply


def _delay(error: ModelError, attempts: int) -> float | None:
    """Return the seconds to wait before the next attempt, or None to give up."""
    if not isinstance(error, TransientError):
        return None
    if error.retry_after is not None:
        return error.retry_after if error.retry_after <= _MAX_WAIT_SECONDS else None
    # The jitter keeps threads that failed together from retrying together.
    return 2.0 ** min(attempts - 1, 5) * random.uniform(0.4, 0.6)


def _final_error(error: ModelError, message: str, attempts: int) -> ModelError:
    match error:
        case ContextOverflowError():
            return ContextOverflowError(message)
        case TransientError() if (error.retry_after or 0) > _MAX_WAIT_SECONDS:
            message += f" Try again in {error.retry_after:,.0f} seconds."
    return ModelError(message + (f" Tried {attempts} times." if attempts > 1 else ""))
