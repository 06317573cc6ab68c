"""The JSON shapes that chat completions and the Responses API share."""

import json
from typing import Any

from hookstead import Image, ToolCall, ToolSpec, Usage
from hookstead.providers import token_counts

Json = dict[str, Any]


def function(tool: ToolSpec) -> Json:
    parameters = {"type": "object", "properties": {}, **tool.parameters}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def function_call(call: ToolCall) -> Json:
    return {"name": call.name, "arguments": json.dumps(call.args, ensure_ascii=False)}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.to_base64()}"


def read_usage(usage: Any, input_key: str, output_key: str) -> Usage | None:
    """Return the counts of a `usage` object, or None if it has none."""
    if not (counts := token_counts(usage)):
        return None
    read = counts.get(input_key, 0)
    cached = token_counts(usage.get(f"{input_key}_details")).get("cached_tokens", 0)
    if cached > read:  # This server leaves the cached tokens out of its total.
        read += cached
    return Usage(read, counts.get(output_key, 0), cached)
