"""Running one point's hooks in order, under the failure rules.

pluggy's own call loop is not used: it awaits nothing, and one exception skips the rest.
"""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

from .._values.answers import Deny
from .._values.outcomes import Failure, Outcome
from .async_batch import start_async_batch
from .chain import Chain
from .hook import Caller, Hook
from .points import Point
from .sync_batch import SyncBatch


async def dispatch(
    point: Point,
    hooks: Sequence[Hook],
    args: dict[str, Any],
    caller: Caller,
    *,
    final: bool = False,
) -> Outcome:
    """Run the hooks and merge their answers. If `final`, the call can no longer be rewritten."""
    started, chain = perf_counter(), Chain(point, hooks, args, caller, final)
    while chain.index < len(chain.hooks) or (chain.stale and _restart_after_rewrite(chain)):
        hook = chain.hooks[chain.index]
        if hook.kind == "async":
            if waiting := start_async_batch(chain):
                await waiting
        elif hook.kind == "sync":
            await SyncBatch(chain).run()
        else:
            chain.accept_group(await hook.function(args, caller, chain.final))

    ms = (perf_counter() - started) * 1000
    if not chain.answers:
        return Outcome(point.name, (), chain.calls, ms)
    enforced = [answer for answer in chain.answers if answer.enforced]
    failures = [answer.value.reason for answer in enforced if type(answer.value) is Failure]
    merged = point.merge(enforced, args) if point.merge and enforced else None
    return Outcome(
        point.name, tuple(chain.answers), chain.calls, ms, merged, next(iter(failures), None)
    )


def _restart_after_rewrite(chain: Chain) -> bool:
    """Queue the hooks that saw an earlier form of the call, so that they judge the final one."""
    if any(answer.enforced and type(answer.value) in (Deny, Failure) for answer in chain.answers):
        return False
    chain.hooks, chain.index, chain.final = chain.hooks[: chain.stale], 0, True
    chain.calls, chain.stale = chain.calls + chain.stale, 0
    return True
