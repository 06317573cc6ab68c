"""Reading Pydantic AI's stream of events, and the response that they add up to."""

import json
from collections.abc import Callable
from typing import Any

from pydantic_ai import messages as ai
from pydantic_core import to_jsonable_python

from hookstead import ContextOverflowError, ModelError, ModelReply, ToolCall, Usage
from hookstead.providers import ReplyReader, TransientError, parse_tool_call

_Part = ai.TextPart | ai.ThinkingPart | ai.ToolCallPart


class ResponseReader(ReplyReader):
    """Give it each event, then the response to `end`, and take the reply from `finish`."""

    def __init__(self, model: str, on_text: Callable[[str], None], *, is_fresh_start: bool) -> None:
        super().__init__(model, on_text)
        self._is_fresh_start = is_fresh_start
        self._parts: list[_Part] = []
        self._usage = Usage()

    def read(self, event: object) -> None:
        match event:
            case ai.PartStartEvent(part=ai.TextPart(content=text)):
                self.add_part()
                self.add_text(text)
            case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
                self.add_text(text)
            case ai.PartStartEvent(part=ai.FilePart()):
                raise ModelError("The reply is a file, which a thread cannot hold. Ask for text")
            case ai.PartStartEvent(part=part):
                self.add_part(len(repr(part)))
            case ai.PartDeltaEvent(
                delta=ai.ThinkingPartDelta(content_delta=piece)
                | ai.ToolCallPartDelta(args_delta=piece)
            ):
                self.add_size(len(str(piece or "")))

    def end(self, response: ai.ModelResponse) -> None:
        own_reason = (response.provider_details or {}).get("finish_reason") or ""
        if own_reason == "model_context_window_exceeded":
            raise ContextOverflowError("The reply ran past the end of the context window")
        # Gemini drops a malformed call, and says so only here. A reason that Pydantic AI does not
        # know, such as OTHER, promises no whole reply either.
        if response.finish_reason == "error" or (own_reason and not response.finish_reason):
            raise TransientError(f"The provider gave up on its reply ({own_reason or 'error'})")
        self.stop_reason = response.finish_reason or ""
        self._parts = [part for part in response.parts if isinstance(part, _Part)]
        usage = response.usage
        self._usage = Usage(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens)

    def reply(self) -> ModelReply:
        calls = [self._call(part) for part in self._parts if isinstance(part, ai.ToolCallPart)]
        data: dict[str, Any] = {"fresh_start": True} if self._is_fresh_start else {}
        if any(isinstance(part, ai.ThinkingPart) or part.provider_details for part in self._parts):
            data["layout"] = [*map(_slot, self._parts)]
        own = {"pydantic-ai": {"model": self.model, **data}} if data else {}
        return ModelReply(self.text, calls, usage=self._usage, provider_data=own)

    def _call(self, part: ai.ToolCallPart) -> ToolCall:
        arguments = json.dumps(part.args) if isinstance(part.args, dict) else part.args or ""
        cut_off = self.is_cut_off and part is self._parts[-1]
        return parse_tool_call(part.tool_call_id, part.tool_name, arguments, cut_off=cut_off)


def _slot(part: _Part) -> dict[str, Any]:
    """Return a part's layout entry. Of text and calls it has no content: hooks may edit that."""
    slot: dict[str, Any] = {
        "type": part.part_kind,
        "id": part.id,
        "provider_name": part.provider_name,
        "provider_details": to_jsonable_python(part.provider_details, fallback=str),
    }
    if isinstance(part, ai.TextPart):
        slot["length"] = len(part.content)
    elif isinstance(part, ai.ThinkingPart):
        slot |= {"content": part.content, "signature": part.signature}
    return {key: value for key, value in slot.items() if value is not None}
