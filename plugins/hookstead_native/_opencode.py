"""OpenCode's plugins: each hook point as the `(input, output)` pair that they expect."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hookstead import Event, HooksteadError, ToolCall, ToolResult, events

from . import _sources
from ._caller import Caller
from ._replies import Reply, with_input
from ._views import Json, views
from ._worker import RetiredError, Worker
from ._worker_pool import worker_for

LABEL = "of an OpenCode plugin"

_HOOKS = {
    "chat.message",
    "dispose",
    "event",
    "experimental.chat.system.transform",
    "experimental.session.compacting",
    "experimental.text.complete",
    "shell.env",
    "tool.execute.after",
    "tool.execute.before",
}
BUS = ("session.", "message.", "permission.", "file.", "command.", "server.")
"""How the names start of the events that OpenCode has too."""


async def tool_before(caller: Caller, call: ToolCall) -> list[Reply]:
    replies = []
    for view in views(call, caller.session, "opencode"):
        replies += await _trigger(
            caller,
            "tool.execute.before",
            {"tool": view.name, "callID": call.id},
            {"args": view.input},
            lambda output, view=view: with_input(Reply(hook=LABEL), view, output["args"]),  # type: ignore[misc]
        )
    return replies


async def tool_after(caller: Caller, call: ToolCall, result: ToolResult) -> list[Reply]:
    replies, text = [], result.text
    for view in views(call, caller.session, "opencode"):
        metadata = {"output": text, "exit": _exit_status(result)}
        for reply in await _trigger(
            caller,
            "tool.execute.after",
            {"tool": view.name, "callID": call.id, "args": view.input},
            {"title": call.command or view.name, "output": text, "metadata": metadata},
            lambda output: Reply(hook=LABEL, text=_string(output["output"])),
        ):
            # In OpenCode, what is thrown here takes the result's place.
            text = reply.block or (text if reply.text is None else reply.text)
            replies += [reply] if reply.failure else []
    return replies if text == result.text else [*replies, Reply(hook=LABEL, text=text)]


def _exit_status(result: ToolResult) -> int:
    found = re.search(r"^Exit code (\d{1,9})|\[exit status (\d{1,9})\]$", result.error or "")
    return int(found[1] or found[2]) if found else int(result.status != "success")


async def prompt(caller: Caller, text: str) -> list[Reply]:
    def added_parts(output: Json) -> Reply:
        texts = [_string(part["text"]) for part in output["parts"] if part["type"] == "text"]
        if not any(text in each for each in texts):
            caller.warn_once("An OpenCode plugin changed the prompt. The model gets both texts.")
        added = [each.replace(text, "", 1).strip() for each in texts]
        system = _string(output["message"].get("system") or "")
        return Reply(hook=LABEL, context="\n\n".join(filter(None, (*added, system))))

    message = {"role": "user", "sessionID": caller.session.id, "agent": caller.session.agent}
    output = {"message": message, "parts": [{"type": "text", "text": text}]}
    replies = await _trigger(caller, "chat.message", {}, output, added_parts)
    return replies + await _trigger(
        caller,
        "experimental.chat.system.transform",
        {"model": {}},
        {"system": []},
        lambda output: Reply(hook=LABEL, context="\n\n".join(output["system"])),
    )


async def answer(caller: Caller, text: str) -> list[Reply]:
    def read(output: Json) -> Reply:
        return Reply(hook=LABEL, text=None if output["text"] == text else _string(output["text"]))

    replies = await _trigger(caller, "experimental.text.complete", {}, {"text": text}, read)
    return [Reply(hook=each.hook, failure=each.block) if each.block else each for each in replies]


async def shell_env(caller: Caller, cwd: str) -> list[Reply]:
    def read(output: Json) -> Reply:
        variables = {name: str(value) for name, value in output["env"].items() if value is not None}
        return Reply(hook=LABEL, variables=variables)

    return await _trigger(caller, "shell.env", {"cwd": cwd}, {"env": {}}, read)


async def compacting(caller: Caller) -> list[Reply]:
    def read(output: Json) -> Reply:
        text = _string(output.get("prompt") or "") or None
        return Reply(hook=LABEL, context="\n\n".join(output["context"]), text=text)

    return await _trigger(caller, "experimental.session.compacting", {}, {"context": []}, read)


async def publish(caller: Caller, event: Event) -> list[Reply]:
    properties = {"sessionID": caller.session.id, **event.data, **_bus_fields(caller, event)}
    input = {"event": {"type": event.type, "properties": properties}}
    replies = await _trigger(caller, "event", input, {}, lambda _: Reply(hook=LABEL))
    return [Reply(hook=each.hook, failure=each.failure or each.block) for each in replies]


def _bus_fields(caller: Caller, event: Event) -> Json:
    """Return the fields that OpenCode spells otherwise."""
    session = caller.session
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


async def _trigger(
    caller: Caller, hook: str, input: Json, output: Json, read: Callable[[Json], Reply]
) -> list[Reply]:
    """Call every plugin's `hook` in turn, and `read` the output that they leave."""
    if not caller.runs("opencode"):
        return []
    if not (files := _sources.opencode_plugins(caller.session.environ, caller.project)):
        return []
    request = {"hook": hook, "input": {"sessionID": caller.session.id, **input}, "output": output}
    try:
        try:
            worker, answer = await _ask(caller, files, request)
        except RetiredError:
            worker, answer = await _ask(caller, files, request)
    except HooksteadError as error:
        return [Reply(hook=LABEL, failure=str(error))]

    if unknown := sorted({*(worker.hooks or ())} - _HOOKS):
        caller.warn_once(f"These hooks of OpenCode plugins run only there: {', '.join(unknown)}.")
    faults = [*worker.faults, *answer.get("failures", ())]
    replies = [Reply(hook=file, failure=fault) for file, fault in faults]
    if "thrown" in answer:
        return [*replies, Reply(hook=LABEL, block=answer["thrown"])]
    try:
        return [*replies, read(answer["output"])] if answer else replies
    except (KeyError, TypeError, AttributeError):
        return [*replies, Reply(hook=LABEL, failure=f"it left {hook}'s output in a wrong shape.")]


async def _ask(caller: Caller, files: list[Path], request: Json) -> tuple[Worker, Json]:
    """The answer is empty if no plugin has the hook."""
    worker = await worker_for(caller, files)
    if worker.hooks is not None and request["hook"] not in worker.hooks:
        return worker, {}

    seconds = caller.settings.opencode_timeout
    try:
        async with asyncio.timeout(seconds):
            answer = await worker.ask(request)
    except TimeoutError:
        worker.kill()  # It may be in a loop, and then would never answer again.
        advice = "Mend it, or raise `opencode_timeout` in [plugins.native]."
        raise HooksteadError(f"{request['hook']} took over {seconds:g} s. {advice}") from None

    for level, text in answer["logs"]:
        if level == "toast":
            caller.report(Reply(hook=LABEL, message=text))
        else:
            getattr(caller.log, level)(text)
    return worker, answer


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value
