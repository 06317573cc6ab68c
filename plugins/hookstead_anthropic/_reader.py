"""Reading the events of the Messages API."""

import io
import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from attrs import define, field

from hookstead import ContextOverflowError, ModelError, ModelReply, ToolCall, Usage
from hookstead.providers import (
    ReplyReader,
    fix_surrogates,
    json_field,
    parse_tool_call,
    token_counts,
)

Json = dict[str, Any]
Record = Mapping[str, Any]
"""What one reply has stored in its `provider_data`. It is empty for another model's reply."""

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# After these stop reasons, the reply is only a part of one.
_BROKEN_OFF = {
    "compaction": "The provider stopped to compact the history. Take compaction out of extra_body",
    "server_timeout": "The provider stopped the reply at its time limit. Ask for less at once",
}


def is_thinking(block: Json) -> bool:
    return block["type"] in ("thinking", "redacted_thinking")


@define
class _ContentBlock:
    """One block of a reply, as far as it has arrived."""

    type: str
    start: Json
    length: int = 0
    """The characters of the reply's text that came in this block."""
    streamed: defaultdict[str, io.StringIO] = field(factory=lambda: defaultdict(io.StringIO))

    def text(self, key: str) -> str:
        return fix_surrogates(json_field(self.start, key, str) + self.streamed[key].getvalue())

    def call(self, *, cut_off: bool) -> ToolCall:
        given = self.start.get("input")
        arguments = self.text("partial_json") or (json.dumps(given) if given else "")
        return parse_tool_call(self.text("id"), self.text("name"), arguments, cut_off=cut_off)

    def slot(self) -> Json | None:
        """Return its layout entry. Text and calls keep only their position: hooks may edit them."""
        match self.type:
            case "text":
                return {"type": "text", "length": self.length}
            case "tool_use":
                return {"type": "tool_use"}
            case "redacted_thinking":
                return {"type": self.type, "data": self.text("data")}
            case "thinking" if signature := self.text("signature"):
                return {**self.start, "thinking": self.text("thinking"), "signature": signature}
        return None


class MessagesReader(ReplyReader):
    """Builds a reply from content blocks."""

    def __init__(self, model: str, on_text: Callable[[str], None]) -> None:
        super().__init__(model, on_text)
        self._blocks: list[_ContentBlock] = []
        self._by_index: dict[int, _ContentBlock] = {}
        self._tokens = dict.fromkeys((*_INPUT, "output_tokens"), 0)

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._read_totals(json_field(event, "message", dict))
            case "content_block_start":
                self._begin(
                    json_field(event, "index", int), json_field(event, "content_block", dict)
                )
            case "content_block_delta":
                self._extend(json_field(event, "index", int), json_field(event, "delta", dict))
            case "message_delta":
                self._read_totals({"usage": event.get("usage"), **json_field(event, "delta", dict)})
            case "message_stop":
                self.done = True
            case "message":
                for index, block in enumerate(json_field(event, "content", list)):
                    self._begin(index, block)
                self._read_totals(event)
                self.done = True

    def reply(self) -> ModelReply:
        if self.stop_reason == "model_context_window_exceeded":
            raise ContextOverflowError("The reply ran past the end of the context window")
        if self.stop_reason in _BROKEN_OFF:
            raise ModelError(_BROKEN_OFF[self.stop_reason])

        calls = tuple(
            block.call(cut_off=self.is_cut_off and block is self._blocks[-1])
            for block in self._blocks
            if block.type == "tool_use"
        )
        layout = [slot for block in self._blocks if (slot := block.slot())]
        has_thinking = any(map(is_thinking, layout))
        data = {"anthropic": {"model": self.model, "layout": layout}} if has_thinking else {}
        usage = Usage(
            input_tokens=sum(self._tokens[key] for key in _INPUT),
            output_tokens=self._tokens["output_tokens"],
            cached_tokens=self._tokens["cache_read_input_tokens"],
        )
        return ModelReply(self.text, calls, usage=usage, provider_data=data)

    def _read_totals(self, message: Json) -> None:
        counts = token_counts(message.get("usage"))
        self._tokens = {key: counts.get(key, count) for key, count in self._tokens.items()}
        self.stop_reason = json_field(message, "stop_reason", str) or self.stop_reason
        match message.get("stop_details"):
            case {"type": "refusal", "explanation": str(explanation)} if explanation:
                raise ModelError(f"The provider declined to answer: {explanation}")

    def _begin(self, index: int, start: Json) -> None:
        block = _ContentBlock(json_field(start, "type", str), start)
        if block.type == "text":
            block.length = len(self.add_text(json_field(start, "text", str)))
        self.add_part(len(str(start)) - block.length)
        self._blocks.append(block)
        self._by_index[index] = block

    def _extend(self, index: int, delta: Json) -> None:
        if (block := self._by_index.get(index)) is None:
            raise ModelError("The reply is malformed: it adds to a block that never began")
        block.length += len(self.add_text(json_field(delta, "text", str)))
        for key in ("partial_json", "thinking", "signature"):
            if piece := json_field(delta, key, str):
                self.add_size(block.streamed[key].write(piece))
