"""Calling a plugin's endpoint or command on a thread."""

from collections.abc import Mapping
from typing import Any

from .._authoring.tools import Tool
from .._plugins.plugin import Plugin
from .._values.calls import ToolCall, ToolResult
from .._values.ids import new_id
from .executors import run_function
from .live import LiveThread
from .ports import Invocation


async def call_registered(
    live: LiveThread, registered: tuple[Tool, Plugin], args: Mapping[str, Any]
) -> ToolResult:
    """Return once the function's writes are on disk."""
    tool, plugin = registered
    action = Invocation(live, live.session, None)
    result = await run_function(tool, plugin, ToolCall(new_id(), tool.name, args), action)
    action.commit()
    await live.submitted()
    await live.flush()
    return result


async def call_command(live: LiveThread, name: str, text: str) -> ToolResult:
    """A command takes its text as its one argument, if it has any."""
    registered = live.plugins.commands[name]
    parameters = registered[0]._manifest.parameters.get("properties", {})
    return await call_registered(live, registered, dict(zip(parameters, [text], strict=False)))
