"""Performing the actions that the engine's scripts ask for."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from .. import events
from .._engine import actions
from .._engine.actions import Flow, TurnContext
from .._engine.hooks import judged
from .._hooks.dispatch import dispatch
from .._hooks.points import POINTS
from .._values.calls import ToolResult
from .._values.data import EMPTY
from .._values.entries import Answered, Entry
from .._values.entry_events import hook_ended
from .._values.errors import HooksteadError, ModelError, describe
from .._values.events import Event
from .._values.messages import Side
from .._values.models import Model, ModelReply, ModelRequest
from .._values.outcomes import Outcome
from .executors import Executor
from .ports import Invocation

if TYPE_CHECKING:
    from .live import LiveThread

T = TypeVar("T")


class Runner:
    """Runs scripts on one held thread. Its agent is fixed; host-wide plugins stay current."""

    def __init__(self, live: "LiveThread", executor: Executor) -> None:
        self._live, self._runtime, self._executor = live, live.runtime, executor
        self._session, self._plugins = live.session, live.plugins
        self._chains = live.plugins.chains(executor.resolved)
        self._streamed: str | None = None
        self._models: dict[Side, Model] = {}
        manifest = executor.resolved.manifest
        steps = live.plugins.options.max_steps if manifest.max_steps is None else manifest.max_steps
        self.context = TurnContext(
            live.state, manifest, self._chains, steps, self._window, live.tally
        )

    async def run(self, flow: Flow[T]) -> T:
        append, send = self._live.append, flow.send
        result: Any = None
        try:
            action = send(None)
            while True:
                if isinstance(action, Entry):
                    append(action)
                    action = send(None)
                    continue
                try:
                    result = await _PERFORM[type(action)](self, action)
                except HooksteadError as error:
                    action = flow.throw(error)
                else:
                    action = send(result)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    def model(self, side: Side) -> str | Model | None:
        request = self._live.state.last_request
        given = (self._live.models.get(request.id) or request.model) if request else None
        return self._runtime.agents.model_for(self._executor.resolved, side, self._plugins, given)

    def _resolve(self, side: Side) -> Model:
        if side not in self._models:
            self._models[side] = self._runtime.agents.resolve(self.model(side), self._plugins)
        return self._models[side]

    def _window(self, side: Side) -> int | None:
        return self._plugins.options.context_window or self._resolve(side).context_window

    async def _refresh(self) -> None:
        """After a wait of any length, take up the plugins as they are now."""
        scopes = self._runtime.scopes
        if scopes.follows_changes and self._live.state.is_own:
            self._plugins = self._live.plugins = await scopes.plugins(self._session.cwd)
            self._models.clear()
            self._chains = self.context.hooked = self._plugins.chains(self._executor.resolved)

    @property
    def _has_audience(self) -> bool:
        bus = self._runtime.bus
        return bool(bus.listeners or bus.passing or "event" in self._chains)

    def _announce(self, type: str, data: Mapping[str, Any], depth: int = 0) -> None:
        event = Event(str(type), data, thread=self._live.id, timestamp=time.time())
        self._live.announce(event, depth)

    async def _run_hooks(self, action: actions.RunHooks) -> Outcome:
        live, point, args = self._live, action.point, action.args
        hooks = self._plugins.policy(point) if action.recheck else self._chains.get(point, ())
        turn, call = live.state.turn, args.get("call")
        args["session"], args["home"] = self._session, self._runtime.home
        args["state"], args["info"] = live.state.values, turn.info if turn else EMPTY
        if point == "turn.after":
            args["output"] = self._executor.typed_output(args["output"])

        caller = Invocation(live, self._session, action.id, action.depth)
        outcome = await dispatch(POINTS[point], hooks, args, caller, final=action.recheck)
        if point == "session.start" and outcome.merged and outcome.merged.block:
            live.session_open = False
        if caller.told:
            caller.commit()
        if not outcome.answers and self._has_audience:
            depth = max(action.depth, turn.request.depth if turn else 0)
            self._announce(*hook_ended(judged(outcome, call)), depth)
        return outcome

    async def _call_model(self, action: actions.CallModel) -> ModelReply:
        model, turn = self._resolve(action.side), self._live.state.turn

        def on_text(delta: str) -> None:
            if delta and action.stream_as and self._has_audience:
                self._streamed = action.stream_as
                data = {"messageId": action.stream_as, "delta": delta}
                self._announce(events.MESSAGE_PART_UPDATED, data, turn.request.depth if turn else 0)

        request = ModelRequest(
            messages=action.messages,
            instructions=action.instructions,
            tools=action.tools,
            output_schema=action.output_schema,
            thread=self._live.id,
            step=turn.step if turn else 0,
            on_text=on_text,
        )
        try:
            reply = await model.complete(request)
        except ModelError:
            raise
        except Exception as error:
            self._runtime.log.debug("model crashed", exc_info=error)
            raise ModelError(f"The model call failed: {describe(error)}") from None
        if not isinstance(reply, ModelReply):
            raise ModelError(f"The model gave {type(reply).__name__}. Return a ModelReply.")
        if request.step % 16 == 15:
            await asyncio.sleep(0)  # A turn in which nothing ever waits must still hear a cancel.
        await self._refresh()
        return reply

    async def _withdraw(self, action: actions.Withdraw) -> None:
        if self._streamed == action.message_id:
            self._announce(events.MESSAGE_PART_REMOVED, {"messageId": action.message_id})

    async def _run_tool(self, action: actions.RunTool) -> ToolResult | None:
        live, call = self._live, action.call
        if self._runtime.is_dry:
            return ToolResult("denied", error="No tool runs in a rehearsal.")
        await self._executor.ready()
        live.append(action.start, action.depth)
        if not self._runtime.store.database.is_private:
            await live.flush()
        caller = Invocation(live, self._session, f"tool:{call.id}", action.depth, call.name)
        result = await self._executor.run_tool(call, action.shell_env, caller)
        caller.commit()
        await self._refresh()
        return result

    async def _check_output(self, action: actions.CheckOutput) -> None:
        await self._executor.check_output(action.data)

    async def _confirm(self, action: actions.Confirm) -> Answered | None:
        if self._runtime.approver is None:
            return None
        await self._live.flush()
        live, id = self._live, action.approval.id
        asking = asyncio.ensure_future(self._runtime.approver(action.approval))
        asking.add_done_callback(lambda _: live.notify())
        try:
            while not asking.done() and id in live.state.approvals:  # Someone else may be first.
                await live.changed()
        finally:
            asking.cancel()
        await self._refresh()
        if id not in live.state.approvals or (approved := asking.result()) is None:
            return None
        return Answered(id, bool(approved), self._runtime.user)

    async def _together(self, action: actions.Together) -> list[Any]:
        tasks = [asyncio.ensure_future(self.run(flow)) for flow in action.flows]
        try:
            return await asyncio.gather(*tasks)
        except BaseException:
            # None may go on writing while the turn is being closed.
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            raise


_PERFORM: Mapping[type, Callable[[Runner, Any], Awaitable[Any]]] = {
    actions.RunHooks: Runner._run_hooks,
    actions.CallModel: Runner._call_model,
    actions.Withdraw: Runner._withdraw,
    actions.RunTool: Runner._run_tool,
    actions.CheckOutput: Runner._check_output,
    actions.Confirm: Runner._confirm,
    actions.Together: Runner._together,
}
