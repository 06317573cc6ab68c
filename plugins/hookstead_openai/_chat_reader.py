"""Reading chat completion chunks, with the quirks of the servers that send them."""

import io
import json
from collections import defaultdict
from collections.abc import Callable

from attrs import define, field

from hookstead import ModelReply, Usage
from hookstead.providers import (
    ReplyReader,
    TransientError,
    fix_surrogates,
    json_field,
    parse_tool_call,
)

from ._shapes import Json, read_usage

_REASONING = ("reasoning_content", "reasoning")
_CALL_KEYS = ("index", "id", "type", "function")


@define
class _PartialCall:
    """One tool call, as far as it has arrived."""

    index: int | None
    id: str = ""
    name: str = ""
    arguments: io.StringIO = field(factory=io.StringIO)
    extra: Json = field(factory=dict)
    may_be_duplicate: bool = False
    """It began as a copy of the call before, so it counts only if arguments follow."""
    last_character: str = ""
    """The last character of its arguments that is not blank."""


class ChatReader(ReplyReader):
    """Builds a reply from chat completion chunks."""

    def __init__(self, model: str, on_text: Callable[[str], None]) -> None:
        super().__init__(model, on_text)
        self._calls: list[_PartialCall] = []
        self._usage = Usage()
        self._reasoning: defaultdict[str, io.StringIO] = defaultdict(io.StringIO)
        self._extra: Json = {}

    def read(self, event: Json) -> None:
        usage = read_usage(event.get("usage"), "prompt_tokens", "completion_tokens")
        self._usage = usage or self._usage

        for choice in json_field(event, "choices", list)[:1]:
            if json_field(choice, "delta", dict) or not json_field(choice, "message", dict):
                self._read_delta(json_field(choice, "delta", dict))
            elif not self.size:  # Some servers end a stream with the whole message again.
                self._read_message(choice["message"])
            self.stop_reason = json_field(choice, "finish_reason", str) or self.stop_reason
            if self.stop_reason == "error":
                raise TransientError("The server broke off the reply with an error")

    def reply(self) -> ModelReply:
        calls = [call for call in self._calls if call.arguments.tell() or not call.may_be_duplicate]
        cut = calls[-1] if calls and self.is_cut_off else None

        data: Json = {}
        reasoning = {key: fix_surrogates(text.getvalue()) for key, text in self._reasoning.items()}
        if message := reasoning | self._extra:
            data["message"] = message
        if any(call.extra for call in calls):
            data["calls"] = [call.extra for call in calls]

        parsed = tuple(
            parse_tool_call(c.id, c.name, c.arguments.getvalue(), cut_off=c is cut) for c in calls
        )
        provider_data = {"openai": {"model": self.model, **data}} if data else {}
        return ModelReply(self.text, parsed, usage=self._usage, provider_data=provider_data)

    def _read_message(self, message: Json) -> None:
        self._read_delta({**message, "tool_calls": None})
        for index, call in enumerate(json_field(message, "tool_calls", list)):
            self._read_call(call, index)
        self.stop_reason = "stop"

    def _read_delta(self, delta: Json) -> None:
        if isinstance(parts := delta.get("content"), list):
            self.add_text("".join(json_field(part, "text", str) for part in parts))
        else:
            self.add_text(json_field(delta, "content", str))
        self.add_text(json_field(delta, "refusal", str))

        for key in _REASONING:
            if isinstance(piece := delta.get(key), str):
                self.add_size(self._reasoning[key].write(piece))
        for detail in json_field(delta, "reasoning_details", list):
            self._read_detail(detail)
        if extra := delta.get("extra_content"):
            self.add_size(len(str(extra)))
            self._extra["extra_content"] = extra

        for fragment in json_field(delta, "tool_calls", list):
            self._read_call(fragment)

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams a signed block in pieces, and wants it back in one."""
        details = self._extra.setdefault("reasoning_details", [])
        key = json_field(detail, "type", str).removeprefix("reasoning.")
        last = details[-1] if details else {}
        is_same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if is_same and key in ("text", "summary") and not last.get("signature"):
            piece = json_field(detail, key, str)
            updates = {k: v for k, v in detail.items() if v and v != last.get(k)}
            self.add_size(len(piece) + sum(len(k) + len(str(v)) for k, v in updates.items()))
            last |= {**updates, key: json_field(last, key, str) + piece}
        else:
            self.add_part(len(str(detail)))
            details.append(detail)

    def _read_call(self, fragment: Json, position: int | None = None) -> None:
        function, id = json_field(fragment, "function", dict), json_field(fragment, "id", str)
        name, arguments = json_field(function, "name", str), function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        extra = {key: item for key, item in fragment.items() if item and key not in _CALL_KEYS}
        if not (id or name or arguments or extra):
            return

        index = fragment.get("index") if position is None else position
        call = self._call_for(index if isinstance(index, int) else None, id, name, arguments)
        if name != call.name:
            self.add_size(len(name))
            call.name += name
        if id and not call.id:
            self.add_size(len(id))
            call.id = id
        if call.arguments.tell() == 2 and call.arguments.getvalue() == "{}" and arguments.strip():
            call.arguments = io.StringIO()  # That was a placeholder; these are the real ones.
        self.add_size(call.arguments.write(arguments) + (len(str(extra)) if extra else 0))
        call.last_character = arguments.rstrip()[-1:] or call.last_character
        call.extra |= extra

    def _call_for(self, index: int | None, id: str, name: str, arguments: str) -> _PartialCall:
        """Return the call that a fragment continues, or a new one.

        Neither index nor id can be trusted to be there, or to differ between calls.
        """
        candidates = [call for call in reversed(self._calls) if index in (None, call.index)]
        call = next((call for call in candidates if not id or call.id in ("", id)), None)
        if call is None:
            # With no name it cannot begin a call: the server makes up an id for each fragment.
            return candidates[0] if candidates and not name else self._begin(_PartialCall(index))
        if not name or not call.name:
            return call
        if name != call.name:
            is_rest_of_name = index is not None and not id and not call.arguments.tell()
            return call if is_rest_of_name else self._begin(_PartialCall(index))
        if arguments.lstrip()[:1] in ("", "{") and self._is_complete(call):
            return self._begin(_PartialCall(index, may_be_duplicate=True))
        return call

    def _is_complete(self, call: _PartialCall) -> bool:
        if call.last_character not in ("}", '"'):  # A quote ends arguments that were encoded twice.
            return False
        # This can run for every fragment, so the parsing counts toward the size limit.
        self.add_size(call.arguments.tell() // 100)
        try:
            json.loads(call.arguments.getvalue(), strict=False)
        except ValueError:
            return False
        return True

    def _begin(self, call: _PartialCall) -> _PartialCall:
        self.add_part()
        self._calls.append(call)
        return call
