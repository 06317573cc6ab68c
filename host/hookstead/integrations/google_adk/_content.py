"""Between ADK's messages and results, and the plain text that hooks read."""

import json
from typing import Any
from uuid import uuid4

from google.genai import types
from pydantic import BaseModel

from hookstead import Usage

FEEDBACK = "hookstead_feedback"
"""ADK calls the model again only after a tool, so an answer is sent back by a call to this one."""


def message(role: str, text: str) -> types.Content:
    return types.Content(role=role, parts=[types.Part(text=text)])


def parts_of(content: types.Content | None) -> list[types.Part]:
    return (content.parts or []) if content else []


def text_of(content: types.Content | None) -> str:
    return "".join(part.text for part in parts_of(content) if part.text and not part.thought)


def with_text(content: types.Content, text: str) -> types.Content:
    """Return a copy that says `text`, and keeps its calls, thoughts and media."""
    parts = [part for part in parts_of(content) if part.thought or not part.text]
    if text:
        parts.insert(sum(bool(part.thought) for part in parts), types.Part(text=text))
    return types.Content(role=content.role, parts=parts)


def usage_of(used: types.GenerateContentResponseUsageMetadata | None) -> Usage:
    """Only some providers count thoughts among the answer's tokens, but all do in the total."""
    used = used or types.GenerateContentResponseUsageMetadata()
    read = (used.prompt_token_count or 0) + (used.tool_use_prompt_token_count or 0)
    written = max(used.candidates_token_count or 0, (used.total_token_count or 0) - read)
    return Usage(read, written, used.cached_content_token_count or 0)


def calls_in(content: types.Content) -> list[types.FunctionCall]:
    """Return a reply's calls. ADK would give them ids later, but hooks need those now."""
    calls = [part.function_call for part in parts_of(content) if part.function_call]
    for call in calls:
        call.id = call.id or _call_id()
    return calls


def without_calls_to(name: str, content: types.Content) -> types.Content:
    parts = [p for p in parts_of(content) if not (p.function_call and p.function_call.name == name)]
    return types.Content(role=content.role, parts=parts)


def feedback_call() -> types.Part:
    return types.Part(function_call=types.FunctionCall(id=_call_id(), name=FEEDBACK, args={}))


def with_plain_feedback(history: list[types.Content]) -> list[types.Content]:
    """Turn each call to `FEEDBACK` into a user's message. Gemini refuses a call it did not sign."""
    plain: list[types.Content] = []
    for content in history:
        last = content.parts[-1] if content.parts else types.Part()
        if (response := last.function_response) and response.name == FEEDBACK:
            plain.append(message("user", (response.response or {}).get("feedback", "")))
        elif not (last.function_call and last.function_call.name == FEEDBACK):
            plain.append(content)
        elif (answer := without_calls_to(FEEDBACK, content)).parts:
            plain.append(answer)
    return plain


def result_text(result: object) -> str:
    """Return all that the model would read of a result. ADK sends any but a string as JSON."""
    if isinstance(result, dict) and result.keys() in ({"result"}, {"error"}):
        [result] = result.values()
    if result is None or isinstance(result, str):
        return result or ""
    try:
        return json.dumps(result, ensure_ascii=False, default=_as_data)
    except (TypeError, ValueError):  # It has keys that JSON lacks.
        return str(result)


def mcp_result_text(result: object) -> str:
    if not (isinstance(result, dict) and isinstance(result.get("content"), list)):
        return result_text(result)
    texts = [_block_text(block) for block in result["content"]]
    rest = {key: value for key, value in result.items() if key not in ("content", "isError")}
    return "\n".join([*texts, result_text(rest)] if rest else texts)


def result_images(result: object, depth: int = 4) -> list[object]:
    """Return the data of the images in a result, as deep as ADK or an MCP server puts them."""
    match result:
        case types.Part(inline_data=types.Blob(data=data, mime_type=str(media_type))):
            return [data] if media_type.startswith("image/") else []
        case {"type": "image", "data": data}:
            return [data]
        case dict() | list() | tuple() if depth:
            items = result.values() if isinstance(result, dict) else result
            return [image for item in items for image in result_images(item, depth - 1)]
    return []


def is_failure(result: object) -> bool:
    """ADK's own tools and MCP tools report a failure in their result, and do not raise."""
    return isinstance(result, dict) and bool(result.get("error") or result.get("isError"))


def _block_text(block: dict[str, Any]) -> str:
    if block.get("type") in ("image", "audio"):
        return f"[{block.get('mimeType')}]"
    return result_text(block["text"] if block.keys() == {"type", "text"} else block)


def _as_data(value: object) -> object:
    if isinstance(value, types.Part) and value.inline_data:
        return f"[{value.inline_data.mime_type}]"
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _call_id() -> str:
    return f"adk-{uuid4()}"  # ADK keeps an id with this prefix from the model.
