"""The test kit: try a plugin's hooks with no model, no network and no client.

With hookstead installed, pytest has two fixtures. `kit` is a `Kit` for our own engine, and
`every_kit` runs the test once for each of the four runtimes.
"""

import asyncio
import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import pytest
from attrs import field, frozen

from ._dialects.exchange import HookResponse
from ._dialects.rehearsal import RUNTIMES, Rehearsal, dry_runtime, rehearse
from ._runtime.core import HostRuntime
from ._values.errors import HooksteadError, InvalidError, suggest
from ._values.events import Event

__all__ = ["Kit", "Seen", "every_kit", "kit"]


@frozen(kw_only=True)
class Seen:
    """What the runtime made of the plugins' answers."""

    decision: Literal["allow", "ask", "retry", "deny"] | None = None
    """`None` is no opinion. A blocked prompt or answer is `deny`."""
    reason: str = ""
    args: Mapping[str, Any] = field(factory=dict)
    """The arguments that would run, in the runtime's own names."""
    text: str = ""
    """What the model would read: a call's result, or the instructions added to a prompt."""
    env: Mapping[str, str] = field(factory=dict)

    @property
    def command(self) -> str:
        return str(self.args.get("command", ""))


class Kit:
    """One session of one runtime. Calls are judged and reviewed, but never run.

    Only the plugins given to `load` take part. Its methods block, so use it from sync tests.
    """

    def __init__(self, folder: Path, runtime: str = "hookstead") -> None:
        if runtime not in RUNTIMES:
            raise InvalidError(f"There is no runtime {runtime!r}. {suggest(runtime, RUNTIMES)}")
        self.runtime, self.cwd, self.home = runtime, folder / "project", folder / "home"
        self.cwd.mkdir(parents=True, exist_ok=True)
        self._plugins: dict[str, object] = {}
        self._tables: dict[str, Mapping[str, Any]] = {}
        self._events: list[Event] = []
        self._runner, self._stack = (
            asyncio.Runner(loop_factory=asyncio.new_event_loop),
            contextlib.AsyncExitStack(),
        )
        self._open: tuple[HostRuntime, Rehearsal] | None = None

    def load(self, plugin: object, /, **settings: Any) -> Self:
        """Add a module, an object or an installed plugin's name, with its config table."""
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

    def shell(self, command: str, *, output: str = "") -> Seen:
        """Propose a command. If it may run, `output` is what it printed."""
        return self._call("shell", command, "", output)

    def read(self, path: str | os.PathLike[str], *, output: str = "") -> Seen:
        """Propose to read a file. Codex has no tool for that, and runs `cat`."""
        return self._call("read", str(self.cwd / path), "", output)

    def write(self, path: str | os.PathLike[str], content: str) -> Seen:
        """Propose to write a file. Codex does that with a patch, whose kind is `edit`."""
        return self._call("write", str(self.cwd / path), content, "Done.")

    def prompt(self, text: str) -> Seen:
        """Begin a turn, and the session if this is the first."""
        ruling = self._runner.run(self._session().prompt(text))
        return _seen(ruling, text="\n\n".join(ruling.context))

    def stop(self, text: str) -> Seen:
        """Give a final answer. After a `retry`, the next one has a higher `attempt`."""
        ruling = self._runner.run(self._session().stop(text))
        return _seen(ruling, text=text if ruling.text is None else ruling.text)

    def events(self) -> list[Event]:
        """Return the events so far, once the observers have had them."""
        if self._open:
            self._runner.run(self._open[0].bus.drain(30))
        return list(self._events)

    def close(self) -> None:
        self._runner.run(self._stack.aclose())
        self._runner.close()

    def _call(self, kind: str, target: str, content: str, output: str) -> Seen:
        session = self._session()
        name, args = session.tool(kind, target, content)
        ruling = self._runner.run(session.before(name, args))
        final = args if ruling.args is None else ruling.args
        if ruling.decision in ("deny", "ask"):
            return _seen(ruling, args=final)
        review = self._runner.run(session.after(name, final, output))
        parts = [output if review.text is None else review.text, *review.context]
        return _seen(ruling, args=final, text="\n\n".join(filter(None, parts)))

    def _session(self) -> Rehearsal:
        self._open = self._open or self._runner.run(self._start())
        return self._open[1]

    async def _start(self) -> tuple[HostRuntime, Rehearsal]:
        config = {"plugins": self._tables}
        host = dry_runtime(
            self.home, config, plugins=self._plugins, discover=False, has_system=False
        )
        runtime = await self._stack.enter_async_context(host)
        for plugin in (await runtime.scopes.plugins(str(self.cwd))).plugins:
            if plugin.status == "failed":
                raise HooksteadError(f"Plugin {plugin.name!r} could not load: {plugin.error}")
        runtime.bus.listeners.append(self._events.append)
        return runtime, await self._stack.enter_async_context(
            rehearse(runtime, self.runtime, str(self.cwd))
        )


def _seen(ruling: HookResponse, **fields: Any) -> Seen:
    return Seen(
        decision=ruling.decision, reason=ruling.reason, env=dict(ruling.env or {}), **fields
    )


@pytest.fixture
def kit(tmp_path: Path) -> Iterator[Kit]:
    """A `hookstead.testing.Kit` for hookstead's own engine."""
    with contextlib.closing(Kit(tmp_path)) as made:
        yield made


@pytest.fixture(params=RUNTIMES)
def every_kit(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Kit]:
    """A `hookstead.testing.Kit` for each runtime in turn."""
    with contextlib.closing(Kit(tmp_path, request.param)) as made:
        yield made
