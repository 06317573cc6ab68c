"""One point's progress through its hooks: what each is given, and what is made of its value."""

import asyncio
import inspect
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from attrs import evolve

from .._values.answers import Ask, Deny, Rewrite
from .._values.errors import describe
from .._values.outcomes import Answer, Failure, Outcome, is_failure
from . import merge
from .deadline import DeadlineError
from .hook import Caller, Hook, Writes
from .interrupts import HookInterrupt
from .points import Point


class Chain:
    """The state of one dispatch. `hook` is the one that runs next, or is running."""

    __slots__ = (
        *("answers", "args", "caller", "calls", "final", "has_waited", "hooks", "index"),
        *("meter", "point", "stale", "started", "writes"),
    )
    started: float
    has_waited: bool

    def __init__(
        self, point: Point, hooks: Sequence[Hook], args: dict[str, Any], caller: Caller, final: bool
    ) -> None:
        self.point, self.args = point, args
        self.caller, self.final = caller, final
        self.hooks, self.index, self.calls = hooks, 0, len(hooks)
        self.answers: list[Answer] = []
        self.meter = caller.meter
        self.writes: Writes | None = None
        self.stale = 0
        """How many hooks, from the first, saw a form of the call that was then rewritten."""

    @property
    def hook(self) -> Hook:
        return self.hooks[self.index]

    def arguments(self) -> dict[str, Any]:
        hook = self.hook
        taken = {name: self.args[name] for name in hook.arguments}
        taken.update(hook.fixed)
        if hook.takes_thread:
            nth = sum(earlier.plugin == hook.plugin for earlier in self.hooks[: self.index])
            # The second pass judges another form of the call, so its writes get other keys.
            name = f"{nth}.final" if self.final else str(nth)
            taken["thread"], self.writes = self.caller.open(hook.plugin, name)
        if hook.takes_log:
            taken["log"] = self.caller.log(hook.plugin)
        return taken

    def caught(self, error: BaseException) -> Failure:
        """Return an async hook's error as its failure, unless the whole task is ending."""
        if isinstance(error, KeyboardInterrupt | GeneratorExit) or is_cancelling(error):
            if self.writes:
                self.writes.close(keep=False)
            raise error
        if isinstance(error, DeadlineError):
            return self.timed_out()
        return self.crashed(self.hook, error)

    def failure(self, hook: Hook, cause: str) -> Failure:
        return Failure(f"Plugin {hook.plugin!r} failed in {self.point.name}: {cause}")

    def timed_out(self) -> Failure:
        advice = "Fix it, or raise `timeout` in its config table."
        return self.failure(self.hook, f"it took over {self.hook.timeout:g} s. {advice}")

    def crashed(self, hook: Hook, error: BaseException) -> Failure:
        self.caller.log(hook.plugin).debug("hook crashed", exc_info=error)
        if isinstance(error, HookInterrupt):
            return self.failure(
                hook, str(error) or "it held up other sessions, and was interrupted."
            )
        if self.args.keys() & {"result", "message", "messages"}:
            # The text of the error may quote the secret that this hook was to remove.
            return self.failure(hook, f"{type(error).__name__}. Debug logs have the traceback.")
        return self.failure(hook, describe(error))

    def accept(self, value: Any) -> bool:
        """Take what the hook returned, and move on. Return whether `args` may have changed."""
        hook, ended = self.hooks[self.index], perf_counter()
        seconds, self.started = ended - self.started, ended
        failure = None
        if seconds > hook.timeout:
            value = self.timed_out()
        if value is not None or self.writes:
            if value is not None and type(value) is not Failure:
                value = self._checked(hook, value)
            failure = self.caller.session.mask(value.reason) if is_failure(value) else None
            self._apply(hook, value, seconds)
            self.started = perf_counter()
        if self.meter:
            self.meter(hook, self.point.name, seconds, failure)
        self.index += 1
        return value is not None

    def accept_group(self, outcome: Outcome) -> None:
        self.calls += outcome.calls - 1
        for answer in outcome.answers:
            is_paused = self._is_paused(answer.plugin, answer.value)
            if self._add(evolve(answer, enforced=False) if is_paused else answer):
                self.stale = self.index  # The group has had its own second pass.
        self.index += 1

    def _apply(self, hook: Hook, value: Any, seconds: float) -> None:
        failed = type(value) is Failure
        is_shadow = hook.shadow or self._is_paused(hook.plugin, value)
        if self.writes:
            self.writes.close(keep=not failed and not is_shadow)
            self.writes = None
        if value is None:
            return
        if failed:
            self.caller.log(hook.plugin).warning(value.reason)
        skipped = failed and (hook.fail_open or self.point.merge is None)
        is_shadow |= type(value) in (Deny, Ask) and value.shadow
        if self._add(Answer(hook.plugin, value, seconds * 1000, not (is_shadow or skipped))):
            self.stale = self.index + 1

    def _is_paused(self, plugin: str, value: Any) -> bool:
        """A pause lifts no failure. Nor does it drop a session's patch, which would outlast it."""
        lasts = self.point.name == "session.start" and not getattr(value, "block", None)
        is_exempt = lasts or is_failure(value) or self.point.merge is None
        return not is_exempt and self.caller.is_paused(plugin)

    def _add(self, answer: Answer) -> bool:
        """Record an answer and pass its change on. Return whether it rewrote the call."""
        rewrites = type(answer.value) is Rewrite
        if rewrites and (self.final or answer.value.args == self.args["call"].args):
            return False
        self.answers.append(answer)
        if answer.enforced:
            merge.chain(answer.value, self.args, self.caller.rewritten)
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
