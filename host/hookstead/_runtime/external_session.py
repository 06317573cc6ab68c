"""`ExternalSession`: the plugins, for an agent loop that an app or a framework runs itself."""

import asyncio
import contextlib
import functools
import os
import typing
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from .._authoring.tool_maps import normalize_declared
from .._engine import app_sessions, external
from .._engine.actions import Flow, TurnContext
from .._engine.pipeline import finish
from .._engine.steps import Draft
from .._values.calls import Approval, Kind, ToolCall, ToolResult
from .._values.data import EMPTY, checked_text, freeze_object
from .._values.entries import Created, TurnRequest
from .._values.errors import HooksteadError, InvalidError, NotFoundError, describe
from .._values.features import RuntimeProfile
from .._values.ids import CHILD_MARK, new_id
from .._values.models import ToolSpec, Usage
from .._values.operations import check_choice
from .._values.outcomes import PluginPatch
from .._values.permits import Permit
from .._values.sessions import Additions, Review
from .approvals import answerer
from .blocking import check_alive, wait_on
from .executors import storable_result
from .live import LiveThread
from .runner import Runners
from .threads import Threads

P = ParamSpec("P")
T = TypeVar("T")

_STORED_FAILURE = 2000


class ExternalSession:
    """One conversation of an agent that runs outside the host. `Host.session` makes it.

    Call each method at its place in the agent's loop, and obey what it returns. Only `before_tool`
    and `after_tool` are needed for guards and redactors to hold. A central daemon is asked about
    calls, results, prompts and answers, but not about steps.

    Entering runs `session.start`, and leaving runs `session.end`. A turn that is still open then
    ends as `stopped`, or as `failed` after an exception, unless a question waits.
    """

    def __init__(
        self,
        threads: Threads,
        runners: Runners,
        id: str,
        created: Created,
        parent: str | None = None,
    ) -> None:
        self._threads, self._runners, self._created = threads, runners, created
        self._given_ids = (*(parent.split(CHILD_MARK) if parent else ()), id)
        self._id, self._loop = id, threads.loop
        self._profile = RuntimeProfile(runtime=created.runtime, repeats_requests=False)
        self._step_patches: tuple[PluginPatch, ...] = ()
        self._turn_patches: tuple[PluginPatch, ...] | None = None
        """Kept here, since a run that overlaps this one under its id ends the thread's turn."""
        self._is_open = self._keeps_turn = False

    @property
    def id(self) -> str:
        """The id of the thread that records this session.

        It differs from the id that you gave if that cannot name a thread, or another runtime has
        it.
        """
        return self._id

    @property
    def runtime(self) -> str:
        """The name that you gave to `Host.session`."""
        return self._created.runtime

    @property
    def sync(self) -> "BlockingSession":
        """The same methods as blocking calls, for code that runs off the host's event loop."""
        return BlockingSession(self)

    async def __aenter__(self) -> Self:
        async def start() -> None:
            async with self._hold() as live:
                self._id, is_new = live.id, not live.is_stored
            await self._run(
                lambda context: external.start(context, "startup" if is_new else "resume")
            )

        await check_alive(self._loop)
        self._is_open = True
        await self._on_loop(start())
        return self

    async def __aexit__(self, _: object = None, error: object = None, *__: object) -> None:
        failure = describe(error)[:_STORED_FAILURE] if isinstance(error, Exception) else None

        async def end() -> None:
            if not self._keeps_turn:
                await self._run(lambda context: app_sessions.end(context, failure))
            async with self._hold() as live:
                await live.flush()
                self._threads.announce_end(live, "exit")

        try:
            await self._on_loop(end())
        finally:
            self._is_open = self._keeps_turn = False
            self._turn_patches = None

    def __enter__(self) -> "BlockingSession":
        wait_on(self._loop, self.__aenter__())
        return self.sync

    def __exit__(self, *exception: object) -> None:
        wait_on(self._loop, self.__aexit__(*exception))

    async def before_turn(self, prompt: str, *, info: Mapping[str, Any] = EMPTY) -> Review:
        """End any open turn, begin a new one, and run `turn.before`.

        Use the review's `text` as the prompt, and its `instructions` until the turn ends.

        Args:
            prompt: The user's message.
            info: JSON data for the hooks, such as a tenant id.
        """
        request, prompt = TurnRequest(id=new_id(), info=freeze_object(info)), checked_text(prompt)
        self._step_patches = ()
        review, self._turn_patches = await self._run(
            lambda context: app_sessions.begin_turn(context, request, prompt)
        )
        return review

    async def has_turn(self) -> bool:
        """Say whether a turn is open, as one is that waits for a person."""
        return await self._run(app_sessions.has_turn)

    async def keep_turn(self) -> None:
        """Leave the turn open when the session is left, as a plugin's question does.

        Call this if your app pauses for a reason of its own, so that the turn's patches still hold
        when it goes on.
        """
        self._keeps_turn = True

    async def before_step(self) -> Review:
        """Run `step.before`. Add the review's `instructions` to this one model call."""
        review, self._step_patches = await self._run(
            lambda context: app_sessions.begin_step(context, new_id())
        )
        return review

    async def after_step(
        self,
        text: str = "",
        tool_calls: Iterable[ToolCall] = (),
        *,
        usage: Usage | None = None,
        model: str = "",
    ) -> Review:
        """Run `step.after` on a model's reply. Use the review's `text` in its place.

        What is decided about single calls shows in `before_tool`.

        Args:
            text: The reply's text.
            tool_calls: The calls that the model proposes.
            usage: The model call's tokens. Give them, so that a plugin's budget holds.
            model: The model's name.
        """
        calls = tuple(self._readable(call).call for call in tool_calls)
        draft = Draft(
            checked_text(text), calls, {}, {}, usage=usage or Usage(), model=checked_text(model)
        )
        return await self._run(lambda context: app_sessions.review_step(context, new_id(), draft))

    async def after_turn(self, text: str) -> Review:
        """Run `turn.after` on the final answer. Use the review's `text` in its place.

        The turn ends, unless the decision is `retry`.
        """
        text = checked_text(text)
        review = await self._run(
            lambda context: app_sessions.review_answer(context, new_id(), text)
        )
        if review.decision != "retry":
            self._turn_patches = None
        return review

    async def before_tool(self, call: ToolCall) -> Permit:
        """Have a call judged before you run it. A tool that a patch has switched off is denied.

        An `Ask` goes to the host's approver. Without an answer the decision is `ask`: pass the
        permit to `approve` or `deny`, or call this again once someone has answered elsewhere. An
        approval covers that one call, once.

        Args:
            call: The call, with its `kind`. A shell call is denied without `args["command"]`. Files
                are found in the arguments `path`, `paths`, `file_path` and `filePath`; give the
                call `paths` for any other. A path that is also an argument's value follows a
                rewrite of that argument.
        """
        permit, patches = self._readable(call), self._patches
        return await self._run(lambda context: app_sessions.permit(context, permit, patches))

    async def approve(self, permit: Permit, *, by: str | None = None) -> Permit:
        """Record that a person lets a call run. It is judged once more, so obey the new permit.

        Args:
            permit: The permit whose decision is `ask`.
            by: Who has answered. By default, this machine's user.
        """
        return await self._answer(permit, True, answerer(by), "")

    async def deny(self, permit: Permit, reason: str = "", *, by: str | None = None) -> Permit:
        """Record that a person has refused a call. The new permit has the reason for the model.

        Args:
            permit: The permit whose decision is `ask`.
            reason: Why, for the model.
            by: Who has answered. By default, this machine's user.
        """
        return await self._answer(permit, False, answerer(by), checked_text(reason))

    async def question(self, call_id: str) -> Approval | None:
        """Return what a person was asked about a call, unless the call has started or ended."""
        return await self._run(lambda context: app_sessions.question(context, call_id))

    async def answer(
        self, call_id: str, approved: bool, reason: str = "", *, by: str | None = None
    ) -> None:
        """Record a person's answer to the `question` about a call, for its next `before_tool`.

        Use this if you do not have the permit. The answer counts only for the form of the call that
        was asked about. A refusal outweighs an approval.

        Args:
            call_id: The call's id.
            approved: Whether the call may run.
            reason: Why not, for the model.
            by: Who has answered. By default, this machine's user.
        """
        reason, name = checked_text(reason), answerer(by)
        await self._run(
            lambda context: app_sessions.answer(context, call_id, approved, name, reason)
        )

    async def after_tool(self, call: ToolCall, result: ToolResult) -> ToolResult:
        """Have a result reviewed, a failed one too. Give the model only what this returns."""
        if not isinstance(result, ToolResult):
            raise InvalidError("after_tool takes a result such as ToolResult('success', output).")
        call, result = self._readable(call).call, storable_result(result)
        return (await self._run(lambda context: finish(context, call, result, new_id())))[1]

    async def tools(self) -> tuple[ToolSpec, ...]:
        """Return the plugins' tools that are switched on, the built-in ones included."""
        return await self._run(lambda context: app_sessions.tools(context, self._patches))

    async def call_tool(
        self, name: str, args: Mapping[str, Any] = EMPTY, *, id: str | None = None
    ) -> ToolResult:
        """Judge, run and review a call to one of `tools`.

        A question without an answer gives a denied result, and waits in `Host.approvals`. The
        built-in `shell` and `write` ask by default.

        Args:
            name: The tool's name.
            args: Its arguments.
            id: The call's id. Once a question is answered, call again with the same one.
        """
        call = ToolCall(new_id() if id in (None, "") else id, name, args)
        patches = self._patches
        return await self._run(
            lambda context: app_sessions.call_tool(context, call, new_id(), patches)
        )

    async def additions(self) -> Additions:
        """Return what the plugins add to an agent that has tools and instructions of its own.

        That is the portable capabilities, and the session's and the turn's instructions.
        """
        return await self._run(lambda context: app_sessions.added(context, self._turn_patches))

    async def before_plugin_tool(self, call: ToolCall) -> Permit:
        """As `before_tool`, for one of the plugins' tools. Then use `run_tool` and `after_tool`."""
        patches = self._patches
        return await self._run(lambda context: app_sessions.plugin_permit(context, call, patches))

    async def run_tool(self, permit: Permit) -> ToolResult:
        """Run the call that `before_plugin_tool` has allowed. Its result is not yet reviewed."""
        if not permit.allowed:
            raise InvalidError("This call is not allowed. Check `permit.allowed` first.")
        return await self._run(lambda context: app_sessions.run_permitted(context, permit))

    async def notify(self, text: str) -> None:
        """Tell the person, not the model: in the dashboard, and once in this program's log."""

        async def tell() -> None:
            async with self._hold() as live:
                self._runners.invoker.notices.tell(live, checked_text(text), is_problem=True)

        await self._on_loop(tell())

    @property
    def _patches(self) -> tuple[PluginPatch, ...]:
        return (self._turn_patches or ()) + self._step_patches

    def _readable(self, call: ToolCall) -> Permit:
        """Return a call as hooks see it, denied if it lacks what its kind needs."""
        if not isinstance(call, ToolCall):
            raise InvalidError(f"Expected a ToolCall, such as `permit.call`, not {call!r:.60}.")
        check_choice("kind", call.kind, *typing.get_args(Kind))
        try:
            call = normalize_declared(call, call.args, self._created.cwd)
        except InvalidError as error:
            return Permit(call, "deny", str(error))
        call._in(self._created.cwd, os.environ)  # The app may read `commands` though no hook does.
        return Permit(call)

    async def _answer(self, permit: Permit, approved: bool, by: str, reason: str) -> Permit:
        if not isinstance(permit, Permit):
            raise InvalidError(f"Expected the Permit from before_tool, not {permit!r:.60}.")

        def answer(context: TurnContext) -> Flow[Permit]:
            question = context.thread.questions.get(permit.call.id)
            if question is None or question.approval.call != permit.call:
                raise NotFoundError("No question is open for this call. Call before_tool again.")
            yield from app_sessions.answer(context, permit.call.id, approved, by, reason)
            return (yield from app_sessions.permit(context, Permit(permit.call), self._patches))

        return await self._run(answer)

    async def _run(self, flow: Callable[[TurnContext], Flow[T]]) -> T:
        async def run() -> T:
            async with self._hold() as live:
                waiting = {*live.state.approvals}
                runner = self._runners.create(live, profile=self._profile)
                value = await runner.run(flow(runner.context))
                if {*live.state.approvals} != waiting:  # Approvers read them from the journal.
                    await live.flush()
            return value

        return await self._on_loop(run())

    @contextlib.asynccontextmanager
    async def _hold(self) -> AsyncIterator[LiveThread]:
        if not self._is_open:
            raise HooksteadError("The session is not open. Use it inside its `with` block.")
        async with self._threads.hold_external(self._given_ids, self._created, os.environ) as live:
            yield live

    async def _on_loop(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Frameworks start event loops of their own, so hop to the host's if need be."""
        if asyncio.get_running_loop() is self._loop:
            return await coroutine
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))


def _blocking(
    method: Callable[Concatenate[ExternalSession, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingSession", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingSession", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return wait_on(self._session._loop, method(self._session, *args, **kwargs))

    return call


class BlockingSession:
    """An `ExternalSession` whose methods block. `with host.session(...)` gives one.

    It has the same `id`, `runtime` and methods. Any OS thread but the host's may call them.
    """

    def __init__(self, session: ExternalSession) -> None:
        self._session, self.id, self.runtime = session, session.id, session.runtime

    before_turn = _blocking(ExternalSession.before_turn)
    has_turn = _blocking(ExternalSession.has_turn)
    keep_turn = _blocking(ExternalSession.keep_turn)
    before_step = _blocking(ExternalSession.before_step)
    after_step = _blocking(ExternalSession.after_step)
    after_turn = _blocking(ExternalSession.after_turn)
    before_tool = _blocking(ExternalSession.before_tool)
    approve = _blocking(ExternalSession.approve)
    deny = _blocking(ExternalSession.deny)
    question = _blocking(ExternalSession.question)
    answer = _blocking(ExternalSession.answer)
    after_tool = _blocking(ExternalSession.after_tool)
    tools = _blocking(ExternalSession.tools)
    call_tool = _blocking(ExternalSession.call_tool)
    additions = _blocking(ExternalSession.additions)
    before_plugin_tool = _blocking(ExternalSession.before_plugin_tool)
    run_tool = _blocking(ExternalSession.run_tool)
    notify = _blocking(ExternalSession.notify)
