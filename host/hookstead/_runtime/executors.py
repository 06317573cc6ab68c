"""Executors run an agent's hooks and tools. This one is a function call; the daemon has another."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from attrs import evolve

from .._authoring.agents import SuspendedError
from .._authoring.clients import locate
from .._authoring.tools import Tool
from .._hooks.abandoned import Interruptible
from .._hooks.chain import is_cancelling
from .._hooks.hook import Caller
from .._plugins.plugin import Plugin
from .._plugins.resolved_agent import ResolvedAgent
from .._values.calls import ToolCall, ToolResult
from .._values.convert import plain, structure
from .._values.data import EMPTY, freeze
from .._values.errors import InvalidError, describe
from .._values.images import Image, check_loaded

_SCALARS = frozenset({str, int, float, bool, type(None)})


class ToolCaller(Caller, Protocol):
    """Whoever runs a tool."""

    def given(self) -> Mapping[str, Any]:
        """Return `session` and `home`."""


class Executor(Protocol):
    """Runs one agent's tools."""

    @property
    def resolved(self) -> ResolvedAgent:
        """The manifest, and the hooks that stand for the agent in each point's chain."""

    async def ready(self) -> None:
        """Wait until a tool could start at once. Its start is recorded only then."""

    async def run_tool(
        self, call: ToolCall, shell_env: Mapping[str, str], caller: ToolCaller
    ) -> ToolResult | None:
        """Return the result, or `None` if the call waits for a sub-agent."""

    async def check_output(self, data: Any) -> None: ...

    def typed_output(self, data: Any) -> Any: ...


class LocalExecutor:
    """The `Executor` for an agent whose code is in this process."""

    __slots__ = ("resolved",)

    def __init__(self, resolved: ResolvedAgent) -> None:
        self.resolved = resolved

    async def ready(self) -> None:
        pass

    async def run_tool(
        self, call: ToolCall, shell_env: Mapping[str, str], caller: ToolCaller
    ) -> ToolResult | None:
        try:
            return await run_function(*self.resolved.tools[call.name], call, caller, shell_env)
        except SuspendedError:
            return None

    async def check_output(self, data: Any) -> None:
        structure(data, self.resolved.output)

    def typed_output(self, data: Any) -> Any:
        kind = self.resolved.output
        return data if kind is None or data is None else structure(data, kind)


async def run_function(
    tool: Tool,
    plugin: Plugin,
    call: ToolCall,
    caller: ToolCaller,
    shell_env: Mapping[str, str] = EMPTY,
) -> ToolResult:
    """Run a tool, an effect, an endpoint or a command. What it raises becomes its result."""
    writes, finished = None, False
    try:
        args = tool._bind(call.args)
        if tool._given:
            thread, writes = caller.open(plugin.name, "0")
            offered: dict[str, Any] = {"thread": thread, "call": call, **plugin.fixed}
            offered |= {"shell_env": shell_env, **caller.given()}
            if "call" in tool._given:
                locate(call, offered["session"], {})
            for name in tool._given:
                args[name] = caller.log(plugin.name) if name == "log" else offered[name]
        if tool._is_async:
            value = await tool._function(**args)
        else:
            job = Interruptible(functools.partial(tool._function, **args))
            value = await job.watch(caller.workers.submit(job.run))
            value = await value if inspect.isawaitable(value) else value
        finished = True
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt | GeneratorExit | SuspendedError):
            raise
        if is_cancelling(error):
            raise
        finished = True
        caller.log(plugin.name).debug("tool raised", tool=call.name, exc_info=error)
        return ToolResult("error", error=describe(error) or "The tool failed.")
    finally:
        if writes:
            writes.close(keep=finished)

    return storable_result(value)


def storable_result(value: object) -> ToolResult:
    """Return what a tool has returned as JSON data within the limits, or else as an error."""
    try:
        if type(value) in _SCALARS:
            return ToolResult("success", freeze(value))
        if isinstance(value, Image):
            value = ToolResult("success", images=[value])
        if isinstance(value, ToolResult):
            data = freeze(plain.unstructure(evolve(value, images=())))
            result = structure(data, ToolResult)
            images = (*value.images, *_images_in(value.result))
        else:
            result = ToolResult("success", freeze(plain.unstructure(value)))
            images = tuple(_images_in(value))
        check_loaded(images)
        return evolve(result, images=images) if images else result
    except (InvalidError, RecursionError) as error:
        return ToolResult("error", error=f"The tool ran, but its result cannot be kept: {error}")


def _images_in(value: object) -> Iterator[Image]:
    """Yield the images among a result's data, which itself only names them."""
    if isinstance(value, Image):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _images_in(item)
