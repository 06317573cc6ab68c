"""Running one point's hooks in order, under the failure rules.

pluggy's own call loop is not used: it awaits nothing, and one exception skips the rest.
"""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any, Protocol

from attrs import field, frozen

from .._values.answers import Deny, Rewrite
from .._values.calls import ToolCall
from .._values.errors import describe
from .._values.outcomes import Answer, Failure, Outcome
from . import merge
from .deadline import LateError, finish
from .hops import Hop
from .points import Point
from .workers import Workers

DEFAULT_TIMEOUT = 30.0

Meter = Callable[[str, str, float], None]


@frozen(kw_only=True, eq=False)
class Hook:
    """One implementation, with its plugin's policy."""

    plugin: str
    function: Callable[..., Any]
    arguments: tuple[str, ...] = ()
    """The arguments that it takes, of those that are the same for every hook."""
    own: tuple[str, ...] = ()
    """Which of `thread`, `log` and `settings` it takes."""
    pick: Callable[[Mapping[str, Any]], Sequence[Any]] | None = None
    """If it can take all its arguments by position, which is quicker, what picks them out."""
    is_async: bool = True
    is_group: bool = False
    """Stands for all of a remote executor's hooks, and returns their `Outcome`."""
    rank: int = 0
    timeout: float = DEFAULT_TIMEOUT
    fail_open: bool = False
    shadow: bool = False
    settings: Any = field(default=None, repr=False)


class Writes(Protocol):
    def close(self, *, keep: bool) -> None:
        """Refuse later writes. Those not yet committed are kept or dropped."""


class Caller(Protocol):
    """What a dispatch needs from whoever runs the action."""

    @property
    def workers(self) -> Workers: ...

    @property
    def meter(self) -> Meter | None:
        """Is told the plugin, the point and the seconds of every hook call."""

    def open(self, plugin: str, nth: str) -> tuple[Any, Writes]:
        """Return the `thread` for a plugin's nth hook at this point, and the handle on it."""

    def log(self, plugin: str) -> Any: ...

    def typed_output(self, data: Any) -> Any:
        """Return JSON data as the agent's output type."""

    def view(self, call: ToolCall) -> ToolCall:
        """Return a rewritten call with its `kind` and `paths` made true again."""


async def dispatch(
    point: Point,
    hooks: Sequence[Hook],
    args: dict[str, Any],
    caller: Caller,
    *,
    final: bool = False,
) -> Outcome:
    """Run the hooks and merge their answers. If `final`, the call can no longer be rewritten."""
    started = perf_counter()
    run = Dispatch(point, args, caller, final)
    await run.through(hooks)
    if run.stale and not any(a.enforced and type(a.value) in (Deny, Failure) for a in run.answers):
        run.final = True
        await run.through(hooks[: run.stale])

    ms = (perf_counter() - started) * 1000
    if not run.answers:
        return Outcome(point.name, (), run.calls, ms)
    enforced = [answer for answer in run.answers if answer.enforced]
    failures = [answer.value.reason for answer in enforced if type(answer.value) is Failure]
    merged = point.merge(enforced, args) if point.merge and enforced else None
    return Outcome(
        point.name, tuple(run.answers), run.calls, ms, merged, next(iter(failures), None)
    )


class Dispatch:
    __slots__ = ("answers", "args", "caller", "calls", "final", "meter", "point", "stale")

    def __init__(self, point: Point, args: dict[str, Any], caller: Caller, final: bool) -> None:
        self.point, self.args, self.caller, self.final = point, args, caller, final
        self.answers: list[Answer] = []
        self.meter = caller.meter
        self.calls = 0
        self.stale = 0
        """How many hooks, from the first, saw a form of the call that was then rewritten."""

    async def through(self, hooks: Sequence[Hook]) -> None:
        """This is the hottest loop, so an async hook with no opinion costs no call but its own."""
        args, resume_at, started = self.args, 0, perf_counter()
        for index, hook in enumerate(hooks):
            if index < resume_at:
                continue
            if not hook.is_async:
                resume_at = await Hop(self, hooks, index).run()
            elif hook.is_group:
                self.accept_group(index, await hook.function(args, self.caller, self.final))
            else:
                writes = None
                try:
                    if hook.pick:
                        coroutine = hook.function(*hook.pick(args))
                    else:
                        taken, writes = self.arguments(hooks, index)
                        coroutine = hook.function(**taken)
                    try:
                        waiting = coroutine.send(None)
                    except StopIteration as stop:
                        value = stop.value
                    else:
                        value = await finish(coroutine, waiting, hook.timeout)
                except BaseException as error:
                    value = self.caught(hook, error, writes)
                ended = perf_counter()
                if value is None and not (writes or self.meter) and ended - started <= hook.timeout:
                    self.calls, started = self.calls + 1, ended
                    continue
                self.accept(index, hook, value, ended - started, writes)
            started = perf_counter()

    def arguments(self, hooks: Sequence[Hook], index: int) -> tuple[dict[str, Any], Writes | None]:
        hook = hooks[index]
        taken, writes = {name: self.args[name] for name in hook.arguments}, None
        if "thread" in hook.own:
            nth = sum(earlier.plugin == hook.plugin for earlier in hooks[:index])
            # The second pass judges another form of the call, so it is no rerun of the first.
            name = f"{nth}.final" if self.final else str(nth)
            taken["thread"], writes = self.caller.open(hook.plugin, name)
        if "log" in hook.own:
            taken["log"] = self.caller.log(hook.plugin)
        if "settings" in hook.own:
            taken["settings"] = hook.settings
        return taken, writes

    def caught(self, hook: Hook, error: BaseException, writes: Writes | None) -> Failure:
        """Return an async hook's error as its failure, unless the whole action is ending."""
        if isinstance(error, KeyboardInterrupt | GeneratorExit) or is_cancelling(error):
            if writes:
                writes.close(keep=False)
            raise error
        return self.late(hook) if isinstance(error, LateError) else self.crashed(hook, error)

    def failure(self, hook: Hook, cause: str) -> Failure:
        return Failure(f"Plugin {hook.plugin!r} failed in {self.point.name}: {cause}")

    def late(self, hook: Hook) -> Failure:
        advice = "Mend it, or raise `timeout` in its config table."
        return self.failure(hook, f"it took over {hook.timeout:g} s. {advice}")

    def crashed(self, hook: Hook, error: BaseException) -> Failure:
        self.caller.log(hook.plugin).debug("hook crashed", exc_info=error)
        if self.args.keys() & {"result", "message", "messages"}:
            # The text of the error may quote the secret that this hook was to remove.
            return self.failure(hook, f"{type(error).__name__}. Debug logs have the traceback.")
        return self.failure(hook, describe(error))

    def accept(
        self, index: int, hook: Hook, value: Any, seconds: float, writes: Writes | None
    ) -> None:
        self.calls += 1
        if self.meter:
            self.meter(hook.plugin, self.point.name, seconds)
        if seconds > hook.timeout:
            value = self.late(hook)
        elif value is not None and type(value) is not Failure:
            value = self.checked(hook, value)
        failed = type(value) is Failure
        if writes:
            writes.close(keep=not failed and not hook.shadow)
        if value is None:
            return
        if failed:
            self.caller.log(hook.plugin).warning(value.reason)
        skipped = failed and (hook.fail_open or self.point.merge is None)
        answer = Answer(hook.plugin, value, seconds * 1000, not (hook.shadow or skipped))
        if self.add(answer):
            self.stale = index + 1

    def accept_group(self, index: int, outcome: Outcome) -> None:
        self.calls += outcome.calls
        for answer in outcome.answers:
            if self.add(answer):
                self.stale = index  # The group has had its own second pass.

    def add(self, answer: Answer) -> bool:
        """Record an answer and pass its change on. Return whether it rewrote the call."""
        rewrites = type(answer.value) is Rewrite
        if rewrites and (self.final or answer.value.args == self.args["call"].args):
            return False
        self.answers.append(answer)
        if answer.enforced:
            merge.chain(answer.value, self.args, self.caller.view)
        return rewrites and answer.enforced

    def checked(self, hook: Hook, value: Any) -> Any:
        if not isinstance(value, self.point.answers):
            if inspect.iscoroutine(value):
                value.close()
            names = ", ".join(kind.__name__ for kind in self.point.answers)
            expected = f"{names} or None" if names else "None"
            return self.failure(hook, f"it returned {type(value).__name__}. Return {expected}.")
        try:
            return merge.checked(value, self.args, self.caller.typed_output)
        except Exception as error:
            return self.failure(hook, describe(error))


def is_cancelling(error: BaseException) -> bool:
    """Tell a cancel of this task from a `CancelledError` that some plugin's code let out."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and bool(task and task.cancelling())
