"""Any bytes, in any chunks, give a reply or a ModelError; and the chunks make no difference.

This goes to the readers directly, since a socket would not keep the chunks as they were cut.
"""

import itertools
import json

import pytest

from hookstead import ModelError, ModelReply, ToolCall
from hookstead_anthropic._reader import MessagesReader
from hookstead_openai._chat_reader import ChatReader
from hookstead_openai._responses_reader import ResponsesReader
from support.fuzzing import cap as cap
from support.fuzzing import rounds, seeded
from support.providers import (
    anthropic_events,
    block,
    called,
    chunk,
    item_events,
    openai_events,
    reasoned,
    said,
    sse,
)

pytestmark = pytest.mark.usefixtures("cap")

REPLY = ModelReply("Héllo 🌍", [ToolCall("a", "f", {"n": [1, "é"]}), ToolCall("b", "g")])
CALL = {"id": "c", "function": {"name": "f", "arguments": {}}, "extra_content": {"a": 1}}
DETAIL = {"type": "reasoning.text", "text": "Hm", "index": 0}
THOUGHT = {"type": "thinking", "thinking": "Hm", "signature": "s"}
ITEMS = [
    reasoned("e", "Hm"),
    said("Héllo 🌍", phase="commentary"),
    called("f", '{"n": 1}'),
    said("Hi"),
]
USAGE = {"input_tokens": 2, "input_tokens_details": {"cached_tokens": 1}}
PROTOCOLS = {
    "openai": (
        ChatReader,
        [chunk(reasoning="Hm", reasoning_details=[DETAIL] * 2), *openai_events(REPLY)],
        {"choices": [{"message": {"content": [{"text": "Hi"}], "tool_calls": [CALL]}}]},
    ),
    "responses": (
        ResponsesReader,
        list(item_events(*ITEMS, usage=USAGE)),
        {"status": "completed", "output": ITEMS, "usage": USAGE, "incomplete_details": None},
    ),
    "anthropic": (
        MessagesReader,
        [*block(9, THOUGHT, {"thinking": "m"}), *anthropic_events(REPLY)],
        {"type": "message", "content": [THOUGHT, {"type": "tool_use", "input": {"a": 1}}]},
    ),
}
ODD = [None, True, -1, 1e999, 10**400, "", "error", [], [None], [[]], {}, {"error": 1}]
JUNK = [b"\n", b"\r", b"\n\n", b"data:", b"event: error\n", b"\xff", b"\0", b'"', b"[" * 2000]


def bend(value, dice, rate):
    if dice.random() < rate:
        return dice.choice(ODD)
    if isinstance(value, str) and value != "[DONE]" and dice.random() < rate:
        return value + "\ud800"
    if isinstance(value, dict):
        return {key: bend(item, dice, rate) for key, item in value.items() if dice.random() > rate}
    if isinstance(value, list):
        return [bend(item, dice, rate) for item in value for _ in range(1 + (dice.random() < rate))]
    return value


def damaged_body(events, document, dice):
    if dice.random() < 0.3:
        body = json.dumps(bend(document, dice, 0.1), indent=1).encode()
    else:
        body = b"".join(sse(*(bend(event, dice, 0.02) for event in events)).chunks)
    for _ in range(dice.choice([0, 0, 1, 3])):
        at = dice.randint(0, len(body))
        junk = dice.choice([*JUNK, dice.randbytes(20)])
        body = body[:at] + junk + body[at + dice.choice([0, 1, 50, len(body)]) :]
    return body


def outcome(kind, chunks):
    pieces = []
    reader = kind("tiny", pieces.append)
    try:
        for each in chunks:
            if not reader.done:
                reader._feed(each)
        reply = reader.finish()
    except ModelError as error:
        return type(error)
    assert "".join(pieces) == reply.text
    return reply


def test_damaged_responses_give_a_reply_or_a_model_error(provider):
    kind, events, document = PROTOCOLS[provider]
    dice, replies = seeded(), 0
    for _ in rounds(1000):
        body = damaged_body(events, document, dice)
        cuts = sorted(dice.choices(range(len(body) + 1), k=30))
        chunks = [body[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]

        result = outcome(kind, [body])
        assert outcome(kind, chunks) == result, body
        replies += isinstance(result, ModelReply)
    assert 0.1 < replies / len(rounds(1000)) < 0.9


@pytest.mark.parametrize(
    ("start", "piece"),
    [(b"", b"x"), (b": ", b"x"), (b"data: ", b"["), (b"{", b"x" * 999 + b"\n"), (b"data: ", b"9")],
    ids=["line", "comment", "nesting", "document", "number"],
)
def test_a_piece_without_end_is_a_model_error(provider, start, piece):
    endless = itertools.chain([start], itertools.repeat(piece * (65_536 // len(piece))))

    assert outcome(PROTOCOLS[provider][0], endless) is ModelError


@pytest.mark.parametrize(
    "event",
    [
        {"type": "response.output_item.done", "item": {"type": "message"}},
        {"type": "response.output_item.done", "item": reasoned("e" * 9999)},
        {"type": "response.function_call_arguments.delta", "delta": "x" * 9999},
    ],
    ids=["messages", "reasoning", "arguments"],
)
def test_a_response_without_end_is_a_model_error(event):
    assert outcome(ResponsesReader, itertools.cycle(sse(event).chunks)) is ModelError


def fragment(arguments, index=0):
    return chunk(tool_calls=[{"index": index, "function": {"name": "f", "arguments": arguments}}])


def test_a_huge_index_is_only_a_label():
    call = {"type": "tool_use", "name": "f"}
    streams = {
        ChatReader: [fragment("{}", 10**30), chunk("tool_calls")],
        MessagesReader: [*block(10**30, call), {"type": "message_stop"}],
    }
    for kind, events in streams.items():
        assert [call.name for call in outcome(kind, sse(*events).chunks).tool_calls] == ["f"]


def test_long_arguments_are_not_parsed_again_for_each_fragment():
    """A server that repeats the name leaves it open whether a fragment begins another call."""
    head, blank, tail = fragment('{"a": [' + "1," * 500_000), fragment(" "), fragment("1]}")

    reply = outcome(ChatReader, sse(head, *[blank] * 3000, tail, chunk("tool_calls")).chunks)

    assert len(reply.tool_calls[0].args["a"]) == 500_001


def test_arguments_that_always_seem_to_end_are_a_model_error():
    head, more = sse(fragment('{"a": "' + "x" * 1_000_000), fragment("{}")).chunks

    assert outcome(ChatReader, itertools.chain([head], itertools.repeat(more))) is ModelError
