"""Converting a server's result to hookstead's."""

import contextlib
import json
from typing import Any

from mcp import types

from hookstead import Image, InvalidError, ToolResult
from hookstead.process import shorten


def to_result(result: types.CallToolResult, max_bytes: int) -> ToolResult:
    texts: list[str] = []
    images: tuple[Image, ...] = ()
    for block in result.content:
        if (data := _image_data(block)) is None:
            texts.append(_text(block))
            continue
        try:
            # The result checks the number of its images.
            images = ToolResult("success", images=(*images, Image.from_base64(data))).images
        except InvalidError as error:
            texts.append(f"[image, not shown: {error}]")

    structured = result.structured_content
    if structured is not None and not _is_repeated(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    text = shorten("\n".join(texts), max_bytes)
    if result.is_error:
        text = text or "The tool failed, and gave no reason."
        return ToolResult("error", error=text, images=images)
    return ToolResult("success", text, images=images)


def _image_data(block: types.ContentBlock) -> str | None:
    match block:
        case types.ImageContent():
            return block.data
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return resource.blob if (resource.mime_type or "").startswith("image/") else None
    return None


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource():
            return f"[binary resource {block.resource.uri}, not shown]"
        case types.ResourceLink():
            return f"[resource {block.name}: {block.uri}]"
        case _:
            return f"[{block.mime_type} {block.type}, not shown]"


def _is_repeated(structured: Any, texts: list[str]) -> bool:
    """MCP asks a server to repeat its data as text. The model needs it once."""
    values = [structured]
    if isinstance(structured, dict) and structured.keys() == {"result"}:
        values.append(structured["result"])  # The Python SDK wraps what is no object.
    parsed = [_parsed(text) for text in texts]
    return any(value in (*texts, *parsed, texts, parsed) for value in values)


def _parsed(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
