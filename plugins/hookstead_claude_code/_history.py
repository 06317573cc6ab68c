"""The calls in Claude Code's transcripts."""

import os
from collections.abc import Iterator
from typing import Any

from hookstead.adapters import Payload

from ._protocol import TOOLS


def payloads(record: Payload) -> Iterator[Payload]:
    """Yield a `PreToolUse` for each call in one line. Each line names its session and folder."""
    if record.get("type") != "assistant" or isinstance(record["message"]["content"], str):
        return
    for block in record["message"]["content"]:
        if block["type"] == "tool_use":
            yield {
                "hook_event_name": "PreToolUse",
                "session_id": record.get("sessionId"),
                "agent_id": record.get("agentId"),
                "agent_type": record.get("attributionAgent") if record.get("agentId") else None,
                "cwd": record.get("cwd"),
                "tool_use_id": block["id"],
                "tool_name": block["name"],
                "tool_input": _hook_input(block["name"], block["input"], record.get("cwd") or "/"),
            }


def _hook_input(name: str, args: dict[str, Any], cwd: str) -> dict[str, Any]:
    """A transcript has a file's name as the model wrote it. A hook gets the absolute path."""
    tool = TOOLS.get(name)
    if not (tool and tool.path and tool.kind != "search" and args.get(tool.path)):
        return args
    path = os.path.join(cwd, os.path.expanduser(args[tool.path]))  # noqa: PTH118
    return {**args, tool.path: os.path.normpath(path)}
