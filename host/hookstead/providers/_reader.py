"""Building a reply from a server's bytes, with no I/O. A provider adds what its events mean."""

import codecs
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

from attrs import evolve

from hookstead import InvalidError, ModelError, ModelReply, ToolCall

from ._errors import TransientError, stream_error
from ._sse import DONE, SSEDecoder

T = TypeVar("T")

_MAX_SIZE = 4_000_000
_PART_SIZE = 1000

_OUT_OF_TOKENS = ("length", "max_tokens")
_CALLED = ("tool_calls", "function_call", "tool_use")
_CUT_OFF = "\n\n[This answer was cut off at the token limit, max_tokens.]"
# After these stop reasons, neither the text nor the calls that came before can be relied on.
_FATAL_STOP_REASONS = {
    "content_filter": "The provider declined to answer. Reword the request",
    "refusal": "The provider declined to answer. Reword the request",
    "schema_enforcement_failed": "The reply broke the schema that extra_body sets. Simplify it",
    "pause_turn": "The provider paused in one of its own tools. Take them out of extra_body",
}


class ReplyReader(ABC):
    """Reads one response. Whatever the bytes, it gives a reply or raises `ModelError`.

    A subclass implements `read` and `reply`. It reports whatever it stores to `add_text`,
    `add_size` or `add_part`: they bound the reply's size, and they are what counts as progress
    for `request_timeout`. A reply is complete once `stop_reason` is set, or once `done` is set
    and something was stored.
    """

    def __init__(self, model: str, on_text: Callable[[str], None]) -> None:
        self.model = model
        """The model's name."""
        self.size = 0
        """How much has been stored, in characters."""
        self.done = False
        """Set it when the server says that nothing more will come."""
        self.stop_reason = ""
        """The server's own word for why the reply ended, such as `stop` or `max_tokens`."""
        self._text = io.StringIO()
        self._on_text = on_text
        self._decoder = SSEDecoder()
        # An emoji can come as two escaped halves, in two events.
        self._surrogates = codecs.getincrementaldecoder("utf-16-le")("replace")

    @abstractmethod
    def read(self, event: dict[str, Any]) -> None:
        """Handle one event, or a whole reply that came as plain JSON.

        An event with an `error` never reaches it. Pass an error of another shape to `fail`.
        """

    @abstractmethod
    def reply(self) -> ModelReply:
        """Return what was read.

        `provider_data` of the form `{provider: {"model": self.model, ...}}` comes back to the same
        model in `ChatMessage.provider_data`.
        """

    @property
    def text(self) -> str:
        """All that was given to `add_text`."""
        return self._text.getvalue()

    @property
    def is_cut_off(self) -> bool:
        """Whether the reply ended at the token limit."""
        return self.stop_reason in _OUT_OF_TOKENS

    def _feed(self, chunk: bytes) -> None:
        """Read the next bytes of the response, cut anywhere."""
        self._read_all(self._decoder.feed(chunk))

    def finish(self) -> ModelReply:
        """Return the reply at the end of the response, or raise `ModelError`."""
        if not self.done:
            self._read_all(self._decoder.close())
        if not (self.stop_reason or (self.done and self.size)):
            raise TransientError("The stream ended before the reply did")
        if self.stop_reason in _FATAL_STOP_REASONS:
            raise ModelError(_FATAL_STOP_REASONS[self.stop_reason])
        try:
            reply = self.reply()
            if self._has_dropped_call(reply):
                raise TransientError("The model made a tool call that the server could not read")
            if not self.is_cut_off or reply.tool_calls:  # A cut-off call has its own `fault`.
                return reply
            if not reply.text.strip():
                raise ModelError("The model ran out of tokens before it answered. Raise max_tokens")
            return evolve(reply, text=reply.text + self.add_text(_CUT_OFF))
        except InvalidError as error:
            raise ModelError(f"The reply cannot be kept. {error}") from None

    def add_text(self, piece: str) -> str:
        """Add to the reply's text and stream it. Return the characters that were added."""
        self.add_size(len(piece))
        if piece := self._surrogates.decode(piece.encode("utf-16-le", "surrogatepass")):
            self._text.write(piece)
            self._on_text(piece)
        return piece

    def add_size(self, size: int) -> None:
        """Count stored characters, other than the text, toward the limit on a reply's size."""
        self.size += size
        if self.size > _MAX_SIZE:
            raise ModelError(f"The reply is over {_MAX_SIZE:,} characters. Set max_tokens")

    def add_part(self, size: int = 0) -> None:
        """Count a new call or block of `size` characters. An empty one has a cost too."""
        self.add_size(_PART_SIZE + size)

    def fail(self, error: object) -> NoReturn:
        """Raise the right exception for a server's error object.

        Its words decide between `TransientError`, `ContextOverflowError` and `ModelError`.
        """
        raise stream_error(error)

    def _has_dropped_call(self, reply: ModelReply) -> bool:
        if reply.tool_calls:
            return False
        is_malformed = "malformed" in self.stop_reason.lower()  # Gemini's MALFORMED_FUNCTION_CALL.
        return is_malformed or (self.stop_reason in _CALLED and not reply.text.strip())

    def _read_all(self, events: Iterable[object]) -> None:
        try:
            for event in events:
                if event == DONE:
                    self.done = True
                elif not isinstance(event, dict):
                    raise ModelError("The reply is not a JSON object. Check the base URL")
                elif event.get("error") or event.get("object") == "error":
                    self.fail(event.get("error") or event)
                else:
                    self.read(event)
                if self.done:
                    return
        except RecursionError:
            raise ModelError("The reply is nested too deeply") from None


def json_field(parent: object, key: str, kind: type[T]) -> T:
    """Return a field of a server's JSON object, or `kind()` if it is missing or null.

    Raises `ModelError` if `parent` is not an object, or the field has another type.
    """
    if not isinstance(parent, dict):
        raise ModelError(f"The reply is malformed: {key!r} should be in an object")
    value = parent.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise ModelError(f"The reply is malformed: {key!r} has the wrong type")
    return value


def token_counts(usage: object) -> Mapping[str, int]:
    """Return the positive, plausible integers of a `usage` object, and ignore all else."""
    items = usage.items() if isinstance(usage, dict) else ()
    return {key: count for key, count in items if type(count) is int and 0 < count < 2**40}


def fix_surrogates(text: str) -> str:
    """Repair text that was joined from pieces which split a character, such as an emoji."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def parse_tool_call(id: str, name: str, arguments: str, *, cut_off: bool) -> ToolCall:
    """Return a call from its JSON arguments. If they are unreadable, it has a `fault` instead.

    `cut_off` says that the reply reached the token limit during this call.
    """
    id = fix_surrogates(id)
    name = fix_surrogates(name) or "unnamed"
    arguments = fix_surrogates(arguments).strip()
    try:
        # No arguments at all are fine, unless the reply ended before they could begin.
        args = json.loads(arguments if arguments or cut_off else "{}", strict=False)
        if isinstance(args, str):  # Encoded twice.
            args = json.loads(args, strict=False)
        json.dumps(args, ensure_ascii=False).encode()  # Half a character cannot be stored.
        return ToolCall(id, name, {} if args is None else args)
    except (ValueError, RecursionError) as error:
        if cut_off:
            fault = "The arguments were cut off by the token limit. Do the work in smaller calls."
        else:
            cause = str(error).rstrip(".")
            fault = f"The arguments are unreadable ({cause}). Call again with one JSON object."
        return ToolCall(id, name, fault=fault)
