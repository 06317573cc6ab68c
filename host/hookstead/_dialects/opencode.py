"""OpenCode's dialect. The other half of it is `opencode.js`, which runs inside the client."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from hookstead_launcher.results import text_of

from .._values.calls import ToolCall, ToolResult
from .._values.ids import new_id
from .exchange import HookRequest, HookResponse, Moment, Payload, table_at, text_at
from .views import Tools, checked_folder, viewed

_MOMENTS: Mapping[str, Moment] = {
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
}
_TOOLS: Tools = {
    "bash": ("shell", ""),
    "read": ("read", "filePath"),
    "write": ("write", "filePath"),
    "edit": ("edit", "filePath"),
    "multiedit": ("edit", "filePath"),
    "apply_patch": ("edit", "patchText"),
    "patch": ("edit", "patchText"),
    "glob": ("search", "path"),
    "grep": ("search", "path"),
    "list": ("search", "path"),
    "lsp": ("search", "filePath"),
    "webfetch": ("fetch", ""),
    "websearch": ("fetch", ""),
    "task": ("agent", ""),
    "plan_exit": ("other", ""),
}
_FREQUENT = (
    "message.",
    "session.status",
    "session.updated",
    "session.diff",
    "file.watcher.",
    "lsp.",
)


def view(call: ToolCall, cwd: str) -> ToolCall:
    # An MCP tool is named SERVER_TOOL, with nothing else to know it by.
    return viewed(call, cwd, _TOOLS, "mcp" if "_" in call.name else "other")


def read(payload: Payload) -> HookRequest:
    name = text_at(payload, "hook", None)
    given, made = table_at(payload, "input"), table_at(payload, "output")
    ancestors = payload.get("ancestors")
    ancestors = [str(id) for id in ancestors] if isinstance(ancestors, list) else []
    occasion = HookRequest(
        moment=_MOMENTS.get(name, "event"),
        name=name,
        session=(*ancestors, text_at(given, "sessionID", "opencode")),
        cwd=checked_folder(text_at(given, "cwd", text_at(payload, "directory", "/"))),
        agent=text_at(given, "agent", "default") if ancestors else "default",
        text=text_at(given, "text"),
        again=given.get("again") is True,
    )
    match occasion.moment:
        case "event":
            return _bus_event(occasion, table_at(given, "event") or payload, ancestors)
        case "prompt":
            parts = made.get("parts")
            texts = [text_at(part, "text") for part in parts] if isinstance(parts, list) else []
            return evolve(occasion, text="\n".join(filter(None, texts)))
        case "stop":
            return evolve(occasion, is_fixed=bool(ancestors))
        case "call" | "result":
            return _tool_event(occasion, given, made)
    return occasion


def _bus_event(occasion: HookRequest, event: Payload, ancestors: list[str]) -> HookRequest:
    name = text_at(event, "type", occasion.name)
    session = table_at(event, "properties").get("sessionID")
    is_placed = isinstance(session, str) and bool(session)
    return evolve(
        occasion,
        name=name,
        session=(*ancestors, str(session)) if is_placed else occasion.session,
        payload=event,
        is_passing=name.startswith(_FREQUENT) or not is_placed,
    )


def _tool_event(occasion: HookRequest, given: Payload, made: Payload) -> HookRequest:
    args = table_at(made if occasion.moment == "call" else given, "args")
    call = ToolCall(text_at(given, "callID") or new_id(), text_at(given, "tool", None), args)
    result = None
    if occasion.moment == "result":
        text = text_of(made.get("output", made))  # An MCP tool's result comes as it is.
        # A command that was killed, for its timeout or by the user, has an `exit` of null.
        failed = made.get("isError") is True or table_at(made, "metadata").get("exit", 0) != 0
        result = ToolResult("error", error=text) if failed else ToolResult("success", text)
    return evolve(occasion, call=view(call, occasion.cwd), result=result)


def reply(occasion: HookRequest, ruling: HookResponse, payload: Payload) -> dict[str, Any]:
    answer = {
        "error": ruling.reason if ruling.decision == "deny" else None,
        "retry": ruling.reason if ruling.decision == "retry" else None,
        "args": ruling.args,
        "output": ruling.text,
        "context": ruling.context or None,
        "env": ruling.env or None,
        "prompt": ruling.prompt,
        "warning": "\n".join(ruling.warnings) or None,
    }
    return {key: value for key, value in answer.items() if value is not None}
