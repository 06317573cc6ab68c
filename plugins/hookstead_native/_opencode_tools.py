"""The tools of OpenCode's plugins, for hookstead's own agents."""

from typing import Any

from attrs import evolve

from hookstead import (
    Capability,
    HooksteadError,
    Image,
    InvalidError,
    ThreadState,
    Tool,
    ToolCall,
    ToolError,
    ToolResult,
    capability,
    tool,
)
from hookstead.process import shorten

from . import _opencode
from ._context import NativeContext, with_context
from ._replies import HookReply
from ._translation import Json
from ._worker_pool import find_plugins, worker_for

_ID = "native.opencode"
_MAX_OUTPUT = 50_000


def declare() -> Capability:
    """Return an empty capability. Each turn fills it, since the tools depend on the project."""
    return capability(_ID, portable=False, refresh=_refresh)


@with_context(in_evaluators=False)
async def _refresh(ctx: NativeContext) -> Capability | None:
    tools = []

    def read(output: Json) -> HookReply:
        for listed in output["tools"]:
            try:
                tools.append(_tool(ctx, listed))
            except InvalidError as error:
                where = f"The tool {listed['name']!r:.100} of {listed['file']}"
                ctx.thread.notify(f"{where} is left out. {error}", problem=True)
        return HookReply(hook=_ID)

    ctx.report(*await _opencode.trigger(ctx, "tool", {}, {}, read))
    return capability(_ID, tools=tools) if tools else None


def _tool(ctx: NativeContext, listed: Json) -> Tool:
    if "fault" in listed:
        raise InvalidError(listed["fault"])

    async def run(args: dict[str, Any], call: ToolCall, thread: ThreadState) -> ToolResult:
        # A new context, so that the project's trust is checked as it is now.
        return await _run(evolve(ctx, thread=thread), call, args)

    # A plugin can count on OpenCode to ask at `context.ask`. Here, that is done before each call.
    return tool(
        run,
        name=listed["name"],
        description=listed["description"],
        parameters=listed["parameters"],
        confirm=True,
    )


async def _run(ctx: NativeContext, call: ToolCall, args: Json) -> ToolResult:
    if not (plugins := find_plugins(ctx).plugins):
        raise ToolError("Its OpenCode plugin is gone, or no longer trusted.")
    worker = await worker_for(ctx, plugins)
    context = {"sessionID": ctx.session.id, "agent": ctx.session.agent, "callID": call.id}
    request = {"tool": call.name, "args": args, "context": context}
    try:
        answer = await _opencode.send(ctx, worker, request)
    except HooksteadError as error:  # Unlike a hook, a tool is not run a second time.
        cause = str(error).rstrip(".")
        raise ToolError(f"The tool failed: {cause}. The call may have taken effect.") from None
    if "thrown" in answer:
        raise ToolError(shorten(answer["thrown"], _MAX_OUTPUT))

    lines = [answer["text"]]
    images: tuple[Image, ...] = ()
    for url in answer["attachments"]:
        try:
            # The result checks the number of its images.
            images = ToolResult("success", images=(*images, Image.from_base64(url))).images
        except InvalidError as error:
            lines.append(f"[attachment, not shown: {error}]")
    return ToolResult("success", shorten("\n".join(lines), _MAX_OUTPUT), images=images)
