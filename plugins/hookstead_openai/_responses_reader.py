"""Reading the events of the Responses API."""

import json
from collections.abc import Callable

from hookstead import ModelError, ModelReply, Usage
from hookstead.providers import (
    ReplyReader,
    TransientError,
    fix_surrogates,
    json_field,
    parse_tool_call,
)

from ._shapes import Json, read_usage

SEPARATOR = "\n\n"
"""Between the texts of two messages in one response."""

_STOP_REASONS = {"max_output_tokens": "max_tokens", "content_filter": "content_filter"}


class ResponsesReader(ReplyReader):
    """Streams the text from its deltas, and takes all else from the finished items."""

    def __init__(self, model: str, on_text: Callable[[str], None]) -> None:
        super().__init__(model, on_text)
        self._items: list[Json] = []
        self._layout: list[Json] = []
        """The reasoning items. Text and calls keep only their position: hooks may edit them."""
        self._usage = Usage()
        self._has_text = False
        self._streamed = 0
        """The characters of the message that is not yet finished."""

    def read(self, event: Json) -> None:
        match json_field(event, "type", str):
            case "response.output_text.delta" | "response.refusal.delta":
                self._read_text(json_field(event, "delta", str))
            case "response.output_item.done":
                self._read_item(json_field(event, "item", dict))
            case "response.completed" | "response.incomplete" | "response.failed" as kind:
                self._read_end(json_field(event, "response", dict), kind.removeprefix("response."))
            case "error":
                self.fail(event)
            case "" if "output" in event:
                self._read_end(event, json_field(event, "status", str) or "completed")
            case _:
                # Arguments and summaries come whole with their item. Until then, they are progress.
                self.add_size(len(delta) if isinstance(delta := event.get("delta"), str) else 0)

    def reply(self) -> ModelReply:
        if not self.stop_reason:
            raise TransientError("The stream ended before the response did")
        calls = tuple(
            parse_tool_call(
                json_field(item, "call_id", str),
                json_field(item, "name", str),
                _arguments(item),
                cut_off=self.is_cut_off and item is self._items[-1],
            )
            for item in self._items
            if item.get("type") == "function_call"
        )
        is_needed = any(slot.get("phase") or "encrypted_content" in slot for slot in self._layout)
        data = {"openai": {"model": self.model, "layout": self._layout}} if is_needed else {}
        return ModelReply(self.text, calls, usage=self._usage, provider_data=data)

    def _read_text(self, piece: str) -> None:
        if piece and self._has_text and not self._streamed:
            piece = SEPARATOR + piece
        self._streamed += len(self.add_text(piece))

    def _read_item(self, item: Json) -> None:
        kind = json_field(item, "type", str)
        self.add_part(0 if kind == "message" else len(str(item)))
        if kind == "message":
            self._end_message(item)
        elif kind == "function_call":
            self._layout.append({"type": kind})
        elif kind == "reasoning" and (content := _text(item, "encrypted_content")):
            texts = (_text(part, "text") for part in json_field(item, "summary", list))
            summary = [{"type": "summary_text", "text": text} for text in texts]
            self._layout.append({"type": kind, "summary": summary, "encrypted_content": content})
        self._items.append(item if kind == "function_call" else {})

    def _end_message(self, item: Json) -> None:
        if not self._streamed:
            parts = json_field(item, "content", list)
            self._read_text("".join(_text(p, "text") or _text(p, "refusal") for p in parts))
        phase = _text(item, "phase")
        self.add_size(len(phase))
        self._layout.append({"type": "message", "length": self._streamed, "phase": phase})
        self._has_text |= bool(self._streamed)
        self._streamed = 0

    def _read_end(self, response: Json, status: str) -> None:
        if status == "failed":
            self.fail(response.get("error") or {"code": "server_error"})
        for item in json_field(response, "output", list)[len(self._items) :]:
            self._read_item(item)
        self._usage = read_usage(response.get("usage"), "input_tokens", "output_tokens") or Usage()

        reason = _text(json_field(response, "incomplete_details", dict), "reason")
        if status != "completed" and reason not in _STOP_REASONS:
            raise ModelError(f"The server did not finish the response ({reason or status})")
        self.stop_reason = _STOP_REASONS.get(reason, "stop")
        self.done = True


def _text(parent: object, key: str) -> str:
    return fix_surrogates(json_field(parent, key, str))


def _arguments(call: Json) -> str:
    arguments = call.get("arguments") or ""
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
