"""Gemini CLI's events, and where its protocol differs from plain command hooks."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from hookstead import ToolCall, ToolResult
from hookstead.adapters import (
    CommandHooks,
    FakeClient,
    FakeCommandHooks,
    HookRequest,
    HookResponse,
    Moment,
    Payload,
    text_at,
    text_of,
)

from ._tools import with_exact_path, without_scheduling

# PreCompress is left out: it fires before every model call, whether that compacts or not.
EVENTS: Mapping[str, Moment] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeTool": "call",
    "AfterTool": "result",
    "AfterAgent": "stop",
    "Notification": "event",
    "SessionEnd": "end",
}

_MAX_REPEATS = 200


class GeminiHooks(CommandHooks):
    """Gemini CLI takes a decision only at the top of a reply, and runs the call otherwise."""

    identifying_key = "timestamp"
    tool_call_key = "tool_name"

    def __init__(self, events: Mapping[str, Moment]) -> None:
        super().__init__(events)
        self._repeats: dict[tuple[str, Moment], str] = {}
        """By session, the old text that Gemini CLI will put before the next prompt or answer."""

    def read(self, payload: Payload) -> HookRequest:
        request = super().read(payload)
        repeat = self._repeats.get((request.session[0], request.moment), "")
        if request.moment == "prompt":
            return evolve(request, text=request.text.removeprefix(repeat))
        if request.moment == "stop":
            text = text_at(payload, "prompt_response")
            # `stop_hook_active` is false again once the agent has called a tool.
            again = request.again or bool(repeat and text.startswith(repeat))
            return evolve(request, text=text.removeprefix(repeat).removeprefix("\n"), again=again)
        if call := request.call:
            call = evolve(call, args=without_scheduling(call.name, call.args))
            result = request.result and _result(payload.get("tool_response"))
            return evolve(request, call=call, result=result)
        return request

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        self._note_repeat(request, response, payload)
        if request.moment == "result":
            response = _replacing(request.result, response)
        plain = HookResponse(context=response.context, warnings=response.warnings)
        reply = super().reply(request, plain, payload)

        if response.decision in ("deny", "retry"):
            reply |= {"decision": "deny", "reason": response.reason.strip() or "Denied by a hook."}
        elif request.moment == "call" and (call := request.call):
            args = call.args if response.args is None else response.args
            args = with_exact_path(call.name, args, request.cwd)
            if args != payload.get("tool_input"):
                reply["hookSpecificOutput"] = {"hookEventName": request.name, "tool_input": args}
        return reply

    def _note_repeat(self, request: HookRequest, response: HookResponse, payload: Payload) -> None:
        session = request.session[0]
        self._repeats.pop((session, request.moment), None)
        if request.moment == "start" and response.context:
            context = "\n\n".join(response.context).replace("<", "&lt;").replace(">", "&gt;")
            self._repeats[session, "prompt"] = f"<hook_context>{context}</hook_context>\n\n"
        elif response.decision == "retry":
            self._repeats[session, "stop"] = text_at(payload, "prompt_response")
        if len(self._repeats) > _MAX_REPEATS:  # A session that is killed never collects its own.
            del self._repeats[next(iter(self._repeats))]

    def fake(self) -> FakeClient:
        return _FakeGemini()


def _result(response: Any) -> ToolResult:
    """Return what the model would read. `returnDisplay` is a copy for the person."""
    if not isinstance(response, dict):
        return ToolResult("success", text_of(response))
    if error := response.get("error"):
        return ToolResult("error", error=text_at(error, "message"))
    return ToolResult("success", text_of(response.get("llmContent")))


def _replacing(result: ToolResult | None, response: HookResponse) -> HookResponse:
    """Only a denial's reason replaces a result. Context is lost beside one, or beside an error."""
    text = response.text
    if text is None and response.context and result and result.status == "error":
        text = result.text
    if text is None:
        return response
    reason = "\n\n".join([text.strip() or "(empty)", *response.context])
    return evolve(response, decision="deny", reason=reason, context=())


class _FakeGemini(FakeCommandHooks):
    def payload(self, request: HookRequest) -> Payload:
        payload = {**super().payload(request)}
        payload.pop("tool_use_id", None)
        if request.moment == "stop":
            payload["prompt_response"] = payload.pop("last_assistant_message")
        return payload

    def tool_response(self, call: ToolCall, text: str) -> Any:
        return {"llmContent": text, "returnDisplay": text}

    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        if reply.get("decision") == "deny":
            if request.moment == "result":
                return HookResponse(text=reply["reason"])
            is_stop = request.moment == "stop"
            return HookResponse(decision="retry" if is_stop else "deny", reason=reply["reason"])

        specific = reply.get("hookSpecificOutput", {})
        args, call = specific.get("tool_input"), request.call
        if call and args == with_exact_path(call.name, call.args, request.cwd):
            args = None  # That is the same call, and no plugin's rewrite.
        context = specific.get("additionalContext")
        return HookResponse(args=args, context=(context,) if context else ())
