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

    Call each method at its place in the agent's loop, and obey what it returns. Only
    `before_tool` and `after_tool` are needed for guards and redactors to hold.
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
        """The id of the thread that records this session."""
        return self._id

    @property
    def runtime(self) -> str:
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
        """Begin a turn. The instructions, the session's and this turn's, hold until it ends."""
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
        """Leave the turn open when the session is left, as a question of the plugins' does.

        This is for an app that pauses for a reason of its own: the patches hold when it goes on.
        """
        self._keeps_turn = True

    async def before_step(self) -> Review:
        """Announce a model call. The instructions are for this call alone, beside the turn's."""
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
        """Submit a model's reply. What is decided about single calls shows in `before_tool`.

        Give the call's `usage` and the name of its `model`, so that a plugin's budget holds.
        """
        calls = tuple(self._readable(call).call for call in tool_calls)
        draft = Draft(
            checked_text(text), calls, {}, {}, usage=usage or Usage(), model=checked_text(model)
        )
        return await self._run(lambda context: app_sessions.review_step(context, new_id(), draft))

    async def after_turn(self, text: str) -> Review:
        """Submit the final answer. Unless the decision is `retry`, the turn ends."""
        text = checked_text(text)
        review = await self._run(
            lambda context: app_sessions.review_answer(context, new_id(), text)
        )
        if review.decision != "retry":
            self._turn_patches = None
        return review

    async def before_tool(self, call: ToolCall) -> Permit:
        """Have a call judged. Give it its `kind`, and its `paths` unless it has the usual names.

        An `Ask` goes to the host's approver. Without an answer the decision is `ask`: pass the
        permit to `approve` or `deny`, or call this again once someone has answered elsewhere.
        """
        permit, patches = self._readable(call), self._patches
        return await self._run(lambda context: app_sessions.permit(context, permit, patches))

    async def approve(self, permit: Permit, *, by: str | None = None) -> Permit:
        """Say that a person lets a call run. It is judged once more, so obey the new permit."""
        return await self._answer(permit, True, answerer(by), "")

    async def deny(self, permit: Permit, reason: str = "", *, by: str | None = None) -> Permit:
        """Say that a person has refused a call. The new permit has the reason for the model."""
        return await self._answer(permit, False, answerer(by), checked_text(reason))

    async def question(self, call_id: str) -> Approval | None:
        """Return what a person was asked about a call, unless the call has started or ended."""
        return await self._run(lambda context: app_sessions.question(context, call_id))

    async def answer(
        self, call_id: str, approved: bool, reason: str = "", *, by: str | None = None
    ) -> None:
        """Record a person's answer to the `question` about a call, for its next `before_tool`.

        It counts only for the form of the call that was asked about. A refusal outweighs a yes.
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
        """Return the tools of the plugins' capabilities, less those that are switched off."""
        return await self._run(lambda context: app_sessions.tools(context, self._patches))

    async def call_tool(
        self, name: str, args: Mapping[str, Any] = EMPTY, *, id: str | None = None
    ) -> ToolResult:
        """Judge, run and review a call to one of `tools`.

        A question without an answer gives a denied result, and waits in `Host.approvals`. Once it
        is answered, call again with the same `id`.
        """
        call = ToolCall(new_id() if id in (None, "") else id, name, args)
        patches = self._patches
        return await self._run(
            lambda context: app_sessions.call_tool(context, call, new_id(), patches)
        )

    async def additions(self) -> Additions:
        """Return the portable capabilities, with the session's and the turn's instructions."""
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
    """An `ExternalSession` whose methods block. `with host.session(...)` gives one."""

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
