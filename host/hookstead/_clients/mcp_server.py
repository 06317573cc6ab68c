"""`hookstead mcp`: an MCP server on stdio that passes each request on to the daemon."""

import asyncio
import contextlib
import json
import os
from pathlib import Path
from typing import Any, TextIO

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from hookstead_launcher import TOOLS, VERSION
from hookstead_launcher.fallback import NO_DECISION

from .._authoring.client_mcp import McpServers
from .._values.errors import HooksteadError
from .._values.ids import new_id
from .install import launcher_command

_FALLBACK = {
    "key": "op",
    "call": "call",
    "observesUnless": None,
    "replies": {"call": [{"error": NO_DECISION}]},
}
_NO_TOOLS = "No hookstead plugin has tools here. After you add one, start a new session."


class DaemonConnection:
    """Asks through the hook command, which starts the daemon and tells of a call that waits."""

    def __init__(self, client: str, home: Path) -> None:
        options = ["--home", str(home), "--fallback", json.dumps(_FALLBACK)]
        self._command = [*launcher_command(TOOLS), *options]
        self._common = {"session": new_id(), "cwd": os.getcwd(), "client": client}  # noqa: PTH109

    async def ask(self, op: str, **fields: Any) -> dict[str, Any]:
        """If this is cancelled, the hook command is ended, and the daemon drops the request."""
        request = json.dumps({"op": op, **self._common, **fields}).encode()
        try:
            done = await anyio.run_process(self._command, input=request, stderr=None, check=False)
            return dict(json.loads(done.stdout))
        except (OSError, ValueError):
            return {"error": "hookstead cannot start. Try again, or run `hookstead doctor`."}


async def serve(daemon: DaemonConnection, out: TextIO) -> None:
    """Serve until stdin closes."""
    has_called = False

    async def list_tools(*_: object) -> types.ListToolsResult:
        if "error" in (reply := await daemon.ask("list")):
            raise MCPError(types.INTERNAL_ERROR, reply["error"])
        return types.ListToolsResult(tools=[*map(types.Tool.model_validate, reply["tools"])])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        nonlocal has_called
        has_called = True
        reply = await daemon.ask("call", name=params.name, args=params.arguments or {})
        text = types.TextContent(text=reply.get("error", reply.get("text")) or "(empty)")
        images = [
            types.ImageContent(mime_type=kind, data=data) for kind, data in reply.get("images", ())
        ]
        return types.CallToolResult(content=[text, *images], is_error="error" in reply)

    if "error" in (first := await daemon.ask("list")):
        raise HooksteadError(first["error"])
    server: Server[Any] = Server(
        McpServers.NAME,
        version=VERSION,
        instructions=first["instructions"] or None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # Gemini CLI and Qwen Code take a server that offers nothing for a broken one.
        on_list_prompts=None if first["tools"] else _list_prompts,
        on_get_prompt=None if first["tools"] else _get_prompt,
    )
    async with stdio_server(stdout=anyio.wrap_file(out)) as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())
    if has_called:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(daemon.ask("end"), 3)


async def _list_prompts(*_: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[types.Prompt(name="hookstead", description=_NO_TOOLS)])


async def _get_prompt(*_: object) -> types.GetPromptResult:
    message = types.PromptMessage(role="user", content=types.TextContent(text=_NO_TOOLS))
    return types.GetPromptResult(messages=[message])
