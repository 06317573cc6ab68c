"""What the integrations share for one agent: the host, the folder and the kinds of its tools."""

import asyncio
import atexit
import contextlib
import os
import threading
from collections.abc import Coroutine, Mapping
from fnmatch import fnmatchcase
from typing import Any, TypedDict, TypeVar, cast

from hookstead import Host, InvalidError
from hookstead.adapters import ToolMap

from ._framework import Framework

T = TypeVar("T")

GUESSED_SHELL = ToolMap("shell", requires_command=False)
_GUESSED_BY_NAME = {"shell": GUESSED_SHELL, "bash": GUESSED_SHELL}


class Options(TypedDict, total=False):
    """The keyword arguments of every integration."""

    host: Host | None
    """An open host. By default, one for the whole process, with the installed plugins."""
    tools: Mapping[str, ToolMap | str]
    """By a tool's name, or by a pattern such as `db_*`: its kind, or a `ToolMap`."""
    cwd: str | os.PathLike[str] | None
    """The folder that the tools work in. It also chooses the project's plugins."""


class Governor:
    """An integration makes one of these from its `Options`, and a `Run` for each run."""

    def __init__(
        self,
        framework: Framework,
        *,
        host: Host | None = None,
        tools: Mapping[str, ToolMap | str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(host, Host | None):
            raise InvalidError(f"`host` takes an open hookstead.Host, not {host!r:.60}.")
        if not isinstance(tools, Mapping | None):
            raise InvalidError('`tools` takes a kind for each name, as in {"run": "shell"}.')
        self.framework, self.cwd, self._host = framework, cwd, host
        self._tools = {
            name: each if isinstance(each, ToolMap) else ToolMap(cast(Any, each))
            for name, each in (tools or {}).items()
        }

    def tool(self, name: str, detected: ToolMap | None = None) -> ToolMap:
        """Return a tool's map: the user's, else the `detected` one, else what its name suggests."""
        patterns = (tool for pattern, tool in self._tools.items() if fnmatchcase(name, pattern))
        if given := self._tools.get(name) or next(patterns, None):
            return given
        guessed = _GUESSED_BY_NAME.get(name.lower())
        if detected and detected.kind == "mcp":  # An MCP tool named `bash` is still a shell.
            return guessed or detected
        return detected or self.framework.tools.get(name) or guessed or ToolMap("other")

    async def host(self) -> Host:
        return self._host or _shared.host or await asyncio.to_thread(_shared.open)

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run one of a `Run`'s methods from a hook that is not async."""
        try:
            host = self._host or _shared.open()
        except BaseException:
            coroutine.close()
            raise
        return host.wait(coroutine)


class _SharedHost:
    """Opened at first use, and closed at exit, so that an agent for each request costs nothing."""

    def __init__(self) -> None:
        self._forget()
        atexit.register(lambda: self._stack.close())
        os.register_at_fork(after_in_child=self._forget)  # A child does not get the host's thread.

    def _forget(self) -> None:
        self.host: Host | None = None
        self._lock, self._stack = threading.Lock(), contextlib.ExitStack()

    def open(self) -> Host:
        with self._lock:
            self.host = self.host or self._stack.enter_context(Host())
            return self.host


_shared = _SharedHost()
