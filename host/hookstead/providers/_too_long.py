"""Telling from a server's error that the history is too long for the model."""

import re

_OVERFLOW = re.compile(
    "context_length_exceeded|maximum context length|exceeds the context window"  # OpenAI, vLLM
    "|prompt is too long|exceed context limit|request_too_large"  # Anthropic
    "|exceed_context_size|exceeds the available context size"  # llama.cpp
    "|longer than the maximum model length|context length is only"  # vLLM
    "|input token count.{0,40} exceeds the maximum"  # Gemini
    "|maximum prompt length is"  # xAI
    "|input is too long for requested model|too many input tokens"  # Bedrock
    "|greater than the context length|context length of only"  # LM Studio
    "|exceeded model token limit"  # Kimi
    "|prompt too long; exceeded"  # Ollama
    "|longer than the model.s context length"  # Together, SGLang
    "|reduce the length of the messages"  # Groq
    "|tokens, but the model takes at most",  # transformers serve
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile("rate.?limit|throttl", re.IGNORECASE)
_WINDOW = re.compile(r"context length (?:is |of )(?:only )?(\d{1,12})")
_REPLY_TOKENS = re.compile(
    r"too large: (\d{1,12})|(\d{1,12}) (?:output tokens|(?:in|for) the (?:completion|output))"
)


def is_too_long(status: int, text: str) -> bool:
    """Whether a server's error says that the history is too long, so that compacting would help."""
    # Groq's 413 names a rate limit, but is for a request that no wait would let through.
    if status == 413:
        return True
    if status == 429 or _RATE_LIMIT.search(text) or is_max_tokens_too_large(text):
        return False
    return bool(_OVERFLOW.search(text))


def is_max_tokens_too_large(text: str) -> bool:
    """Whether an error shows that the room kept for the reply leaves hardly any for a prompt."""
    window, reply = _WINDOW.search(text), _REPLY_TOKENS.search(text)
    return bool(window and reply and int(reply[1] or reply[2]) > 0.9 * int(window[1]))
