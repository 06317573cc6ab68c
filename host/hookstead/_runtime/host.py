"""`Host`: runs agents under plugins, on durable threads."""

import asyncio
import contextlib
import functools
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from .._authoring.agents import Agent
from .._authoring.clients import check_runtime_name
from .._plugins.config import default_home
from .._plugins.loading import Loader
from .._values.calls import Approval
from .._values.data import checked_text, freeze_object
from .._values.entries import Created, ThreadSummary
from .._values.errors import HooksteadError, InvalidError
from .._values.events import Event
from .._values.ids import new_id
from .._values.images import Image, check_loaded, checked_images
from .._values.models import Model
from .._values.operations import MAX_PAGE, check_choice, check_number
from .._values.sessions import TurnResult
from .approvals import Approver, Remember, answerer
from .blocking import loop_in_thread, wait_on
from .core import HostRuntime
from .external_session import ExternalSession
from .live import LiveThread
from .streams import OnSent, stream_turn
from .thread_state import ThreadState
from .threads import absolute_folder

StrPath = str | os.PathLike[str]
T = TypeVar("T")


class Host:
    """Runs agents under plugins, and records their threads in a journal.

    Open it with `async with`. On entry, it goes on with any turns of these agents that a crash cut
    off. On exit, it lets observers finish and unloads the plugins. It loads config and plugins
    once, so open a new host after they change.

    In code that is not async, open it with a plain `with`. It then runs on an OS thread of its own.
    Use `session` and `listen` directly, and pass the coroutines to `wait`.

    Args:
        agents: Agents besides `default` and those that plugins register.
        plugins: Plugins besides the installed ones, by name: modules, or objects with hooks.
        config: A last layer of configuration, shaped like `config.toml`.
        home: The folder to use in place of `HOOKSTEAD_HOME`.
        store: The journal: `":memory:"`, a `postgresql://` URL, or the path of a SQLite file. A
            relative path starts at the home.
        model: The model for agents that name none.
        approver: An async function that asks a person about an `Approval`. It returns `True` or
            `False`, or `"session"` or `"always"` to approve and remember. If it returns `None`, or
            there is no approver, the turn ends as `waiting`.
        discover: If false, a third-party package is loaded only if config names it.
        isolated: Take no config, plugin or pause from the user or a project, and ignore
            `HOOKSTEAD_STORE`. What remains is `plugins`, the packages that `config` names, the
            model providers, the built-in tools of the agent `default`, and the system's config and
            plugins. The default journal is then `isolated.db` in the home.
        resource: Any object, such as a database pool, for those tools and hooks of `agents` that
            take `resource`.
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
        isolated: bool = False,
        resource: object = None,
    ) -> None:
        self._agents = [agent.build() for agent in agents]
        if len({agent.id for agent in self._agents}) < len(self._agents):
            raise InvalidError("Two of the agents have the same id. Rename one.")
        loader = Loader(
            home=Path(home).absolute() if home else default_home(),
            agents=self._agents,
            plugins=plugins or {},
            overrides=config,
            discover=discover,
            resource=resource,
        )
        self._loader = loader.isolated() if isolated else loader
        self._store, self._model, self._approver = store, model, approver
        self._background = contextlib.ExitStack()
        self._open: HostRuntime | None = None

    @property
    def _opened(self) -> HostRuntime:
        if self._open is None:
            raise HooksteadError("The host is not open. Use it as `async with Host(...) as host`.")
        return self._open

    @property
    def _runtime(self) -> HostRuntime:
        if self._opened.tasks.loop is not asyncio.get_running_loop():
            raise HooksteadError(
                "The host runs on another event loop. Open it here, with `async with`."
            )
        return self._opened

    async def __aenter__(self) -> Self:
        await self._start()
        try:
            await self._runtime.recover([agent.id for agent in self._agents])
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def _start(self) -> None:
        self._open = await HostRuntime.open(
            self._loader,
            store=self._store,
            cwd=absolute_folder(None),
            model=self._model,
            approver=self._approver,
        )

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._opened.aclose()
        finally:
            self._open = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            loop = stack.enter_context(loop_in_thread())
            wait_on(loop, self.__aenter__())
            stack.callback(lambda: wait_on(loop, self.__aexit__()))
            self._background = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._background.close()

    def session(
        self,
        runtime: str,
        *,
        id: str | None = None,
        cwd: StrPath | None = None,
        agent: str = "default",
        parent: str | None = None,
    ) -> ExternalSession:
        """Return a session for an agent that you run yourself. Use it with `async with` or `with`.

        On a host that was opened with a plain `with`, `async with` works on any event loop.

        Args:
            runtime: A name for your app or framework. Hooks see it as `session.runtime`.
            id: Go on with this session, or create it. By default, a new one.
            cwd: The agent's working folder, which also chooses the project's plugins. By default,
                the current one.
            agent: A name for the agent. Hooks see it as `session.agent`. A session that goes on
                keeps its first name.
            parent: For a sub-agent, the `id` of the session that has started it.
        """
        check_runtime_name(runtime)
        created = Created(checked_text(agent)[:100], absolute_folder(cwd), runtime)
        threads, runners = self._opened.threads, self._opened.runners
        id = checked_text(id) if id else new_id()
        return ExternalSession(threads, runners, id, created, parent and checked_text(parent))

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the host's event loop, from another thread, and return its result."""
        try:
            loop = self._opened.tasks.loop
        except HooksteadError:
            coroutine.close()
            raise
        return wait_on(loop, coroutine, "Host.wait")

    async def run(
        self,
        agent: str,
        prompt: str,
        *,
        thread: str | None = None,
        images: Iterable[Image] = (),
        info: Mapping[str, Any] | None = None,
        model: str | Model | None = None,
        cwd: StrPath | None = None,
        confirm: bool = True,
    ) -> TurnResult:
        """Run one turn, after any that the thread has before it. Cancelling this stops the turn.

        Args:
            agent: The agent's id.
            prompt: The user's message.
            thread: Continue this thread, or create it. By default, a new one.
            images: Images for the model to see with the prompt.
            info: JSON data for the hooks, such as a tenant id. It is stored with the turn.
            model: A model in place of the agent's. It also finishes a turn that was cut off.
            cwd: The working folder of a new thread.
            confirm: If false, tools' own confirmations are skipped. A plugin's `Ask` never is.
        """
        return await self._run(agent, prompt, thread, images, info, model, cwd, confirm)

    def stream(
        self,
        agent: str,
        prompt: str,
        *,
        thread: str | None = None,
        images: Iterable[Image] = (),
        info: Mapping[str, Any] | None = None,
        model: str | Model | None = None,
        cwd: StrPath | None = None,
        confirm: bool = True,
    ) -> AsyncGenerator[Event, None]:
        """Run a turn as `run` does, and yield its events and those of its sub-agents.

        The last event is the turn's `turn.ended`, with its `status`, `text` and `output`. Closing
        the iterator before that stops the turn. A sub-agent's events have another `event.thread`.
        If another process holds the thread, that process runs the turn, and only `turn.ended`
        comes.
        """
        run = functools.partial(self._run, agent, prompt, thread, images, info, model, cwd, confirm)
        return stream_turn(self._runtime.bus, run)

    async def _run(
        self,
        agent: str,
        prompt: str,
        thread: str | None,
        images: Iterable[Image],
        info: Mapping[str, Any] | None,
        model: str | Model | None,
        cwd: StrPath | None,
        confirm: bool,
        on_sent: OnSent | None = None,
    ) -> TurnResult:
        runtime = self._runtime
        threads, turns = runtime.threads, runtime.turns
        prompt, info = checked_text(prompt), freeze_object(info or {})
        check_loaded(images := checked_images(images))
        async with threads.named(thread) as live:
            await threads.enter(live, agent, cwd, model, needs_model=True)
            self._take_over(live, model)
            turn = await turns.send(
                live, prompt, images=images, info=info, model=model, confirm=confirm
            )
            if on_sent:
                on_sent(live.id, turn)
            return await turns.finish_or_cancel(live, turn)

    async def resume(self, thread: str, *, model: str | Model | None = None) -> TurnResult:
        """Finish a thread's open and queued turns, and return how the last one ended.

        After a sub-agent's approval, resume its parent to get the final answer.

        Args:
            thread: The thread's id.
            model: A model in place of the one that the turns began with.
        """
        runtime = self._runtime
        live = await runtime.threads.open(thread)
        await live.submitted()
        async with live:
            self._take_over(live, model)
            return await runtime.turns.resume(live)

    def _take_over(self, live: LiveThread, model: str | Model | None) -> None:
        state = live.state
        if model:
            for request in (*([state.turn.request] if state.turn else ()), *state.requests):
                if not live.is_driven:
                    live.models[request.id] = model
        # A waiting turn can go on only with an approver, or if it waits for a sub-agent.
        if state.turn and (self._approver or not state.approvals):
            self._runtime.turns.wake(live)

    async def create_thread(
        self, agent: str = "default", *, id: str | None = None, cwd: StrPath | None = None
    ) -> ThreadState:
        """Return a new thread, or the one that already has this id.

        Args:
            agent: The id of the thread's agent.
            id: The thread's id. By default, a new one.
            cwd: The working folder. By default, the current one.
        """
        threads = self._runtime.threads
        async with threads.named(id) as live:
            await threads.enter(live, agent, cwd)
            return self._runtime.invoker.at_rest(live)

    async def thread(self, id: str) -> ThreadState:
        """Return a thread, to read and write from outside a turn."""
        return self._runtime.invoker.at_rest(await self._runtime.threads.open(id))

    async def threads(
        self,
        search: str = "",
        limit: int = 100,
        offset: int = 0,
        *,
        agent: str | None = None,
        status: Literal["idle", "running", "waiting"] | None = None,
    ) -> list[ThreadSummary]:
        """List the journal's threads, the most recently active first.

        A sub-agent's thread is listed too, with the id `PARENT~ID`.

        Args:
            search: Text to find in their ids, titles and folders.
            limit: The most threads to return, up to 1,000.
            offset: How many to skip.
            agent: Only this agent's threads.
            status: Only threads with this status.
        """
        check_number("limit", limit, MAX_PAGE)
        check_number("offset", offset, 2**31)
        if status is not None:
            check_choice("status", status, "idle", "running", "waiting")
        search, agent = checked_text(search), agent and checked_text(agent)
        await self._runtime.threads.flush()
        store = self._runtime.store
        return await store.threads(search, None, status, agent=agent, limit=limit, offset=offset)

    async def delete_thread(self, id: str) -> None:
        """Delete a thread that is not running, with its sub-agents' threads.

        Only a daemon deletes old threads by itself, so an app must call this.
        """
        await self._runtime.threads.delete(id)

    async def cancel(self, thread: str) -> bool:
        """Stop a thread's turn and its sub-agents at once, in whatever process they run.

        Return false if the thread has no turn.
        """
        return await self._runtime.turns.cancel(await self._runtime.threads.open(thread))

    async def approvals(
        self, *, thread: str | None = None, info: Mapping[str, Any] | None = None
    ) -> list[Approval]:
        """Return the calls that wait for a person. `attrs.asdict` makes one ready for JSON.

        Args:
            thread: Only those of this thread and its sub-agents.
            info: Only those of turns whose `info` has all these items, such as a tenant's id. They
                are matched as stored, so a value that a mask hides matches nothing.
        """
        return await self._runtime.turns.approvals(thread, freeze_object(info or {}))

    async def approve(
        self, id: str, *, remember: Remember | None = None, by: str | None = None
    ) -> Approval:
        """Let a call run. Its turn goes on in the background; `resume` waits for it.

        Args:
            id: The approval's id.
            remember: Do not ask about the same call again: in this `"session"`, or `"always"`.
            by: Who has answered, for the journal. By default, this machine's user.
        """
        return await self._runtime.turns.answer(id, True, answerer(by), scope=remember)

    async def deny(self, id: str, reason: str = "", *, by: str | None = None) -> Approval:
        """Refuse a call. Its turn goes on in the background; `resume` waits for it.

        Args:
            id: The approval's id.
            reason: Why, for the model.
            by: Who has answered, for the journal and the model. By default, this machine's user.
        """
        return await self._runtime.turns.answer(id, False, answerer(by), reason)

    @contextlib.contextmanager
    def listen(self, listener: Callable[[Event], object]) -> Iterator[None]:
        """Within this block, call `listener` with each event. It runs on the loop: be quick."""
        listeners = self._opened.bus.listeners
        listeners.append(listener)
        try:
            yield
        finally:
            listeners.remove(listener)
