"""The test kit: try a plugin's hooks with no model, no network and no client.

With hookstead installed, pytest has two fixtures. `kit` is a `Kit` for hookstead's own engine.
`every_kit` runs the test once for that engine and once for each installed client adapter.
"""

import asyncio
import contextlib
import functools
import logging
import os
from collections.abc import Coroutine, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import pytest
from attrs import evolve, field, frozen

from ._authoring.clients import ClientAdapter
from ._clients import conformance
from ._clients.dry_run import dry_runtime
from ._clients.install import find_client
from ._clients.simulation import SimulatedSession, final_args, simulate_session
from ._plugins.cache import PluginCache
from ._plugins.loading import Loader
from ._runtime.blocking import loop_in_thread, wait_on
from ._runtime.core import HostRuntime
from ._values.calls import ToolCall
from ._values.data import EMPTY, thaw
from ._values.entries import OWN_RUNTIME
from ._values.errors import HooksteadError, InvalidError, suggest
from ._values.events import Event
from ._values.features import Feature
from ._values.requests import HookResponse
from .events import NOTICE

__all__ = ["Kit", "Seen", "check_client", "every_kit", "kit"]

T = TypeVar("T")


@functools.cache
def _installed_clients() -> Mapping[str, ClientAdapter]:
    async def load() -> Mapping[str, ClientAdapter]:
        async with contextlib.aclosing(
            PluginCache(Loader(home=Path(os.devnull), levels=()))
        ) as cache:
            return await cache.clients()

    return _run(load())


def _run(coroutine: Coroutine[Any, Any, T]) -> T:
    with loop_in_thread() as loop:  # The caller's thread may have an event loop of its own.
        return wait_on(loop, coroutine)


def _runtimes() -> tuple[str, ...]:
    return OWN_RUNTIME, *_installed_clients()


@frozen(kw_only=True)
class Seen:
    """What a runtime made of the plugins' answers, so a client's limits show here too."""

    decision: Literal["allow", "ask", "retry", "deny"] | None = None
    """The merged decision, or `None` for no opinion. A blocked prompt or answer is `deny`."""
    reason: str = ""
    """The reason for that decision."""
    args: Mapping[str, Any] = field(factory=dict)
    """The arguments after any rewrite, in the runtime's own names.

    A client that cannot rewrite denies the call, and gives the model this form to try.
    """
    text: str = ""
    """A call's result as the model reads it, the instructions added to a prompt, or the answer."""
    env: Mapping[str, str] = field(factory=dict)
    """The variables that the plugins would add to a shell."""
    _command_key: str = field(default="command", alias="_command_key", eq=False, repr=False)

    @property
    def command(self) -> str:
        """The shell command, after any rewrite."""
        return str(self.args.get(self._command_key, ""))


class _Log(logging.Logger):
    """One kit's log. It keeps every line, and passes on those that the usual logger would take."""

    def __init__(self) -> None:
        super().__init__("hookstead", logging.DEBUG)
        self.lines: list[dict[str, Any]] = []

    def handle(self, record: logging.LogRecord) -> None:
        fields = getattr(record, "fields", {})
        self.lines.append({**fields, "event": record.msg, "level": record.levelname.lower()})
        if (usual := logging.getLogger(self.name)).isEnabledFor(record.levelno):
            usual.handle(record)


class Kit:
    """One session of one runtime. Calls are judged and reviewed, but never run.

    Only the plugins given to `load` take part. The methods block, so call them from sync tests.
    Outside the fixtures, make one yourself and `close` it.

    Args:
        folder: An empty folder, in which the kit keeps its `cwd` and its `home`.
        runtime: `hookstead`, or the name of an installed client adapter.

    Attributes:
        runtime: The runtime's name.
        cwd: The session's working folder. It is not a trusted project.
        home: The folder that hooks get as `home`.
    """

    def __init__(self, folder: Path, runtime: str = "hookstead") -> None:
        if runtime != OWN_RUNTIME and runtime not in _runtimes():
            raise InvalidError(f"There is no runtime {runtime!r}. {suggest(runtime, _runtimes())}")
        self._client = None if runtime == OWN_RUNTIME else _installed_clients()[runtime]
        self.runtime, self.cwd, self.home = runtime, folder / "project", folder / "home"
        self.cwd.mkdir(parents=True, exist_ok=True)
        self._plugins: dict[str, object] = {}
        self._tables: dict[str, Mapping[str, Any]] = {}
        self._events: list[Event] = []
        self._log = _Log()
        self._runner, self._stack = (
            asyncio.Runner(loop_factory=asyncio.new_event_loop),
            contextlib.AsyncExitStack(),
        )
        self._open: tuple[HostRuntime, SimulatedSession] | None = None

    def load(self, plugin: object, /, **settings: Any) -> Self:
        """Add a plugin: a module, an object or an installed plugin's name.

        The keywords are its config table. Load every plugin before the first call, which raises if
        one cannot load.
        """
        if self._open:
            raise HooksteadError("Load every plugin before the first call.")
        name = (
            plugin
            if isinstance(plugin, str)
            else getattr(plugin, "__name__", type(plugin).__name__)
        )
        if not isinstance(plugin, str):
            self._plugins[name] = plugin
        self._tables[name] = settings
        return self

    def supports(self, feature: Feature) -> bool:
        """Say whether this runtime obeys one kind of answer, such as `Feature.REWRITE`."""
        return self._client is None or feature in self._client.supports

    def shell(self, command: str, *, output: str = "") -> Seen:
        """Propose a command. If it may run, `output` is what it printed."""
        return self._propose(self._simulated().call("shell", command), output)

    def read(self, path: str | os.PathLike[str], *, output: str = "") -> Seen:
        """Propose to read a file. A client with no tool for that runs `cat`."""
        return self._propose(self._simulated().call("read", str(self.cwd / path)), output)

    def write(self, path: str | os.PathLike[str], content: str) -> Seen:
        """Propose to write a file. A client may do that with a patch, whose kind is `edit`."""
        return self._propose(
            self._simulated().call("write", str(self.cwd / path), content), "Done."
        )

    def edit(self, path: str | os.PathLike[str], old: str, new: str) -> Seen:
        """Propose to replace `old` with `new` in a file. A client may do that with a patch."""
        return self._propose(self._simulated().edit(str(self.cwd / path), old, new), "Done.")

    def call(self, name: str, args: Mapping[str, Any] = EMPTY, *, output: str = "") -> Seen:
        """Propose any other call. If it may run, `output` is its result.

        Each runtime makes the call with its own tool, and its own names for arguments such as
        `path`, `url` and `prompt`. `name` can be:

        - A kind, as in `call("fetch", {"url": url})`, for the runtime's tool of that kind.
        - `mcp__SERVER__TOOL`, for a call of the kind `mcp`.
        - A tool's name, such as `WebSearch`, in upper or lower case.

        A client with no such tool gets the call as it is, so its kind is `other`. Codex, for one,
        has no tool to fetch or search. In hookstead's engine, a plugin's tool has the kind that it
        declares.
        """
        if not (name and isinstance(name, str) and isinstance(args, Mapping)):
            raise InvalidError("call takes a name and a dict, as in call('fetch', {'url': url}).")
        return self._propose(self._simulated().call_by_name(name, args), output)

    def prompt(self, text: str) -> Seen:
        """Begin a turn. The first prompt's `Seen.text` also has the session's instructions."""
        response = self._runner.run(self._simulated().prompt(text))
        return _seen(response, text="\n\n".join(response.context))

    def stop(self, text: str) -> Seen:
        """Give a final answer. After a `retry`, the next one has a higher `attempt`."""
        response = self._runner.run(self._simulated().stop(text))
        return _seen(response, text=text if response.text is None else response.text)

    def events(self) -> list[Event]:
        """Return the events so far, once the observers have had them."""
        self._settle()
        return list(self._events)

    def logs(self) -> list[dict[str, Any]]:
        """Return the log so far, at every level. A line has `event`, `level` and its own fields."""
        self._settle()
        return list(self._log.lines)

    def notices(self) -> list[str]:
        """Return what the person has been told so far, by the plugins and by the host."""
        return [notice["text"] for event in self.events() if (notice := event.read(NOTICE))]

    def close(self) -> None:
        """End the session and unload the plugins. The fixtures do this for you."""
        self._runner.run(self._stack.aclose())
        self._runner.close()

    def _settle(self) -> None:
        async def settle(runtime: HostRuntime) -> None:
            for _ in range(2):  # An observer may add a notice.
                for live in runtime.threads:
                    await live.submitted()
                await runtime.threads.flush()
                await runtime.bus.drain(30)

        if self._open:
            self._runner.run(settle(self._open[0]))

    def _propose(self, call: ToolCall, output: str) -> Seen:
        simulated = self._simulated()
        response = self._runner.run(simulated.before(call))
        call = evolve(call, args=final_args(call, response))
        is_stopped = response.decision in ("deny", "ask")
        text = "" if is_stopped else self._runner.run(simulated.after(call, output))
        key = self._client.tool(call.name).command if self._client else "command"
        return _seen(response, args=thaw(call.args), text=text, _command_key=key)

    def _simulated(self) -> SimulatedSession:
        self._open = self._open or self._runner.run(self._start())
        return self._open[1]

    async def _start(self) -> tuple[HostRuntime, SimulatedSession]:
        loader = Loader(
            home=self.home,
            plugins=self._plugins,
            overrides={"plugins": self._tables},
            discover=False,
            levels=("user",),
            clients=[self._client] if self._client else [],
            logger=self._log,
        )
        runtime = await self._stack.enter_async_context(dry_runtime(loader, observes=True))
        for plugin in (await runtime.plugins.get(str(self.cwd))).plugins:
            if plugin.status == "failed":
                raise HooksteadError(f"Plugin {plugin.name!r} could not load: {plugin.error}")
        runtime.bus.listeners.append(self._events.append)
        simulated = await self._stack.enter_async_context(
            simulate_session(runtime, self._client, str(self.cwd))
        )
        return runtime, simulated


def _seen(response: HookResponse, **fields: Any) -> Seen:
    return Seen(
        decision=response.decision, reason=response.reason, env=dict(response.env or {}), **fields
    )


def check_client(client: ClientAdapter | str, folder: Path) -> None:
    """Fail unless an adapter, or the installed one of that name, does what it declares.

    Its answers go to its own fake, and its files go under `folder`. No client is run.
    """
    __tracebackhide__ = True
    adapter = find_client(_installed_clients(), client) if isinstance(client, str) else client
    folder.mkdir(parents=True, exist_ok=True)
    faults = _run(conformance.answer_faults(adapter, folder))
    faults += conformance.install_faults(adapter, folder)
    if faults:
        raise AssertionError("\n".join([f"The adapter for {adapter.name} is at fault:", *faults]))


# pytest's entry point has lighter twins of these two. These are for a conftest to import.


@pytest.fixture
def kit(tmp_path: Path) -> Iterator[Kit]:
    """A `hookstead.testing.Kit` for hookstead's own engine."""
    with contextlib.closing(Kit(tmp_path)) as made:
        yield made


@pytest.fixture(params=_runtimes())
def every_kit(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Kit]:
    """A `hookstead.testing.Kit` for each runtime in turn."""
    with contextlib.closing(Kit(tmp_path, request.param)) as made:
        yield made
