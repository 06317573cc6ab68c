"""Offering a server's tools as a capability."""

from fnmatch import fnmatchcase
from typing import Any

from hookstead import (
    Capability,
    InvalidError,
    ThreadState,
    Tool,
    ToolCall,
    ToolResult,
    capability,
    tool,
)
from hookstead.adapters import ToolMap

from ._connection import McpConnection
from ._listing import RemoteTool, ToolListing
from ._names import plain_name
from ._results import to_result
from ._schemas import fit
from ._session import ServerDownError


class ServerTools:
    """The tools that one server listed last. A server that never answered has none."""

    def __init__(self, connection: McpConnection) -> None:
        self.connection = connection
        self._last: tuple[ToolListing | None, list[Tool], list[str]] = None, [], []
        """The latest listing, its tools and its problems. One value, so all change together."""

    def build(self) -> Capability:
        """Return the capability. No session exists yet, so problems are told when a turn starts."""
        return self._current()[0]

    def problems(self) -> list[str]:
        """Return why the server, or some of its tools, cannot be had."""
        return self._current()[1]

    def _refresh(self, thread: ThreadState) -> Capability:
        current, problems = self._current(update=True)
        for problem in problems:
            thread.notify(problem, problem=True)
        return current

    def _current(self, *, update: bool = False) -> tuple[Capability, list[str]]:
        outages = []
        try:
            if (listing := self.connection.listing(update=update)) != self._last[0]:
                self._last = listing, *_chosen_tools(self.connection, listing)
        except ServerDownError as error:
            outages.append(str(error))
        last, tools, problems = self._last
        current = capability(
            f"mcp.{self.connection.name}",
            instructions=(last and last.instructions) or (),
            tools=tools,
            portable=False,
            refresh=self._refresh,
        )
        return current, outages + problems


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
                problems.append(f"{server}: {remote.name!r:.100} is left out. {error} {advice}")

    for pattern in wanted:
        if pattern != "*" and not any(fnmatchcase(each.name, pattern) for each in listing.tools):
            names = [each.name for each in listing.tools][:30]
            problems.append(f"{server} has no tool {pattern!r}. It has {names}. {advice}")
    return list(tools.values()), problems


def _tool(connection: McpConnection, remote: RemoteTool) -> Tool:
    if remote.fault:
        raise InvalidError(remote.fault)
    schema = fit(remote.schema)

    async def call(args: dict[str, Any], thread: ThreadState) -> ToolResult:
        args = {schema.server_names.get(name, name): value for name, value in args.items()}
        result = await connection.call(remote.name, args, thread)
        return to_result(result, connection.server.max_output)

    return tool(
        call,
        # The name that Claude Code gives the same tool, so that one hook matches both.
        name=plain_name(f"mcp__{connection.name}__{remote.name}"),
        description="\n\n".join(filter(None, (remote.description, schema.note))),
        parameters=schema.parameters,
        kind="mcp",
        paths=_path_parameters(schema.parameters),
        confirm=connection.server.confirm,
    )


def _path_parameters(parameters: dict[str, Any]) -> list[str]:
    """Return the arguments that are files. MCP cannot mark them, so guess as for a client."""
    args = {name: name for name in parameters["properties"]}
    call = ToolMap("mcp").normalize(ToolCall("sample", "sample", args), cwd="/")
    return [path.removeprefix("/") for path in call.paths]
