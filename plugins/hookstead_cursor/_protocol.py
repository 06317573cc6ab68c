"""Cursor's events and tools, its payloads and its replies."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import PurePath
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

# Not beforeShellExecution and the like: a call fires `preToolUse` too, and would be judged twice.
EVENTS: Mapping[str, Moment] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "preToolUse": "call",
    "postToolUse": "result",
    "postToolUseFailure": "result",
    "afterAgentResponse": "event",
    "stop": "stop",
    "preCompact": "compact",
    "sessionEnd": "end",
}

# The documentation does not name the file tools' arguments, so any usual name for a path counts.
TOOLS = {
    "Shell": ToolMap("shell", args={"workdir": "cwd", "timeout": "timeout"}),
    "Read": ToolMap("read"),
    "Write": ToolMap("write", args={"content": "content"}),
    "Delete": ToolMap("write"),
    "Grep": ToolMap("search", args={"pattern": "pattern"}),
    "WebFetch": ToolMap("fetch", args={"url": "url"}),
    "WebSearch": ToolMap("fetch"),
    "Task": ToolMap("agent", args={"prompt": "prompt", "agent": "subagent_type"}),
    "MCP:*": ToolMap("mcp"),
}

_TEXT_KEYS = {"prompt": "prompt", "stop": "text", "end": "reason"}
_UNFINISHED: Mapping[str, Moment] = {"aborted": "interrupt", "error": "failure"}
_REMEMBERED_ANSWERS = 100


class CursorHooks(ClientProtocol):
    """Cursor's protocol. With `failClosed`, an empty reply blocks, so each is a JSON object."""

    identifying_key = "cursor_version"
    tool_call_key = "tool_name"
    reloads_hooks = True

    def __init__(self, events: Mapping[str, Moment]) -> None:
        super().__init__(events)
        self._answers: dict[str, str] = {}
        """By conversation, the latest answer of the turn. A stop does not carry it."""

    def is_sender(self, client: str, payload: Payload, environ: Mapping[str, str]) -> bool:
        return client == "claude-code" and self.identifying_key in payload

    async def complete_payload(self, payload: Payload) -> Payload:
        event, conversation = payload.get(self.event_key), _conversation(payload)
        if event == "stop":  # The answer stays, as Claude Code's hook may get this stop first.
            return {"text": self._answers.get(conversation, ""), **payload}
        if event in ("beforeSubmitPrompt", "afterAgentResponse"):
            self._answers.pop(conversation, None)
            self._answers[conversation] = text_at(payload, "text")
            if len(self._answers) > _REMEMBERED_ANSWERS:
                del self._answers[next(iter(self._answers))]
        return payload

    def read(self, payload: Payload) -> HookRequest:
        moment, name, cwd = self.moment(payload), payload[self.event_key], _workspace(payload)
        if moment == "stop":
            moment = _UNFINISHED.get(text_at(payload, "status"), moment)
        if moment == "result" and payload.get("failure_type") == "permission_denied":
            moment = "event"  # The call never ran.
        call = _call(payload, cwd) if moment in ("call", "result") else None
        observed = {key: value for key, value in payload.items() if key != "user_email"}
        return HookRequest(
            moment=moment,
            name=name,
            session=(_conversation(payload),),
            cwd=cwd,
            text=text_at(payload, _TEXT_KEYS.get(moment, "")),
            call=call,
            result=_result(payload) if moment == "result" else None,
            again=bool(payload.get("loop_count")),
            # Only a command's rewrite is documented. If another were ignored, the call would run.
            is_fixed=bool(call and call.name != "Shell"),
            payload=observed if moment in ("event", "interrupt", "failure") else {},
            is_passing=name == "afterAgentResponse",  # The stop records the answer.
        )

    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        reason = response.reason.strip() or "Stopped by a hook."
        match request.moment, response.decision:
            case "call", "deny":  # The model is said to read `user_message`, not `agent_message`.
                return {"permission": "deny", "user_message": reason, "agent_message": reason}
            case "call", _ if response.args is not None:
                args = _without_added_folder(response.args, request, payload)
                return {"permission": "allow", "updated_input": args}
            case "prompt", "deny":
                return {"continue": False, "user_message": reason}
            case "prompt", _:
                return {"continue": True}
            case "stop", "retry":
                return {"followup_message": reason}
        if response.context and request.name in ("sessionStart", "postToolUse"):
            return {"additional_context": "\n\n".join(response.context)}
        return {}

    def fake(self) -> FakeClient:
        return _FakeCursor()


def _conversation(payload: Payload) -> str:
    return text_at(payload, "conversation_id") or text_at(payload, "session_id", "unknown")


def _workspace(payload: Payload) -> str:
    """Return the workspace root that holds the payload's `cwd`, which may be empty or missing."""
    cwd, listed = text_at(payload, "cwd"), payload.get("workspace_roots")
    roots = [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []
    holding = [root for root in roots if PurePath(cwd).is_relative_to(root)]
    return next(filter(None, (*holding, *roots, cwd)), "/")


def _call(payload: Payload, workspace: str) -> ToolCall:
    name, args = text_at(payload, "tool_name", None), _parsed(payload.get("tool_input", {}))
    if not isinstance(args, dict):
        raise InvalidError(f"The arguments of {name!r:.60} are not an object. Send a JSON object.")
    if name == "Shell" and not args.get("cwd"):
        folder = text_at(args, "working_directory") or text_at(payload, "cwd", workspace)
        args = args if folder == workspace else {**args, "cwd": folder}
    call, tool = ToolCall(text_at(payload, "tool_use_id"), name, args), TOOLS.get(name)
    if tool and tool.kind in ("read", "write") and not tool.normalize(call, workspace).paths:
        raise InvalidError(f"The {name} call names no file that we can find. Upgrade hookstead.")
    return call


def _without_added_folder(
    args: Mapping[str, Any], request: HookRequest, payload: Payload
) -> Mapping[str, Any]:
    """Take out the `cwd` that `_call` has added for the hooks, unless one of them changed it."""
    is_added = "cwd" not in _parsed(payload.get("tool_input", {}))
    if is_added and request.call and args.get("cwd") == request.call.args.get("cwd"):
        return {name: value for name, value in args.items() if name != "cwd"}
    return args


def _result(payload: Payload) -> ToolResult:
    if payload["hook_event_name"] == "postToolUseFailure":
        return ToolResult("error", error=text_at(payload, "error_message", "The call failed."))
    if "tool_output" not in payload:
        raise InvalidError("The result has no `tool_output`. Upgrade hookstead.")
    output = _parsed(payload["tool_output"])
    return ToolResult(
        "success", text_of(output if isinstance(output, dict) else payload["tool_output"])
    )


def _parsed(value: Any) -> Any:
    """Cursor sends some objects as JSON text."""
    with contextlib.suppress(TypeError, ValueError):
        return json.loads(value)
    return value


class _FakeCursor(FakeClient):
    def payload(self, request: HookRequest) -> Payload:
        payload: dict[str, Any] = {"hook_event_name": request.name, "cursor_version": "0"}
        payload |= {"conversation_id": request.session[0], "workspace_roots": [request.cwd]}
        if request.moment in _TEXT_KEYS:  # A real stop's text comes in the event before it.
            payload[_TEXT_KEYS[request.moment]] = request.text
        if request.moment == "stop":
            payload |= {"status": "completed", "loop_count": int(request.again)}
        if call := request.call:
            payload |= {"tool_name": call.name, "tool_input": call.args, "tool_use_id": call.id}
        if request.result:
            payload["tool_output"] = json.dumps({"output": request.result.text})
        return payload

    def call(
        self, tools: Mapping[str, ToolMap], kind: str, target: str, content: str
    ) -> tuple[str, dict[str, Any]]:
        name, args = super().call(tools, kind, target, content)
        return name, {"file_path" if key == "path" else key: value for key, value in args.items()}

    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        if reply.get("permission") == "deny" or reply.get("continue") is False:
            return HookResponse(decision="deny", reason=reply["user_message"])
        if "followup_message" in reply:
            return HookResponse(decision="retry", reason=reply["followup_message"])
        context = tuple(filter(None, [reply.get("additional_context")]))
        return HookResponse(args=reply.get("updated_input"), context=context)
