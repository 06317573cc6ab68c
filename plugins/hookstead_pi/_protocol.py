"""Pi's events as `extension.js` sends them, and the replies that it carries out."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from hookstead import InvalidError, ToolCall, ToolResult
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
    with_text,
)

EVENTS: Mapping[str, Moment] = {
    "session_start": "start",
    "input": "prompt",
    "tool_call": "call",
    "tool_result": "result",
    "session_before_compact": "compact",
    "agent_before_settle": "stop",
    "session_shutdown": "end",
    # The extension's own names for two ways in which `agent_settled` comes about.
    "agent_aborted": "interrupt",
    "agent_failed": "failure",
}


class PiHooks(ClientProtocol):
    """A payload is one of Pi's events, with the `sessionId` and `cwd` of its context."""

    event_key = "type"

    def read(self, payload: Payload) -> HookRequest:
        request = HookRequest(
            moment=self.moment(payload),
            name=text_at(payload, "type", None),
            session=(text_at(payload, "sessionId", None),),
            cwd=text_at(payload, "cwd", None),
            text=text_at(payload, "text") or text_at(payload, "reason"),
            again=payload.get("again") is True,
        )
        if request.moment == "call":
            return evolve(request, call=_call(payload))
        if request.moment == "result":
            return evolve(request, call=_call(payload), result=_result(payload))
        return request

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        reply = {
            "deny": response.reason if response.decision == "deny" else None,
            "retry": response.reason if response.decision == "retry" else None,
            "input": response.args,
            "text": response.text,
            "context": response.context or None,
            "env": response.env or None,
            "warnings": response.warnings or None,
        }
        if response.text is not None:  # A script expects its result to keep the tool's shape.
            reply["structuredContent"] = with_text(_for_script(payload), response.text)
        return {key: value for key, value in reply.items() if value is not None}

    def fake(self) -> FakeClient:
        return _FakePi()


def _call(payload: Payload) -> ToolCall:
    if not isinstance(args := payload.get("input"), dict):
        raise InvalidError("The payload has no object at 'input'. Run `hookstead doctor`.")
    return ToolCall(text_at(payload, "toolCallId"), text_at(payload, "toolName", None), args)


def _result(payload: Payload) -> ToolResult:
    text = text_of(_for_script(payload)) or text_of(payload.get("content"))
    is_error = payload.get("isError") is True
    return ToolResult("error", error=text) if is_error else ToolResult("success", text)


def _for_script(payload: Payload) -> Any:
    """Return the longer copy of the output that a script gets when it calls a tool."""
    return payload.get("structuredContent") if payload.get("parentToolCallId") else None


class _FakePi(FakeClient):
    def payload(self, request: HookRequest) -> Payload:
        event: dict[str, Any] = {"text": request.text, "again": request.again}
        if call := request.call:
            event = {"toolName": call.name, "toolCallId": call.id, "input": call.args}
        if result := request.result:
            content = [{"type": "text", "text": result.text}]
            event |= {"content": content, "isError": result.status != "success"}
        return {"type": request.name, **event, "sessionId": request.session[0], "cwd": request.cwd}

    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        return HookResponse(
            decision="deny" if "deny" in reply else "retry" if "retry" in reply else None,
            reason=reply.get("deny") or reply.get("retry", ""),
            args=reply.get("input"),
            text=reply.get("text"),
            context=tuple(reply.get("context", ())),
            env=reply.get("env"),
        )

    def edit(
        self, tools: Mapping[str, ToolMap], path: str, old: str, new: str
    ) -> tuple[str, dict[str, Any]]:
        return self.call_by_name(tools, "edit", {"path": path, "old": old, "new": new})

    def call_by_name(
        self, tools: Mapping[str, ToolMap], name: str, args: Mapping[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        name, own = super().call_by_name(tools, name, args)
        if name == "edit" and own.keys() >= {"oldText", "newText"}:
            own["edits"] = [{"oldText": own.pop("oldText"), "newText": own.pop("newText")}]
        return name, own
