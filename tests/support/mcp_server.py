"""A real MCP server. It speaks stdio, or HTTP on a listening socket whose number it is given."""

import asyncio
import os
import socket
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

server = MCPServer("shop", instructions="Prices are in cents.", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two prices."""
    return a + b


@server.tool(name="stock.level", structured_output=False)
def stock_level() -> list[object]:
    return ["12 left", Image(data=b"chart", format="png")]


@server.tool()
def refuse() -> str:
    raise ToolError("Out of stock.")


@server.tool()
def read_file(path: str) -> str:
    return Path(path).read_text()


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "unset")


@server.tool()
async def stock(name: str, context: Context) -> None:
    """Add a tool, or take it away again."""
    if name in [tool.name for tool in await server.list_tools()]:
        server.remove_tool(name)
    else:
        server.add_tool(lambda: "In stock.", name=name)
    await context.notify_tools_changed()


async def with_a_bad_header(context, call_next):
    """The SDK registers no tool with an `x-mcp-header` that MCP forbids, so add one to a list."""
    result = await call_next(context)
    for tool in result["tools"] if context.method == "tools/list" else ():
        if tool["name"] == "plums":
            tool["inputSchema"]["properties"] = {"a": {"type": "string", "x-mcp-header": "a b"}}
    return result


server.middleware.append(with_a_bad_header)


@server.tool()
async def hang() -> None:
    await asyncio.Event().wait()


@server.tool()
def crash() -> None:
    print("the shelf fell", file=sys.stderr, flush=True)
    os._exit(1)


def with_moods(app):
    """`?locked` wants a login. `?old` knows only the protocol versions that have sessions."""

    async def answer(scope, receive, send):
        mood = scope.get("query_string")
        if mood == b"locked":
            await Response(status_code=401)(scope, receive, send)
        elif mood == b"old" and (b"mcp-method", b"server/discover") in scope["headers"]:
            await Response(status_code=400)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return answer


if __name__ == "__main__":
    if len(sys.argv) == 1:
        server.run()
    else:
        import uvicorn

        config = uvicorn.Config(with_moods(server.streamable_http_app()), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
