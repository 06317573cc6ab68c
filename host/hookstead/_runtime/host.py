"""`Host`: runs agents under plugins, on durable threads."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from .._authoring.agents import Agent
from .._plugins.config import default_home
from .._values.calls import Approval
from .._values.data import checked_text, freeze_object
from .._values.errors import HooksteadError, InvalidError
from .._values.events import Event
from .._values.ids import CHILD_MARK
from .._values.models import Model
from .._values.sessions import TurnResult
from .core import Approver, HostRuntime
from .live import LiveThread
from .ports import Invocation, LocalPort
from .thread_state import ThreadState

StrPath = str | os.PathLike[str]


class Host:
    """Use it with `async with`. On entry it takes up the cut-off turns of the agents given here.

    Args:
        agents: Agents besides `default` and those that plugins register.
        plugins: Plugins besides the installed ones, by name: modules, or objects with hooks.
        config: A last layer of configuration, shaped like `config.toml`.
        home: In place of `HOOKSTEAD_HOME`.
        store: `":memory:"`, the path of a SQLite file, or a `postgresql://` URL.
        model: The model for agents that name none.
        approver: Asks a person about a call. If it returns `None`, or is not given, the turn waits.
        discover: If false, a third-party package counts only if config names it.
    """

    def __init__(
        self,
        agents: Iterable[Agent] = (),
        *,
        plugins: Mapping[str, object] | None = None,
        config: Mapping[str, Any] | None = None,
        home: StrPath | None = None,
        store: str | None = None,
        model: str | Model | None = None,
        approver: Approver | None = None,
        discover: bool = True,
    ) -> None:
        self._agents = [agent.build() for agent in agents]
        if len({agent.id for agent in self._agents}) < len(self._agents):
            raise InvalidError("Two of the agents have the same id. Rename one.")
        self._home = Path(home).absolute() if home else default_home()
        self._store = store
        self._options: dict[str, Any] = {
            "plugins": plugins,
            "config": config,
            "model": model,
            "approver": approver,
            "discover": discover,
        }
        self._open: HostRuntime | None = None

    @property
    def _runtime(self) -> HostRuntime:
        if self._open is None:
            raise HooksteadError("The host is not open. Use it as `async with Host(...) as host`.")
        return self._open

    async def __aenter__(self) -> Self:
        await self._start()
        try:
            await self._runtime.recover([agent.id for agent in self._agents])
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def _start(self) -> None:
        runtime = HostRuntime(home=self._home, agents=self._agents, **self._options)
        await runtime.start(self._store, str(Path.cwd()))
        self._open = runtime

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._runtime.close()
        finally:
            self._open = None

    async def run(
        self,
        agent: str,
        prompt: str,
        *,
        thread: str | None = None,
        info: Mapping[str, Any] | None = None,
        model: str | Model | None = None,
        cwd: StrPath | None = None,
        confirm: bool = True,
    ) -> TurnResult:
        """Run one turn, after any that the thread has before it. Cancelling this stops the turn.

        Args:
            thread: Continue this thread, or create it. By default, a new one.
            info: JSON data for the hooks, such as a tenant id.
            model: In place of the agent's. It also finishes a turn that was cut off.
            cwd: The working folder of a new thread.
            confirm: If false, tools' own confirmations are skipped. A plugin's `Ask` never is.
        """
        runtime = self._runtime
        prompt, info = checked_text(prompt), freeze_object(info or {})
        async with hold(self._runtime, agent, thread, cwd, model, needs_model=True) as live:
            self._take_over(live, model)
            turn = await runtime.turns.send(live, prompt, info=info, model=model, confirm=confirm)
            return await runtime.turns.finish_or_cancel(live, turn)

    async def resume(self, thread: str, *, model: str | Model | None = None) -> TurnResult:
        """Finish a thread's open and queued turns, and return how the last one ended."""
        runtime = self._runtime
        live = await runtime.threads.open(thread)
        await live.submitted()
        async with live:
            self._take_over(live, model)
            try:
                return await runtime.turns.settle(live)
            except asyncio.CancelledError:
                if not runtime.closing and await runtime.turns.cancel(live):
                    await runtime.turns.settle(live, one_turn=True)
                raise

    def _take_over(self, live: LiveThread, model: str | Model | None) -> None:
        state = live.state
        if model:
            for request in (*([state.turn.request] if state.turn else ()), *state.requests):
                if not live.is_driven:
                    live.models[request.id] = model
        # Only a person who is here, or a sub-agent that has been answered, can move it on.
        if state.turn and (self._runtime.approver or not state.approvals):
            self._runtime.turns.wake(live)

    async def create_thread(
        self, agent: str = "default", *, id: str | None = None, cwd: StrPath | None = None
    ) -> ThreadState:
        """Return a new thread, or the one that already has this id."""
        async with hold(self._runtime, agent, id, cwd) as live:
            return at_rest(live)

    async def thread(self, id: str) -> ThreadState:
        """Return a thread, to read and write from outside a turn."""
        return at_rest(await self._runtime.threads.open(id))

    async def delete_thread(self, id: str) -> None:
        """Delete a thread that is not running, with its sub-agents' threads."""
        await self._runtime.threads.delete(id)

    async def cancel(self, thread: str) -> bool:
        """Stop a thread's turn at once, in whatever process. Return false if it has none."""
        return await self._runtime.turns.cancel(await self._runtime.threads.open(thread))

    async def approvals(self) -> list[Approval]:
        """Return the calls that wait for a person."""
        return await self._runtime.turns.approvals()

    async def approve(self, id: str) -> Approval:
        """Let a call run. Its turn goes on in the background; `resume` waits for it."""
        return await self._runtime.turns.answer(id, True, self._runtime.user)

    async def deny(self, id: str, reason: str = "") -> Approval:
        """Refuse a call. The model is told the reason."""
        return await self._runtime.turns.answer(id, False, self._runtime.user, reason)

    @contextlib.contextmanager
    def listen(self, listener: Callable[[Event], object]) -> Iterator[None]:
        """Within this block, call `listener` with each event. It runs on the loop: be quick."""
        listeners = self._runtime.bus.listeners
        listeners.append(listener)
        try:
            yield
        finally:
            listeners.remove(listener)


@contextlib.asynccontextmanager
async def hold(
    runtime: HostRuntime,
    agent: str,
    id: str | None,
    cwd: StrPath | None,
    model: str | Model | None = None,
    *,
    needs_model: bool = False,
) -> AsyncIterator[LiveThread]:
    """Hold a thread, new or old. A call that cannot work is refused, and stores nothing."""
    live = runtime.threads.new(id)
    folder = os.path.abspath(cwd) if cwd else os.getcwd()  # noqa: PTH100, PTH109
    await live.submitted()
    while True:
        async with live:
            if live.state.head:
                folder = live.state.created.cwd
                if live.state.created.agent != agent:
                    other = live.state.created.agent
                    raise InvalidError(f"The thread {id} is for the agent {other!r}. Use that one.")
            elif id and CHILD_MARK in id:
                raise InvalidError(
                    f"{id!r} cannot name a new thread: {CHILD_MARK} marks a sub-agent."
                )
            if needs_model:
                runtime.agents.check_model(agent, await runtime.scopes.plugins(folder), model)
            if await runtime.threads.enter(live, agent, folder):
                yield live
                return
        await asyncio.sleep(0.01)  # Another process is creating it.


def at_rest(live: LiveThread) -> ThreadState:
    return ThreadState(LocalPort(Invocation(live, live.session, None), None, at_rest=True))
