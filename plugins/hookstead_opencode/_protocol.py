"""OpenCode's hooks and tools, as `plugin.js` sends them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import evolve

from hookstead import ToolCall, ToolResult
from hookstead.adapters import (
    ClientProtocol,
    FakeClient,
    HookRequest,
    HookResponse,
    Moment,
    Payload,
    ToolMap,
    text_at,
    text_of,
)

EVENTS: Mapping[str, Moment] = {
    "session.start": "start",
    "session.end": "end",
    "session.stop": "stop",
    "session.interrupt": "interrupt",
    "session.failure": "failure",
    "chat.message": "prompt",
    "tool.execute.before": "call",
    "tool.execute.after": "result",
    "shell.env": "env",
    "experimental.session.compacting": "compact",
    "event": "event",
    "batch": "event",
}
TOOLS = {
    "bash": ToolMap("shell", args={name: name for name in ("timeout", "description", "workdir")}),
    "read": ToolMap("read", path="filePath", args={"offset": "offset", "limit": "limit"}),
    "write": ToolMap("write", path="filePath", args={"content": "content"}),
    "edit": ToolMap(
        "edit",
        path="filePath",
        args={"old": "oldString", "new": "newString", "replace_all": "replaceAll"},
    ),
    "multiedit": ToolMap("edit", path="filePath"),
    "apply_patch": ToolMap("edit", patch="patchText"),
    "patch": ToolMap("edit", patch="patchText"),
    "glob": ToolMap("search", path="path", args={"pattern": "pattern"}),
    "grep": ToolMap("search", path="path", args={"pattern": "pattern", "glob": "include"}),
    "list": ToolMap("search", path="path"),
    "lsp": ToolMap("search", path="filePath"),
    "webfetch": ToolMap("fetch", args={"url": "url"}),
    "websearch": ToolMap("fetch"),
    "task": ToolMap(
        "agent", args={"prompt": "prompt", "description": "description", "agent": "subagent_type"}
    ),
    "plan_exit": ToolMap("other"),
    "*_*": ToolMap("mcp"),  # An MCP tool is named SERVER_TOOL, with nothing else to know it by.
}
_FREQUENT = (
    "message.",
    "session.status",
    "session.updated",
    "session.diff",
    "file.watcher.",
    "lsp.",
)


class OpenCodeHooks(ClientProtocol):
    """A payload has a hook's name, and the `input` and `output` that OpenCode gave that hook."""

    event_key = "hook"
    env_at = ("env",)
    tool_call_key = "input.tool"

    def split_batch(self, payload: Payload) -> Sequence[Payload] | None:
        return batch if isinstance(batch := payload.get("batch"), list) else None

    def read(self, payload: Payload) -> HookRequest:
        name = text_at(payload, "hook", None)
        input, output = _table_at(payload, "input"), _table_at(payload, "output")
        ancestors = payload.get("ancestors")
        ancestors = [str(id) for id in ancestors] if isinstance(ancestors, list) else []
        request = HookRequest(
            moment=self.moment(payload),
            name=name,
            session=(*ancestors, text_at(input, "sessionID", "opencode")),
            cwd=text_at(input, "cwd", text_at(payload, "directory", "/")),
            agent=text_at(input, "agent", "default") if ancestors else "default",
            text=text_at(input, "text"),
            again=input.get("again") is True,
        )
        match request.moment:
            case "event":
                return _bus_event(request, _table_at(input, "event") or payload, ancestors)
            case "prompt":
                parts = output.get("parts")
                texts = [text_at(part, "text") for part in parts] if isinstance(parts, list) else []
                return evolve(request, text="\n".join(filter(None, texts)))
            case "stop":
                return evolve(request, is_fixed=bool(ancestors))
            case "call" | "result":
                return _tool_event(request, input, output)
        return request

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        reply = {
            "error": response.reason if response.decision == "deny" else None,
            "retry": response.reason if response.decision == "retry" else None,
            "args": response.args,
            "output": response.text,
            "context": response.context or None,
            "env": response.env or None,
            "prompt": response.prompt,
            "warning": "\n".join(response.warnings) or None,
        }
        return {key: value for key, value in reply.items() if value is not None}

    def fake(self) -> FakeClient:
        return _FakeOpenCode()


def _table_at(data: Payload, key: str) -> Payload:
    return value if isinstance(value := data.get(key), dict) else {}


def _bus_event(request: HookRequest, event: Payload, ancestors: list[str]) -> HookRequest:
    name = text_at(event, "type", request.name)
    session = _table_at(event, "properties").get("sessionID")
    has_session = isinstance(session, str) and bool(session)
    return evolve(
        request,
        name=name,
        session=(*ancestors, str(session)) if has_session else request.session,
        payload=event,
        is_passing=name.startswith(_FREQUENT) or not has_session,
    )


def _tool_event(request: HookRequest, input: Payload, output: Payload) -> HookRequest:
    args = _table_at(output if request.moment == "call" else input, "args")
    id = text_at(input, "callID") or os.urandom(6).hex()
    request = evolve(request, call=ToolCall(id, text_at(input, "tool", None), args))
    if request.moment == "call":
        return request
    text = text_of(output.get("output", output))  # An MCP tool's result comes as it is.
    # A command that was killed, for its timeout or by the user, has an `exit` of null.
    failed = output.get("isError") is True or _table_at(output, "metadata").get("exit", 0) != 0
    return evolve(
        request, result=ToolResult("error", error=text) if failed else ToolResult("success", text)
    )


class _FakeOpenCode(FakeClient):
    def payload(self, request: HookRequest) -> Payload:
        input: dict[str, Any] = {"sessionID": request.session[0]}
        output: Any = None
        match request:
            case HookRequest(moment="env", call=ToolCall(id)):
                input |= {"callID": id, "cwd": request.cwd}
            case HookRequest(call=ToolCall(id, name, args), result=None):
                input, output = input | {"callID": id, "tool": name}, {"args": args}
            case HookRequest(call=ToolCall(id, name, args), result=ToolResult(text=text)):
                input, output = input | {"callID": id, "tool": name, "args": args}, {"output": text}
            case HookRequest(moment="prompt"):
                output = {"parts": [{"type": "text", "text": request.text}]}
            case _:
                input |= {"text": request.text, "again": request.again}
        return {"hook": request.name, "input": input, "output": output, "directory": request.cwd}

    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        return HookResponse(
            decision="deny" if "error" in reply else "retry" if "retry" in reply else None,
            reason=reply.get("error") or reply.get("retry", ""),
            args=reply.get("args"),
            text=reply.get("output"),
            context=tuple(reply.get("context", ())),
            env=reply.get("env"),
        )
