"""Reading and changing Strands's own data: content blocks, tools and a model's settings."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard, cast

from hookstead import ToolSpec, Usage
from hookstead.adapters import ToolMap

from .._calls import Call, plain_copy
from .._framework import importing
from .._run import Change

with importing("strands-agents"):
    from strands.models import Model
    from strands.tools.mcp import MCPAgentTool
    from strands.types import event_loop
    from strands.types import tools as native
    from strands.types.tools import AgentTool, ToolResult, ToolUse

Block = Mapping[str, Any]

BUILT_IN = {
    "shell": ToolMap("shell"),
    "read": ToolMap("read"),
    "write": ToolMap("write"),
    "edit": ToolMap("edit"),
    "file_editor": ToolMap("edit"),
    "web_fetch": ToolMap("fetch"),
    "http_request": ToolMap("fetch"),
    "mcp_router": ToolMap("mcp"),
    "swarm": ToolMap("agent"),
    "graph": ToolMap("agent"),
    "a2a_client": ToolMap("agent"),
}
"""By their packages in `strands.vended_tools`, since an app or a sandbox can rename a tool."""

_EDITOR_COMMANDS = {
    "view": (ToolMap("read"), ("file_text", "old_str", "new_str")),
    "create": (ToolMap("write"), ("old_str", "new_str")),
    "insert": (ToolMap("edit"), ("file_text", "old_str")),
    "str_replace": (ToolMap("edit"), ("file_text",)),
}
"""For each command of `file_editor`: its map, and the texts that it ignores."""

_TEXT_FORMATS = ("csv", "html", "md", "txt")


def call_of(use: ToolUse, tool: AgentTool | None) -> Call:
    """Return a call as it would run: a hook may have chosen a `tool` other than the named one."""
    # A direct call can hold any object.
    args = json.loads(json.dumps(use["input"], default=str, skipkeys=True))
    if tool is None:
        return Call(use["toolUseId"], use["name"], args)

    detected, package = None, _package(tool)
    schema = tool.tool_spec.get("inputSchema", {})
    declared = schema.get("json", schema).get("properties", {})
    if tool.tool_type == "agent":
        detected = ToolMap("agent")
    elif isinstance(tool, MCPAgentTool):
        detected = ToolMap("mcp")
    elif (detected := BUILT_IN.get(package)) and isinstance(args, dict):
        # An argument that the tool ignores, such as a `workdir`, would only mislead the hooks.
        used = {*declared}
        if package == "file_editor":
            detected, ignored = _EDITOR_COMMANDS.get(str(args.get("command")), (detected, ()))
            used -= {*ignored}
        args = {name: value for name, value in args.items() if name in used}
    return Call(use["toolUseId"], tool.tool_name, args, detected, declared)


def _package(tool: AgentTool) -> str:
    """A decorated tool has the module of its function."""
    match (tool.__module__ or "").split("."):
        case ["strands", "vended_tools", package, *_]:
            return package
    return ""


def with_args(use: ToolUse, call: Call, args: Mapping[str, Any]) -> ToolUse:
    """Return a call with rewritten arguments. Those that did not change stay the same objects."""
    kept = {name: use["input"][name] for name in call.args if args.get(name) == call.args[name]}
    return {**use, "input": {name: kept.get(name, value) for name, value in args.items()}}


def is_output(tool: AgentTool | None) -> TypeGuard[AgentTool]:
    """Say whether this is the tool through which a model gives its structured output."""
    return tool is not None and tool.tool_type == "structured_output"


def fits(output_tool: AgentTool, use: ToolUse) -> bool:
    try:
        cast(Any, output_tool).structured_output_model(**use["input"])
    except Exception:  # The tool catches as much, and tells the model what to fix.
        return False
    return True


def spec_of(tool: ToolSpec) -> native.ToolSpec:
    schema = plain_copy(tool.parameters)
    description = tool.description or tool.name  # Bedrock refuses an empty one.
    return {"name": tool.name, "description": description, "inputSchema": {"json": schema}}


def hosted_tools(model: Model) -> list[str]:
    """Return the settings in which a model has been given tools that its provider runs."""
    config = model.get_config()
    if not isinstance(config, Mapping):
        return []
    found = [name for name in ("anthropic_tools", "gemini_tools") if config.get(name)]
    extras = [(name, config.get(name)) for name in ("params", "additional_args")]
    return found + [
        name
        for name, extra in extras
        if isinstance(extra, Mapping) and (extra.get("tools") or extra.get("toolConfig"))
    ]


def model_name(model: Model) -> str | None:
    config = model.get_config()
    name = config.get("model_id") if isinstance(config, Mapping) else None
    return name if isinstance(name, str) else None


def usage_of(used: event_loop.Usage) -> Usage:
    """Some providers leave cached tokens out of `inputTokens`, but none out of the total."""
    read, written = used.get("inputTokens", 0), used.get("outputTokens", 0)
    whole = max(read, used.get("totalTokens", 0) - written)
    return Usage(whole, written, used.get("cacheReadInputTokens", 0))


def text_of(blocks: Sequence[Block]) -> str:
    """Return all the text in a message's blocks, or in a result's."""
    return "\n".join(text for text in map(_text, blocks) if text is not None)


def _text(block: Block) -> str | None:
    match block:
        case {"text": text} | {"guardContent": {"text": {"text": text}}}:
            return str(text)
        case {"json": data} | {"searchResult": data}:
            return json.dumps(data, ensure_ascii=False, default=str)
        case {"citationsContent": {"content": parts}}:
            return text_of(parts)
        case {"document": {"format": format, "source": {"bytes": bytes(data)}}}:
            return data.decode(errors="replace") if format in _TEXT_FORMATS else None
    return None


def with_text(blocks: Sequence[Block], text: str) -> list[Any]:
    """Put one text in the place of all that `text_of` reads, and keep the other blocks."""
    others = [block for block in blocks if _text(block) is None]
    # Providers want reasoning and tools' results before a message's text.
    first = [block for block in others if "reasoningContent" in block or "toolResult" in block]
    return [*first, {"text": text}, *(block for block in others if block not in first)]


def result_text(result: ToolResult) -> str:
    """Return a result as hooks read it. An image is shown as `[image]`."""
    texts = [(_text(block), block) for block in result.get("content", ())]
    return "\n".join(f"[{' '.join(block)}]" if text is None else text for text, block in texts)


def result_images(result: ToolResult) -> list[object]:
    blocks = result.get("content", ())
    return [block["image"].get("source", {}).get("bytes") for block in blocks if "image" in block]


def replaced(result: ToolResult, change: Change) -> ToolResult:
    content = with_text(result.get("content", ()) if change.is_addition else (), change.text)
    return {"toolUseId": result["toolUseId"], "status": result["status"], "content": content}


def text_result(call_id: str, text: str, *, failed: bool) -> ToolResult:
    status: native.ToolResultStatus = "error" if failed else "success"
    return {"toolUseId": call_id, "status": status, "content": [{"text": text}]}
