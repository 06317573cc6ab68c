"""Copilot's events and tools, its payloads and its replies."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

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
)

from ._claude_form import in_own_form, is_from_copilot
from ._transcript import final_answer

EVENTS: Mapping[str, Moment] = {
    "sessionStart": "start",
    "userPromptSubmitted": "prompt",
    "preToolUse": "call",
    "postToolUse": "result",
    "postToolUseFailure": "result",
    "agentStop": "stop",
    "subagentStart": "start",
    "subagentStop": "stop",
    "preCompact": "compact",
    "notification": "event",
    "errorOccurred": "event",
    "sessionEnd": "end",
}

_PATCH_TOOL = "apply_patch"
_EDIT = {"old": "old_str", "new": "new_str"}
_GREP = ToolMap("search", args={"pattern": "pattern", "glob": "glob"})
TOOLS = {
    "bash": ToolMap("shell", args={"description": "description"}),
    "powershell": ToolMap("shell"),
    "view": ToolMap("read", path="path"),
    "create": ToolMap("write", path="path", args={"content": "file_text"}),
    "edit": ToolMap("edit", path="path", args=_EDIT),
    "str_replace_editor": ToolMap("edit", path="path", args={**_EDIT, "content": "file_text"}),
    _PATCH_TOOL: ToolMap("edit", patch="input"),
    "grep": _GREP,
    "rg": _GREP,
    "glob": ToolMap("search", args={"pattern": "pattern"}),
    "web_fetch": ToolMap("fetch", args={"url": "url"}),
    "web_search": ToolMap("fetch"),
    "task": ToolMap(
        "agent", args={"prompt": "prompt", "description": "description", "agent": "agent_type"}
    ),
    "*-*": ToolMap("mcp"),
}

_TEXT_KEYS = {"start": "source", "prompt": "prompt", "stop": "response", "end": "reason"}
_REPEATED_BY_SUBAGENTS = ("userPromptSubmitted", "agentStop")
"""A sub-agent sends these beside its own start and stop."""


class CopilotHooks(ClientProtocol):
    """Copilot's protocol. It takes the same replies from a hook of Claude Code's."""

    identifying_key = "sessionId"
    tool_call_key = "toolArgs"

    def is_sender(self, client: str, payload: Payload, environ: Mapping[str, str]) -> bool:
        return client == "claude-code" and is_from_copilot(payload)

    async def complete_payload(self, payload: Payload) -> Payload:
        own = in_own_form(payload)
        if own[self.event_key] != "agentStop" or own.keys() & {"response", "agentId"}:
            return own
        if not isinstance(stopped_at := own.get("timestamp"), int):
            raise InvalidError("The stop has no timestamp. Upgrade hookstead.")
        transcript = Path(text_at(own, "transcriptPath", None))
        return {**own, "response": await final_answer(transcript, stopped_at)}

    def read(self, payload: Payload) -> HookRequest:
        payload = in_own_form(payload)
        moment, name = self.moment(payload), payload[self.event_key]
        session: tuple[str, ...] = (text_at(payload, "sessionId", "unknown"),)
        if subagent := text_at(payload, "agentId"):
            session = (text_at(payload, "parentAgentId", session[0]), subagent)
            moment = "event" if name in _REPEATED_BY_SUBAGENTS else moment
        text = text_at(payload, _TEXT_KEYS.get(moment, ""))
        return HookRequest(
            moment=moment,
            name=name,
            session=session,
            cwd=text_at(payload, "cwd", "/"),
            agent=text_at(payload, "agentType", "default"),
            text="startup" if (moment, text) == ("start", "new") else text,
            call=_call(payload) if moment in ("call", "result") else None,
            result=_result(payload) if moment == "result" else None,
            again=payload.get("stop_hook_active") is True,
            is_fixed=name == "postToolUseFailure",
            payload=payload if moment == "event" else {},
        )

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        answer = _answer(request, response)
        if not response.warnings:
            return answer
        # Copilot shows each line of progress to the person, and parses what is left.
        lines = [*map(_progress, response.warnings), answer]
        return "\n".join(json.dumps(line, ensure_ascii=False) for line in lines)

    def fallbacks(self, request: HookRequest, response: HookResponse) -> Sequence[Any]:
        if request.name == "postToolUseFailure":  # No reply can keep an error from the model.
            return []
        return [*map(_progress, response.warnings)] or [_answer(request, response)]

    def fake(self) -> FakeClient:
        return _FakeCopilot()


def _call(payload: Payload) -> ToolCall:
    name, args = text_at(payload, "toolName", None), payload.get("toolArgs", {})
    if name == _PATCH_TOOL and isinstance(args, str):
        args = {"input": args}
    if not isinstance(args, dict):  # A guard would find no path in them.
        raise InvalidError(f"The arguments of {name!r:.60} are not an object. Send a JSON object.")
    return ToolCall("", name, args)


def _result(payload: Payload) -> ToolResult:
    if "toolResult" not in payload and "error" in payload:
        return ToolResult("error", error=text_of(payload["error"]))
    result = payload.get("toolResult")
    if not (isinstance(result, dict) and "textResultForLlm" in result):
        raise InvalidError("The result has no `textResultForLlm`. Upgrade hookstead.")
    return ToolResult("success", text_at(result, "textResultForLlm"))


def _answer(request: HookRequest, response: HookResponse) -> dict[str, Any]:
    answer: dict[str, Any] = {}
    if request.moment == "call":
        if response.decision:
            answer["permissionDecision"] = response.decision
        if response.decision == "deny":
            answer["permissionDecisionReason"] = response.reason.strip() or "Denied by a hook."
        if (args := response.args) is not None:
            is_patch = request.call and request.call.name == _PATCH_TOOL
            answer["modifiedArgs"] = args.get("input", "") if is_patch else args
    elif response.decision in ("deny", "retry"):
        answer = {"decision": "block", "reason": response.reason.strip() or "Blocked by a hook."}
    if request.moment == "result" and response.text is not None:
        answer["modifiedResult"] = {"resultType": "success", "textResultForLlm": response.text}
    if response.context:
        answer["additionalContext"] = "\n\n".join(response.context)
    return answer


def _progress(warning: str) -> dict[str, str]:
    message = warning if warning.startswith("hookstead ") else f"hookstead: {warning}"
    return {"type": "progress", "message": message}


class _FakeCopilot(FakeClient):
    def payload(self, request: HookRequest) -> Payload:
        # The event's name comes from the hook's command line, and the answer from the transcript.
        payload: dict[str, Any] = {"hook_event_name": request.name, "cwd": request.cwd}
        payload["sessionId"] = request.session[0]
        if request.moment in _TEXT_KEYS:
            payload[_TEXT_KEYS[request.moment]] = request.text
        if request.moment == "stop":
            payload["stop_hook_active"] = request.again
        if call := request.call:
            payload["toolName"] = call.name
            payload["toolArgs"] = call.args.get("input") if call.name == _PATCH_TOOL else call.args
        if result := request.result:
            payload["toolResult"] = {"resultType": "success", "textResultForLlm": result.text}
        return payload

    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        if isinstance(reply, str):
            reply = json.loads(reply.rpartition("\n")[2])
        decision, args = reply.get("permissionDecision"), reply.get("modifiedArgs")
        if reply.get("decision") == "block":
            decision = "retry" if request.moment == "stop" else "deny"
        return HookResponse(
            decision=decision,
            reason=reply.get("permissionDecisionReason", reply.get("reason", "")),
            args={"input": args} if isinstance(args, str) else args,
            text=reply.get("modifiedResult", {}).get("textResultForLlm"),
            context=tuple(filter(None, [reply.get("additionalContext")])),
        )
