"""Running one point's hooks in order, under the failure rules.

pluggy's own call loop is not used: it awaits nothing, and one exception skips the rest.
"""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, Literal, Protocol

from attrs import field, frozen

from .._values.answers import Deny, Rewrite
from .._values.calls import ToolCall
from .._values.errors import describe
from .._values.outcomes import Answer, Failure, Outcome
from . import merge
from .deadline import DeadlineError, finish
from .points import Point
from .signatures import Pick
from .sync_batch import SyncBatch
from .workers import Workers

DEFAULT_TIMEOUT = 30.0
_ALL_SILENT = object()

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
    pick: Pick | None = None
    """If it can take all its arguments by position, which is quicker, what picks them out."""
    kind: Literal["async", "sync", "group"] = "async"
    """A group stands for all of a remote executor's hooks, and returns their `Outcome`."""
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
    """One point's progress through its hooks. `hook` is the one whose turn it is."""

    __slots__ = (
        *("answers", "args", "caller", "calls", "final", "has_waited", "hooks", "index"),
        *("meter", "point", "stale", "started", "writes"),
    )

    def __init__(self, point: Point, args: dict[str, Any], caller: Caller, final: bool) -> None:
        self.point, self.args, self.caller, self.final = point, args, caller, final
        self.answers: list[Answer] = []
        self.meter = caller.meter
        self.writes: Writes | None = None
        self.calls = 0
        self.stale = 0
        """How many hooks, from the first, saw a form of the call that was then rewritten."""

    @property
    def hook(self) -> Hook:
        return self.hooks[self.index]

    async def through(self, hooks: Sequence[Hook]) -> None:
        self.hooks, self.index = hooks, 0
        self.calls += len(hooks)
        while self.index < len(hooks):
            hook, self.started = hooks[self.index], perf_counter()
            if hook.kind == "sync":
                await SyncBatch(self).run()
            elif hook.kind == "group":
                self._accept_group(await hook.function(self.args, self.caller, self.final))
            else:
                # Started by hand, so that a deadline is set only for a hook that really waits.
                calls, self.has_waited = self._call_async(), False
                try:
                    try:
                        waiting = calls.send(None)
                    except StopIteration as stop:
                        value = stop.value
                    else:
                        self.has_waited = True
                        value = await finish(calls, waiting, self.hook.timeout)
                except BaseException as error:
                    value = self.caught(error)
                if value is not _ALL_SILENT:
                    self.accept(value)

    async def _call_async(self) -> Any:
        """Pass the async hooks that return `None` at once, and return the value of the next.

        This is the hottest loop, so such a hook costs no call but its own.
        """
        meter, pick = self.meter, None
        for hook in self.hooks[self.index :]:
            if hook.kind != "async":
                break
            if hook.pick is None:
                return await hook.function(**self.arguments())
            if hook.pick is not pick:
                pick, picked = hook.pick, hook.pick(self.args)
            value = await hook.function(*picked)
            seconds = (ended := perf_counter()) - self.started
            if value is not None or self.has_waited or seconds > hook.timeout:
                return value
            if meter:
                meter(hook.plugin, self.point.name, seconds)
            self.started = ended
            self.index += 1
        return _ALL_SILENT

    def arguments(self) -> dict[str, Any]:
        hook = self.hook
        taken = {name: self.args[name] for name in hook.arguments}
        if "thread" in hook.own:
            nth = sum(earlier.plugin == hook.plugin for earlier in self.hooks[: self.index])
            # The second pass judges another form of the call, so it is no rerun of the first.
            name = f"{nth}.final" if self.final else str(nth)
            taken["thread"], self.writes = self.caller.open(hook.plugin, name)
        if "log" in hook.own:
            taken["log"] = self.caller.log(hook.plugin)
        if "settings" in hook.own:
            taken["settings"] = hook.settings
        return taken

    def caught(self, error: BaseException) -> Failure:
        """Return an async hook's error as its failure, unless the whole action is ending."""
        if isinstance(error, KeyboardInterrupt | GeneratorExit) or is_cancelling(error):
            if self.writes:
                self.writes.close(keep=False)
            raise error
        return self.late() if isinstance(error, DeadlineError) else self.crashed(self.hook, error)

    def failure(self, hook: Hook, cause: str) -> Failure:
        return Failure(f"Plugin {hook.plugin!r} failed in {self.point.name}: {cause}")

    def late(self) -> Failure:
        advice = "Fix it, or raise `timeout` in its config table."
        return self.failure(self.hook, f"it took over {self.hook.timeout:g} s. {advice}")

    def crashed(self, hook: Hook, error: BaseException) -> Failure:
        self.caller.log(hook.plugin).debug("hook crashed", exc_info=error)
        if self.args.keys() & {"result", "message", "messages"}:
            # The text of the error may quote the secret that this hook was to remove.
            return self.failure(hook, f"{type(error).__name__}. Debug logs have the traceback.")
        return self.failure(hook, describe(error))

    def accept(self, value: Any) -> bool:
        """Take what the hook returned, and move on. Return whether `args` may have changed."""
        hook, ended = self.hooks[self.index], perf_counter()
        seconds, self.started = ended - self.started, ended
        if self.meter:
            self.meter(hook.plugin, self.point.name, seconds)
        if seconds > hook.timeout:
            value = self.late()
        if value is not None or self.writes:
            self._heed(hook, value, seconds)
            self.started = perf_counter()
        self.index += 1
        return value is not None

    def _heed(self, hook: Hook, value: Any, seconds: float) -> None:
        if value is not None and type(value) is not Failure:
            value = self._checked(hook, value)
        failed = type(value) is Failure
        if self.writes:
            self.writes.close(keep=not failed and not hook.shadow)
            self.writes = None
        if value is None:
            return
        if failed:
            self.caller.log(hook.plugin).warning(value.reason)
        skipped = failed and (hook.fail_open or self.point.merge is None)
        if self._add(Answer(hook.plugin, value, seconds * 1000, not (hook.shadow or skipped))):
            self.stale = self.index + 1

    def _accept_group(self, outcome: Outcome) -> None:
        self.calls += outcome.calls - 1
        for answer in outcome.answers:
            if self._add(answer):
                self.stale = self.index  # The group has had its own second pass.
        self.index += 1

    def _add(self, answer: Answer) -> bool:
        """Record an answer and pass its change on. Return whether it rewrote the call."""
        rewrites = type(answer.value) is Rewrite
        if rewrites and (self.final or answer.value.args == self.args["call"].args):
            return False
        self.answers.append(answer)
        if answer.enforced:
            merge.chain(answer.value, self.args, self.caller.view)
        return rewrites and answer.enforced

    def _checked(self, hook: Hook, value: Any) -> Any:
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
