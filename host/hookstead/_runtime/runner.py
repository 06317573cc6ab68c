"""Performing the actions that the engine's flows ask for."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar

from attrs import evolve

from .. import events
from .._authoring.clients import locate
from .._engine import actions
from .._engine.actions import Flow, TurnContext
from .._engine.hooks import hooks_ran
from .._hooks.dispatch import dispatch
from .._hooks.points import POINTS
from .._plugins.cache import PluginCache
from .._plugins.plugin_set import Chains, PluginSet
from .._values.allowances import Allowance, plugin_of
from .._values.calls import ToolResult
from .._values.data import EMPTY
from .._values.entries import Answered, Emitted, Entry, ModelCalled
from .._values.entry_events import hook_ended
from .._values.errors import HooksteadError, InvalidError, ModelError, describe
from .._values.events import Event
from .._values.features import Feature, RuntimeProfile
from .._values.models import ModelReply, ModelRequest
from .._values.outcomes import Outcome
from .._values.requests import HookRequest, HookResponse
from .._values.sessions import Session
from .agents import Agents
from .allowances import Allowances, folders_of
from .approvals import Approver, ask_approver, remember, wait_for_answer
from .bus import Bus
from .central import CentralDaemon, request_of
from .executors import Executor, LocalExecutor
from .invocations import Invocation, Invoker
from .live import LiveThread
from .person_only import is_person_only
from .refresh import refresh
from .turn_models import TurnModels
from .wait_notices import OnWait, central_wait_notice, quoted_call, wait_notice

T = TypeVar("T")

_OWN = RuntimeProfile()
_SLOW_CENTRAL_SECONDS = 2


class Runners:
    """Makes a `Runner` for a held thread, and has what all of them share."""

    def __init__(
        self,
        plugins: PluginCache,
        agents: Agents,
        invoker: Invoker,
        bus: Bus,
        approver: Approver | None,
        allowances: Allowances,
        central: CentralDaemon,
        *,
        runs_tools: bool,
    ) -> None:
        self.plugins, self.agents, self.invoker, self.bus = plugins, agents, invoker, bus
        self.allowances, self.central = allowances, central
        self.log, self.approver, self.runs_tools = plugins.log, approver, runs_tools

    def create(
        self,
        live: LiveThread,
        *,
        profile: RuntimeProfile = _OWN,
        forward: HookRequest | None = None,
        chains: Chains | None = None,
        on_wait: OnWait | None = None,
    ) -> "Runner":
        """Make a runner for the thread's agent, or for an empty one if that is unknown.

        `forward` is a client's request, for a central daemon. `chains` replaces the thread's hooks.
        `on_wait` is called when a call begins to wait for an answer from elsewhere.
        """
        executor = self.agents.executor(live)
        if not self.central.counts(live.plugins):
            forward = None
        return Runner(self, live, executor, chains, profile, forward, on_wait)


class Runner:
    """Runs flows on one held thread. Its agent is fixed; host-wide plugins stay current."""

    def __init__(
        self,
        shared: Runners,
        live: LiveThread,
        executor: Executor,
        chains: Chains | None,
        profile: RuntimeProfile,
        forward: HookRequest | None,
        on_wait: OnWait | None,
    ) -> None:
        self._shared, self._live, self._executor = shared, live, executor
        self._session, self._invoker = live.session, shared.invoker
        self._notices, self._serves_client = shared.invoker.notices, forward is not None
        if forward is None and shared.central.counts(live.plugins):
            forward = request_of(live.session)
        self._on_wait = on_wait
        self._streamed: str | None = None
        self.cut_off = ""
        """What the model had streamed when its call was cancelled."""
        self._replied_step: int | None = None
        manifest = executor.resolved.manifest
        steps = live.plugins.options.max_steps if manifest.max_steps is None else manifest.max_steps
        # Give the context no method of this runner: the reference cycle would outlast the turn.
        self.context = TurnContext(
            live.state,
            manifest,
            hooked=(),
            cwd=live.session.cwd,
            pin=executor.resolved.pin,
            profile=profile,
            forward=forward,
            rewritten=functools.partial(shared.agents.rewritten, live, live.session),
            must_record=live.plugins.options.unrecorded == "deny",
            folders=functools.partial(_folders, live, live.session),
            tells_remedy=not (shared.invoker.store.is_private or profile.is_remote),
            portable=live.plugins.portable,
            max_steps=steps,
            tally=live.tally,
            offers=executor.resolved.offers,
        )
        self._bind_plugins(live.plugins, chains)

    def _bind_plugins(self, plugins: PluginSet, chains: Chains | None = None) -> None:
        """Take the hooks and the models from a set of plugins."""
        shared, context, resolved = self._shared, self.context, self._executor.resolved
        if chains is None:
            chains = shared.agents.chains_of(plugins, resolved)
            if not self._serves_client and shared.central.counts(plugins):
                chains = shared.central.added_to(chains)
        self._plugins, self._chains = plugins, chains
        self.models = models = TurnModels(shared.agents, self._live, resolved, plugins)
        context.hooked = chains
        context.context_window, context.model_name = models.context_window, models.name
        context.is_paused = functools.partial(self._invoker.pauses.covers, plugins)
        context.is_required = lambda source: plugin_of(source) in plugins.required

    async def refresh_capabilities(self) -> None:
        """Take the tools that the agent's capabilities have now. Call it before a turn's flow."""
        live, resolved = self._live, self._executor.resolved
        if resolved.refreshers:
            with self._invoker.resources.in_use(self._plugins):
                live.refreshed = await refresh(self._invoker, live, resolved)
            resolved = resolved.refreshed(live.refreshed)
            self._executor = LocalExecutor(resolved)
            self.context.manifest, self.context.offers = resolved.manifest, resolved.offers

    async def run(self, flow: Flow[T]) -> T:
        self._notices.tell_standing(self._live)
        with self._invoker.resources.in_use(self._plugins) as self._sets_in_use:
            return await self._perform(flow)

    async def _perform(self, flow: Flow[T]) -> T:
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

    async def _reload_plugins(self) -> None:
        """After a wait of any length, take up the plugins as they are now."""
        cache = self._shared.plugins
        if cache.follows_changes and self._live.state.is_own:
            plugins = self._live.plugins = await cache.get(self._session.cwd)
            self._notices.tell_standing(self._live)
            self._sets_in_use[1:] = [plugins]  # The agent's tools stay those of the first.
            self._bind_plugins(plugins)

    def _announce(self, type: str, data: Mapping[str, Any], depth: int = 0) -> None:
        event = Event(str(type), data, thread=self._live.id, timestamp=time.time())
        self._live.announce(event, depth)

    async def _run_hooks(self, action: actions.RunHooks) -> Outcome:
        live, point, args = self._live, action.point, action.args
        session, turn, call = self._session, live.state.turn, args.get("call")
        hooks = self._plugins.policy(point) if action.recheck else self._chains.get(point, ())
        args["session"], args["home"] = session, self._invoker.home
        args["state"], args["info"] = live.state.values, turn.info if turn else EMPTY
        for each in (call,) if call else args.get("tool_calls", ()):
            locate(each, session, self._plugins.clients)
        if point == "turn.after":
            args["output"] = self._executor.typed_output(args["output"])

        caller = Invocation(self._invoker, live, session, action.id, action.depth, point)
        caller.has_unstored_reply = turn is not None and turn.step == self._replied_step
        self._notices.withdraw(live, point)
        outcome = await dispatch(POINTS[point], hooks, args, caller, final=action.final)
        if outcome.answers:
            self._notices.tell_failures(live, outcome, point)
            if point == "session.start" and outcome.merged and outcome.merged.block:
                live.session_open = False
        if caller.pending:
            caller.commit()
        if not outcome.answers and self._shared.bus.has_listeners(self._chains):
            depth = max(action.depth, turn.request.depth if turn else 0)
            self._announce(*hook_ended(hooks_ran(outcome, call)), depth)
        return outcome

    async def _call_model(self, action: actions.CallModel) -> ModelReply:
        model, turn = self.models.loaded(action.side), self._live.state.turn

        pieces: list[str] = []

        def on_text(delta: str) -> None:
            pieces.append(delta)
            if delta and action.stream_as and self._shared.bus.has_listeners(self._chains):
                self._streamed = action.stream_as
                data = {"messageId": action.stream_as, "delta": delta}
                self._announce(events.MESSAGE_PART_UPDATED, data, turn.request.depth if turn else 0)

        def on_retry(reason: str, seconds: float) -> None:
            data = {"model": self.models.name(action.side), "reason": reason, "seconds": seconds}
            self._live.append(Emitted(str(events.MODEL_RETRYING), data))

        request = ModelRequest(
            messages=action.messages,
            instructions=action.instructions,
            tools=action.tools,
            output_schema=action.output_schema,
            thread=self._live.id,
            step=turn.step if turn else 0,
            on_text=on_text,
            on_retry=on_retry,
            notify=functools.partial(self._notices.tell, self._live),
        )
        try:
            reply = await model.complete(request)
        except asyncio.CancelledError:
            self.cut_off = "".join(pieces) if action.stream_as else ""
            raise
        except ModelError:
            raise
        except Exception as error:
            self._shared.log.debug("model crashed", exc_info=error)
            raise ModelError(f"The model call failed: {describe(error)}") from None
        if not isinstance(reply, ModelReply):
            raise ModelError(f"The model gave {type(reply).__name__}. Return a ModelReply.")
        if reply.usage.total_tokens:
            name = self.models.name(action.side)
            self._live.append(ModelCalled(name, reply.usage, action.is_summary))
        if not action.is_summary:
            self._replied_step = request.step
        if request.step % 16 == 15:
            await asyncio.sleep(0)  # A turn in which nothing ever waits must still be cancellable.
        await self._reload_plugins()
        return reply

    async def _withdraw(self, action: actions.Withdraw) -> None:
        if self._streamed == action.message_id:
            self._announce(events.MESSAGE_PART_REMOVED, {"messageId": action.message_id})

    async def _run_tool(self, action: actions.RunTool) -> ToolResult | None:
        live, call = self._live, action.call
        if not self._shared.runs_tools:
            return ToolResult("denied", error="No tool runs in a dry run.")
        await self._executor.ready()
        if action.start:
            live.append(action.start, action.depth)
        if not self._invoker.store.is_private:
            await live.flush()
        id = f"tool:{call.id}" if self.context.profile.repeats_requests else None
        caller = Invocation(
            self._invoker, live, self._session, id, action.depth, source=call.name, tool=call.name
        )
        self._notices.withdraw(live, call.name)
        result = await self._executor.run_tool(call, action.shell_env, caller)
        caller.commit()
        await self._reload_plugins()
        return result

    async def _check_output(self, action: actions.CheckOutput) -> None:
        await self._executor.check_output(action.data)

    async def _confirm(self, action: actions.Confirm) -> Answered | None:
        live, approval, approver = self._live, action.approval, self._shared.approver
        if action.timeout is not None:
            if self._on_wait:
                self._on_wait(wait_notice(live, approval, action.timeout))
            return await wait_for_answer(self._invoker.store, live, approval, action.timeout)
        if approver is None:
            return None
        answer, scope = await ask_approver(live, approval, approver)
        if answer and scope:
            try:
                await remember(self._shared.allowances, live, approval, scope, answer.by)
            except InvalidError as error:
                self._notices.tell(live, f"The call is approved just this once. {error}")
        await self._reload_plugins()
        return answer

    async def _ask_central(self, action: actions.AskCentral) -> HookResponse:
        central, runtime = self._shared.central, self._session.runtime
        is_client = self._serves_client and runtime in self._plugins.clients
        if action.recheck and is_client:  # A client's call waits for seconds, not for days.
            return HookResponse()
        with self._telling_if_slow(action.request):
            response = await central.ask(
                runtime, action.request, is_client=is_client, is_dry=action.recheck
            )
        for warning in response.warnings:
            self._notices.tell(self._live, warning)
        return evolve(response, warnings=())

    @contextlib.contextmanager
    def _telling_if_slow(self, request: HookRequest) -> Iterator[None]:
        """For a client that cannot ask, a central daemon keeps a call until someone answers."""
        on_wait, call = self._on_wait, request.call if request.moment == "call" else None
        if not (on_wait and call) or Feature.ASK in self.context.profile.supports:
            yield
            return
        timer = asyncio.get_running_loop().call_later(
            _SLOW_CENTRAL_SECONDS, lambda: on_wait(central_wait_notice(self._live, call))
        )
        try:
            yield
        finally:
            timer.cancel()

    async def _find_allowances(self, action: actions.FindAllowances) -> dict[str, Allowance]:
        return await self._shared.allowances.by_key(self._live.id)

    async def _use_allowance(self, action: actions.UseAllowance) -> bool:
        return await self._shared.allowances.use(action.allowance)

    async def _check_person_only(self, action: actions.CheckPersonOnly) -> bool:
        locate(action.call, self._session, self._plugins.clients)
        added = [name for name, (each, _) in self._plugins.cli_commands.items() if each.person_only]
        check = functools.partial(is_person_only, action.call, self._invoker.home, added)
        return await self._invoker.workers.submit(check)

    async def _flush(self, action: actions.Flush) -> None:
        await self._live.flush()

    async def _warn(self, action: actions.Warn) -> None:
        live, call = self._live, action.stopped
        text = f"{action.text} The call: {quoted_call(live, call)}" if call else action.text
        self._notices.tell(live, text, is_remedy=call is not None)

    async def _together(self, action: actions.Together) -> list[Any]:
        tasks = [asyncio.ensure_future(self._perform(flow)) for flow in action.flows]
        try:
            return await asyncio.gather(*tasks)
        except BaseException:
            # No sibling flow may go on writing while the turn is being closed.
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            raise


def _folders(live: LiveThread, session: Session) -> list[str]:
    """A member's folders are not ours to look at, and two members may have the same ones."""
    member = live.state.place[1]
    return [f"{member}:{session.cwd}"] if member else folders_of(session)


_PERFORM: Mapping[type, Callable[[Runner, Any], Awaitable[Any]]] = {
    actions.RunHooks: Runner._run_hooks,
    actions.CallModel: Runner._call_model,
    actions.Withdraw: Runner._withdraw,
    actions.RunTool: Runner._run_tool,
    actions.CheckOutput: Runner._check_output,
    actions.Confirm: Runner._confirm,
    actions.AskCentral: Runner._ask_central,
    actions.FindAllowances: Runner._find_allowances,
    actions.UseAllowance: Runner._use_allowance,
    actions.CheckPersonOnly: Runner._check_person_only,
    actions.Flush: Runner._flush,
    actions.Warn: Runner._warn,
    actions.Together: Runner._together,
}
