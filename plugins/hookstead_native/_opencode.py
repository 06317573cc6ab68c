"""OpenCode's plugins: each hook point as the `(input, output)` pair that they expect."""

import asyncio
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hookstead import Event, HooksteadError, InvalidError, Message, ToolCall, ToolResult, events

from ._context import NativeContext
from ._opencode_messages import OpenCodeHistory
from ._replies import HookReply, with_input
from ._translation import Json, TranslatedCall
from ._worker import OpenCodeWorker, WorkerClosedError
from ._worker_pool import find_plugins, worker_for

LABEL = "of an OpenCode plugin"
_reply = functools.partial(HookReply, hook=LABEL)

_HOOKS = {
    "chat.message",
    "dispose",
    "event",
    "experimental.chat.messages.transform",
    "experimental.chat.system.transform",
    "experimental.session.compacting",
    "experimental.text.complete",
    "shell.env",
    "tool",
    "tool.execute.after",
    "tool.execute.before",
}
EVENT_PREFIXES = ("session.", "message.", "permission.", "file.", "command.", "server.")
"""The prefixes of the event types that OpenCode has too."""


async def tool_before(ctx: NativeContext, call: ToolCall) -> list[HookReply]:
    def read(translated: TranslatedCall, output: Json) -> HookReply:
        return with_input(_reply(), translated, output["args"])

    replies = []
    for translated in ctx.translate(call, "opencode"):
        replies += await trigger(
            ctx,
            "tool.execute.before",
            {"tool": translated.name, "callID": call.id},
            {"args": translated.input},
            functools.partial(read, translated),
        )
    return replies


async def tool_after(ctx: NativeContext, call: ToolCall, result: ToolResult) -> list[HookReply]:
    replies, text = [], result.text
    for translated in ctx.translate(call, "opencode"):
        metadata = {"output": text, "exit": _exit_status(result)}
        for reply in await trigger(
            ctx,
            "tool.execute.after",
            {"tool": translated.name, "callID": call.id, "args": translated.input},
            {"title": call.command or translated.name, "output": text, "metadata": metadata},
            lambda output: _reply(text=_string(output["output"])),
        ):
            # In OpenCode, an error thrown here replaces the result.
            text = reply.block or (text if reply.text is None else reply.text)
            if reply.failure:
                replies.append(reply)
    return replies if text == result.text else [*replies, _reply(text=text)]


def _exit_status(result: ToolResult) -> int:
    found = re.search(r"^Exit code (\d{1,9})|\[exit status (\d{1,9})\]$", result.error or "")
    return int(found[1] or found[2]) if found else int(result.status != "success")


async def prompt(ctx: NativeContext, text: str) -> list[HookReply]:
    def added_parts(output: Json) -> HookReply:
        texts = [_string(part["text"]) for part in output["parts"] if part["type"] == "text"]
        if not any(text in each for each in texts):
            ctx.thread.notify(
                "An OpenCode plugin changed the prompt. The model gets both texts. "
                "To keep a prompt from the model, make the plugin throw."
            )
        added = [each.replace(text, "", 1).strip() for each in texts]
        system = _string(output["message"].get("system") or "")
        return _reply(context="\n\n".join(filter(None, (*added, system))))

    message = {"role": "user", "sessionID": ctx.session.id, "agent": ctx.session.agent}
    output = {"message": message, "parts": [{"type": "text", "text": text}]}
    replies = await trigger(ctx, "chat.message", {}, output, added_parts)
    return replies + await trigger(
        ctx,
        "experimental.chat.system.transform",
        {"model": {}},
        {"system": []},
        lambda output: _reply(context="\n\n".join(output["system"])),
    )


async def transform(
    ctx: NativeContext, messages: Sequence[Message]
) -> tuple[list[Message] | None, list[HookReply]]:
    """Return the history as the plugins leave it, or `None` if none of them has looked at it."""
    changed = None

    @functools.cache
    def history() -> OpenCodeHistory:
        return OpenCodeHistory(messages, ctx.session, lambda call: ctx.translate(call, "opencode"))

    def read(output: Json) -> HookReply:
        nonlocal changed
        changed = history().from_json(output["messages"])
        return _reply()

    hook = "experimental.chat.messages.transform"
    replies = await trigger(ctx, hook, {}, lambda: {"messages": history().to_json()}, read)
    return changed, replies


async def complete_text(ctx: NativeContext, text: str) -> list[HookReply]:
    def read(output: Json) -> HookReply:
        return _reply(text=None if output["text"] == text else _string(output["text"]))

    replies = await trigger(ctx, "experimental.text.complete", {}, {"text": text}, read)
    return [
        HookReply(hook=each.hook, failure=each.block) if each.block else each for each in replies
    ]


async def shell_env(ctx: NativeContext, cwd: str) -> list[HookReply]:
    def read(output: Json) -> HookReply:
        variables = {name: str(value) for name, value in output["env"].items() if value is not None}
        return _reply(variables=variables)

    return await trigger(ctx, "shell.env", {"cwd": cwd}, {"env": {}}, read)


async def compacting(ctx: NativeContext) -> list[HookReply]:
    def read(output: Json) -> HookReply:
        text = _string(output.get("prompt") or "") or None
        return _reply(context="\n\n".join(output["context"]), text=text)

    return await trigger(ctx, "experimental.session.compacting", {}, {"context": []}, read)


async def publish(ctx: NativeContext, event: Event) -> list[HookReply]:
    properties = {"sessionID": ctx.session.id, **event.data, **_event_fields(ctx, event)}
    input = {"event": {"type": event.type, "properties": properties}}
    replies = await trigger(ctx, "event", input, {}, lambda _: _reply())
    return [HookReply(hook=each.hook, failure=each.failure or each.block) for each in replies]


def _event_fields(ctx: NativeContext, event: Event) -> Json:
    """Return the fields that OpenCode names differently."""
    session = ctx.session
    if edited := event.read(events.FILE_EDITED):
        return {"file": edited["path"]}
    if status := event.read(events.SESSION_STATUS):
        return {"status": {"type": "idle" if status["status"] == "idle" else "busy"}}
    if error := event.read(events.SESSION_ERROR):
        return {"error": {"name": "UnknownError", "data": {"message": error["error"]}}}
    if updated := event.read(events.MESSAGE_UPDATED):
        return {"info": {**updated["message"], "sessionID": session.id}}
    if part := event.read(events.MESSAGE_PART_UPDATED):
        ids = {"messageID": part["messageId"], "sessionID": session.id}
        return {"part": {"type": "text", "text": part["delta"], **ids}}
    if event.type.startswith("session."):
        parent = {"parentID": session.parent} if session.parent else {}
        return {"info": {"id": session.id, "directory": session.cwd, **parent}}
    return {}


async def trigger(
    ctx: NativeContext,
    hook: str,
    input: Json,
    output: Json | Callable[[], Json],
    read: Callable[[Json], HookReply],
) -> list[HookReply]:
    """Call every plugin's `hook` in turn, and `read` the output that they leave.

    An `output` that is costly to make can be a function.
    """
    found = find_plugins(ctx)
    replies = _failures(found.faults)
    if not found.plugins:
        return replies

    async def request() -> tuple[OpenCodeWorker, Json]:
        """Return the worker and its answer, which is empty if no plugin has the hook."""
        worker = await worker_for(ctx, found.plugins)
        if worker.hooks is not None and hook not in worker.hooks:
            return worker, {}
        body: dict[str, Any] = {"hook": hook, "input": {"sessionID": ctx.session.id, **input}}
        body["output"] = output() if callable(output) else output
        return worker, await send(ctx, worker, body)

    try:
        try:
            worker, answer = await request()
        except WorkerClosedError:
            worker, answer = await request()
    except HooksteadError as error:
        return [*replies, _reply(failure=str(error))]

    if unknown := sorted({*(worker.hooks or ())} - _HOOKS):
        ctx.thread.notify(
            f"These hooks of OpenCode plugins run only there: {', '.join(unknown)}. "
            "If you need them here, rewrite them as a hookstead plugin."
        )
    replies += _failures([*worker.faults, *answer.get("failures", ())])
    if "thrown" in answer:
        return [*replies, _reply(block=answer["thrown"])]
    try:
        return [*replies, read(answer["output"])] if answer else replies
    except (KeyError, TypeError, AttributeError, InvalidError):
        return [*replies, _reply(failure=f"it left {hook}'s output in a wrong shape.")]


async def send(ctx: NativeContext, worker: OpenCodeWorker, request: Json) -> Json:
    """Send a request under the timeout, and pass on what the plugins have logged."""
    seconds = ctx.settings.opencode_timeout
    try:
        async with asyncio.timeout(seconds):
            answer = await worker.send(request)
    except TimeoutError:
        worker.kill()  # It may be in a loop, and then would never answer again.
        advice = "Fix it, or raise `opencode_timeout` in [plugins.native]."
        name = request.get("hook") or request["tool"]
        raise HooksteadError(f"{name} took over {seconds:g} s. {advice}") from None

    for level, text in answer["logs"]:
        if level == "toast":
            ctx.report(_reply(message=text))
        else:
            getattr(ctx.log, level)(text)
    return answer


def _failures(faults: Iterable[Sequence[str]]) -> list[HookReply]:
    return [HookReply(hook=source, failure=fault) for source, fault in faults]


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value
