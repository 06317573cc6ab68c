"""Converting a server's tools and results to hookstead's."""

import hashlib
import json
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from mcp import types

from hookstead import (
    Capability,
    InvalidError,
    Session,
    ThreadState,
    Tool,
    ToolCall,
    ToolError,
    capability,
    tool,
)
from hookstead.adapters import ToolMap

from ._connection import McpConnection
from ._session import ServerDownError, ToolListing

_MAX_NAME_LENGTH = 64


def build_capability(connection: McpConnection) -> Capability:
    """A dead server is an empty capability, so that the agents which use it still run."""
    id = f"mcp.{connection.name}"
    try:
        listing = connection.listing()
    except ServerDownError as error:
        return capability(id, before=_telling([str(error)]), portable=False)
    tools, problems = _chosen_tools(connection, listing)
    instructions, hooks = listing.instructions or (), _telling(problems)
    return capability(id, instructions=instructions, tools=tools, before=hooks, portable=False)


def server_problems(connection: McpConnection) -> list[str]:
    """Return why a server, or some of its tools, cannot be had."""
    try:
        return _chosen_tools(connection, connection.listing())[1]
    except ServerDownError as error:
        return [str(error)]


def _telling(problems: list[str]) -> dict[str, Callable[..., Any]]:
    """Plugins load outside any session, so a hook tells of their problems when a turn starts."""

    async def tell(session: Session, thread: ThreadState) -> None:
        if session.runtime == "hookstead":  # No other runtime gets these tools.
            for problem in problems:
                thread.notify(problem, problem=True)

    return {"turn": tell} if problems else {}


def _chosen_tools(connection: McpConnection, listing: ToolListing) -> tuple[list[Tool], list[str]]:
    """Return the tools that config asks for, and a problem for each that cannot be had."""
    wanted, server = connection.server.tools, f"MCP server {connection.name!r}"
    advice = f"Fix the server, or change `tools` in [plugins.mcp.servers.{connection.name}]."
    tools: dict[str, Tool] = {}
    problems = []
    for remote in listing.tools:
        if any(fnmatchcase(remote.name, pattern) for pattern in wanted):
            try:
                tools[remote.name] = _tool(connection, remote)
            except InvalidError as error:
                problems.append(f"{server}: {remote.name!r} is left out. {error} {advice}")

    for pattern in wanted:
        if pattern != "*" and not any(fnmatchcase(each.name, pattern) for each in listing.tools):
            names = [each.name for each in listing.tools][:30]
            problems.append(f"{server} has no tool {pattern!r}. It has {names}. {advice}")
    return list(tools.values()), problems


def _tool(connection: McpConnection, remote: types.Tool) -> Tool:
    async def call(args: dict[str, Any], thread: ThreadState) -> str:
        result = await connection.call(remote.name, args, thread)
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ToolError(text or "The tool failed, and gave no reason.")
        return text

    return tool(
        call,
        name=_name(connection.name, remote.name),
        description=remote.description or remote.title or "",
        parameters=remote.input_schema,
        kind="mcp",
        paths=_path_parameters(remote),
        confirm=connection.server.confirm,
    )


def _path_parameters(remote: types.Tool) -> list[str]:
    """MCP cannot say that an argument is a file, so ask which ones count in a client's call."""
    parameters = remote.input_schema.get("properties")
    args = {name: name for name in parameters} if isinstance(parameters, dict) else {}
    call = ToolMap("mcp").normalize(ToolCall("sample", "sample", args), cwd="/")
    return [path.removeprefix("/") for path in call.paths]


def _name(server: str, remote: str) -> str:
    """The name that Claude Code gives the same tool, so that one hook matches both."""
    name = f"mcp__{server}__{remote}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= _MAX_NAME_LENGTH:
        return name
    # MCP allows names that providers refuse. The digest keeps `a.b` apart from `a_b`.
    digest = hashlib.sha256(ascii(name).encode()).hexdigest()[:6]
    return f"{safe[: _MAX_NAME_LENGTH - 7]}_{digest}"


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource():
            return f"[binary resource {block.resource.uri}, not shown]"
        case types.ResourceLink():
            return f"[resource {block.name}: {block.uri}]"
        case _:
            return f"[{block.mime_type} {block.type}, not shown]"
