"""The most common protocol: a command gets `hook_event_name`, and prints `hookSpecificOutput`."""

from collections.abc import Mapping, Sequence
from typing import Any

from hookstead_launcher.results import text_of, with_text

from .._authoring.client_protocols import ClientProtocol, FakeClient, text_at
from .._values.calls import ToolCall, ToolResult
from .._values.errors import InvalidError
from .._values.requests import HookRequest, HookResponse, Payload

_RESULT_KEYS = {"tool_response", "error"}
_TEXT_KEYS: Mapping[str, str] = {
    "start": "source",
    "end": "reason",
    "prompt": "prompt",
    "stop": "last_assistant_message",
    "failure": "last_assistant_message",
}


class CommandHooks(ClientProtocol):
    """The protocol of Claude Code's command hooks, which several other clients follow.

    It reads `hook_event_name`, `session_id` and `cwd`; a call from `tool_name`, `tool_input` and
    `tool_use_id`; a result from `tool_response` or `error`; a prompt from `prompt`; and the final
    answer from `last_assistant_message`. It replies with `permissionDecision` and `updatedInput`
    inside `hookSpecificOutput`. Override the methods where a client differs, and `fake` with them.
    """

    requires_result = True
    """Whether a result with neither `tool_response` nor `error` is refused. A result under another
    key would pass a redactor unseen."""

    def read(self, payload: Payload) -> HookRequest:
        moment = self.moment(payload)
        if moment == "result" and self.requires_result and not payload.keys() & _RESULT_KEYS:
            raise InvalidError("The result has no `tool_response`. Override `read` in the adapter.")
        session = (text_at(payload, "session_id", "unknown"), text_at(payload, "agent_id"))
        return HookRequest(
            moment=moment,
            name=payload[self.event_key],
            session=tuple(filter(None, session)),
            cwd=text_at(payload, "cwd", "/"),
            agent=text_at(payload, "agent_type", "default"),
            text=text_at(payload, _TEXT_KEYS.get(moment, "")),
            call=_call(payload) if moment in ("call", "result") else None,
            result=_result(payload) if moment == "result" else None,
            again=payload.get("stop_hook_active") is True,
            payload=payload if moment in ("event", "interrupt", "failure") else {},
        )

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        reply: dict[str, Any] = {}
        specific: dict[str, Any] = {}
        if request.moment == "call":
            if response.decision:
                specific["permissionDecision"] = response.decision
            if response.decision in ("deny", "ask"):
                specific["permissionDecisionReason"] = (
                    response.reason.strip() or "Denied by a hook."
                )
            if response.args is not None:
                specific["updatedInput"] = response.args
        elif response.decision in ("deny", "retry"):
            reply = {"decision": "block", "reason": response.reason.strip() or "Blocked by a hook."}
        if request.moment == "result" and response.text is not None:
            replaced = with_text(payload.get("tool_response"), response.text)
            specific["updatedToolOutput"] = replaced or response.text

        if response.context and request.moment in ("start", "prompt", "result"):
            specific["additionalContext"] = "\n\n".join(response.context)
        if specific:
            reply["hookSpecificOutput"] = {"hookEventName": request.name, **specific}
        if response.warnings and request.moment != "end":
            lines = (
                w if w.startswith("hookstead ") else f"hookstead: {w}" for w in response.warnings
            )
            reply["systemMessage"] = "\n".join(lines)
        return reply

    def fallbacks(self, request: HookRequest, response: HookResponse) -> Sequence[Any]:
        reply = self.reply(request, response, {})
        if not reply or "updatedToolOutput" not in reply.get("hookSpecificOutput", ()):
            return [reply]
        reply["hookSpecificOutput"]["updatedToolOutput"] = "<result:tool_response>"
        return [reply, {"decision": "block", "reason": response.text}]

    def fake(self) -> FakeClient:
        return FakeCommandHooks(self.event_key)


def _call(payload: Payload) -> ToolCall:
    args = payload.get("tool_input")
    if not isinstance(args, dict):
        args = {} if args is None else {"input": args}
    return ToolCall(text_at(payload, "tool_use_id"), text_at(payload, "tool_name", None), args)


def _result(payload: Payload) -> ToolResult:
    if "error" in payload and "tool_response" not in payload:
        return ToolResult("error", error=text_of(payload["error"]))
    return ToolResult("success", text_of(payload.get("tool_response")))


class FakeCommandHooks(FakeClient):
    """A fake client that speaks the protocol of `CommandHooks`."""

    def __init__(self, event_key: str = CommandHooks.event_key) -> None:
        self._event_key = event_key

    def payload(self, request: HookRequest) -> Payload:
        payload: dict[str, Any] = {"session_id": request.session[0], "cwd": request.cwd}
        payload[self._event_key] = request.name
        if request.moment in _TEXT_KEYS:
            payload[_TEXT_KEYS[request.moment]] = request.text
        if request.moment == "stop":
            payload["stop_hook_active"] = request.again
        if call := request.call:
            payload |= {"tool_name": call.name, "tool_input": call.args, "tool_use_id": call.id}
            if request.result:
                payload["tool_response"] = self.tool_response(call, request.result.text)
        return payload

    def tool_response(self, call: ToolCall, text: str) -> Any:
        """Return a result in the shape that the client gives it."""
        return text

    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        specific = reply.get("hookSpecificOutput", {})
        decision = specific.get("permissionDecision")
        if reply.get("decision") == "block" and request.moment != "result":
            decision = "retry" if request.moment == "stop" else "deny"
        is_replaced = "updatedToolOutput" in specific
        return HookResponse(
            decision=decision,
            reason=specific.get("permissionDecisionReason", reply.get("reason", "")),
            args=specific.get("updatedInput"),
            text=text_of(specific["updatedToolOutput"]) if is_replaced else None,
            context=tuple(filter(None, [specific.get("additionalContext")])),
        )
