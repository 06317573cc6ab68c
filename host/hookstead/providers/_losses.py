"""Signs in a successful reply that the server dropped a call, or a part of the prompt."""

import re
from collections.abc import Iterable

from hookstead import Message, ModelReply, ModelRequest

_TOKENS_TO_STOP = 8
"""A model that has nothing to say ends its reply within this many tokens."""
_SMALLEST_WINDOW = 1000
_WORD = re.compile(r"[^\W_]{1,16}")


def may_have_lost_call(request: ModelRequest, reply: ModelReply) -> bool:
    """Whether the reply is empty, and its token count does not show that the model meant it."""
    if not request.tools or reply.tool_calls or reply.text.strip():
        return False
    return not 0 < reply.usage.output_tokens <= _TOKENS_TO_STOP


def follows_tool_result(request: ModelRequest) -> bool:
    return [message.role for message in request.messages if message.role != "system"][-1] == "tool"


def was_prompt_cut(request: ModelRequest, tokens: int) -> bool:
    """Whether the server counted fewer `tokens` in the prompt than any tokeniser would."""
    # Tools and calls are left out, since a chat template may shorten or drop them.
    texts = [*request.instructions, *(message.content for message in request.messages)]
    if tokens < _SMALLEST_WINDOW or not _needs_more_than(tokens, texts):
        return False

    # Some servers count only what was not in their cache: the last reply, and all after it.
    replies = (n for n, message in enumerate(request.messages) if message.role == "assistant")
    new = request.messages[max(replies, default=0) :]
    return _needs_more_than(tokens, [m.content for m in new]) or tokens > _most_tokens(new)


def _needs_more_than(tokens: int, texts: list[str]) -> bool:
    # The length is quick to check. The words keep long runs of spaces or dashes from counting.
    if sum(map(len, texts)) < 6 * tokens:
        return False
    return 0.75 * sum(len(_WORD.findall(text)) for text in texts) > tokens


def _most_tokens(messages: Iterable[Message]) -> int:
    parts = (f"{m.content}{m.tool_calls}{m.provider_data}" for m in messages)
    return sum(len(part.encode(errors="replace")) for part in parts) // 2
