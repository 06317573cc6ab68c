"""What can be found out about a LangChain tool, and the plugins' tools in LangChain's form."""

import inspect
import os
from collections.abc import Callable, Coroutine, Iterator, Mapping
from typing import Any

from hookstead import ToolResult, ToolSpec
from hookstead.adapters import ToolMap

from .._calls import Call, plain_copy
from .._framework import importing

with importing("langchain"):
    from langchain.agents.middleware import FilesystemFileSearchMiddleware
    from langchain_core.messages import ToolCall
    from langchain_core.tools import BaseTool, StructuredTool, ToolException
    from langgraph.pregel import Pregel

_AGENT, _MCP = ToolMap("agent"), ToolMap("mcp")


class ToolInfo:
    """A tool's kind, the agents that it runs, and the root folder of a built-in search.

    LangChain does not mark a tool that runs an agent, but the tool's function refers to the agent.
    """

    def __init__(self, tool: BaseTool | None) -> None:
        used = [*_objects_used_by(tool)]
        self.agents = [each for each in used if isinstance(each, Pregel) and "tools" in each.nodes]
        searches = (each for each in used if isinstance(each, FilesystemFileSearchMiddleware))
        self._root = next((search.root_path for search in searches), None)
        is_mcp = tool is not None and "mcp" in (tool.metadata or ())
        self._tool = tool
        self._map = _MCP if is_mcp else _AGENT if self.agents else None

    def call(self, call: ToolCall) -> Call:
        """Return a call for the plugins. To a built-in search, `/` is its root folder."""
        args = call["args"]
        if self._root and isinstance(path := args.get("path", "/"), str):
            args = {**args, "path": str(self._root / path.lstrip("/"))}
        # Reading the schema is slow, so skip it for a call with a single argument.
        parameters = self._tool.args if self._tool and len(args) > 1 else None
        return Call(call["id"] or "", call["name"], args, self._map, parameters)

    def own_args(self, args: dict[str, Any]) -> dict[str, Any]:
        """Return rewritten arguments as the tool takes them."""
        if self._root and isinstance(path := args.get("path"), str):
            return {**args, "path": os.path.relpath(self._root / path, self._root)}
        return args


def _objects_used_by(tool: BaseTool | None) -> Iterator[object]:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    if function is None:
        return
    try:
        names = inspect.getclosurevars(inspect.unwrap(function))
    except (TypeError, ValueError):  # It is not a plain function, or a name in it is unbound.
        return
    yield from names.nonlocals.values()
    yield from names.globals.values()


def hosted_name(tool: Mapping[str, Any]) -> str | None:
    """Name a tool that is given as a dict, unless that is only the schema of a function."""
    kind = tool.get("type")
    if kind in ("function", "custom") or (kind is None and "name" in tool):
        return None
    return str(tool.get("name") or kind or next(iter(tool), ""))


def declared(spec: ToolSpec) -> StructuredTool:
    """Return a plugin's tool for the model to see. Only `runnable` lets it run."""
    return StructuredTool(
        name=spec.name,
        description=spec.description,
        args_schema=plain_copy(spec.parameters),
        handle_tool_error=True,
    )


def runnable(
    tool: BaseTool,
    run: Callable[[], Coroutine[Any, Any, ToolResult]],
    wait: Callable[[Coroutine[Any, Any, str]], str],
) -> BaseTool:
    """Return a plugin's tool for one call, whose arguments the plugins have settled."""

    async def call(**_: Any) -> str:
        result = await run()
        if result.status != "success":
            raise ToolException(result.text)
        return result.text

    return tool.model_copy(update={"coroutine": call, "func": lambda **_: wait(call())})
