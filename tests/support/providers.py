"""A loopback server that speaks the three model protocols, and is as strict as the real ones.

    with ModelServer(calls(("shell", {"command": "ls"})), "Done.") as server:
        ...  # Use server.config for a Host, or server.environ for a process.
    assert server.rejected == []

A reply is a string, a `ModelReply` or a `Raw` response. Once they are used up, the server answers
with `default`. A malformed request gets a 400 and uses up no reply.
"""

import contextlib
import itertools
import json
import re
import socket
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from attrs import evolve, field, frozen

from hookstead import Message, ModelReply, ModelRequest

KEY = "sk-test-0123456789abcdef"
NAME = r"[A-Za-z0-9_-]{1,64}"


@frozen
class Raw:
    """A response, chunk by chunk. With `drop`, the connection is cut before its proper end."""

    chunks: Iterable[bytes]
    status: int = 200
    headers: dict = field(factory=dict)
    drop: bool = False


def sse(*events, **options):
    """A stream of events, each JSON data or a string to send as it is."""
    texts = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return Raw([f"data: {text}\n\n".encode() for text in texts], **options)


def document(body, status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw([json.dumps(body).encode()], status, {"content-type": "application/json", **headers})


def failure(status, message="Something broke.", **headers):
    return document({"error": {"message": message}}, status, **headers)


class ModelServer(ThreadingHTTPServer):
    def __init__(self, *replies, default=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies = list(replies)
        self.default = failure(400, "No reply is left.") if default is None else default
        self.requests = []  # The JSON bodies.
        self.paths = []
        self.headers = []
        self.rule = lambda body: None  # A test's own rule: it returns a response to refuse with.
        self.rejected = []  # Why each malformed request was refused.
        self.connections = []

        self.url = f"http://127.0.0.1:{self.server_port}"
        urls = {"openai": f"{self.url}/v1", "anthropic": self.url}
        self.config = {"plugins": {name: {"base_url": url} for name, url in urls.items()}}
        self.environ = {f"{name.upper()}_BASE_URL": url for name, url in urls.items()}
        self.environ |= {f"{name.upper()}_API_KEY": KEY for name in urls}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def answer(self, path, body):
        if path not in PROTOCOLS:
            return failure(404, f"There is no {path}.")
        faults, events = PROTOCOLS[path]
        self.requests.append(body)
        self.paths.append(path)
        if refusal := self.rule(body):
            return refusal
        if fault := next(faults(body), None):
            self.rejected.append(fault)
            return failure(400, fault)

        reply = self.replies.pop(0) if self.replies else self.default
        if isinstance(reply, Raw):
            return reply
        reply = ModelReply(reply) if isinstance(reply, str) else reply
        return sse(*events(reply, f"call_{len(self.requests)}"))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])).decode())
        self.server.headers.append(self.headers)
        response = self.server.answer(self.path.partition("?")[0], body)

        self.send_response(response.status)
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in filter(None, response.chunks):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if response.drop:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def _pieces(text):
    size = max(5, len(text) // 20)
    return [text[start : start + size] for start in range(0, len(text), size)]


def chunk(finish_reason=None, **delta):
    """One event of a chat completion."""
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def openai_events(reply, prefix="call"):
    yield chunk(role="assistant", content="")
    yield from (chunk(content=piece) for piece in _pieces(reply.text))
    for index, call in enumerate(reply.tool_calls):
        head = {"index": index, "id": call.id or f"{prefix}_{index}", "type": "function"}
        yield chunk(tool_calls=[{**head, "function": {"name": call.name, "arguments": ""}}])
        for piece in _pieces(json.dumps(call.args)):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield chunk("tool_calls" if reply.tool_calls else "stop")
    yield {"choices": [], "usage": _usage(reply.usage, "prompt_tokens", "completion_tokens")}
    yield "[DONE]"


def _usage(usage, read, written):
    details = {"cached_tokens": usage.cached_tokens}
    return {read: usage.input_tokens, written: usage.output_tokens, f"{read}_details": details}


def said(text, **fields):
    """A message item of the Responses API."""
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": content, **fields}


def called(name, arguments="{}", call_id="call"):
    item = {"type": "function_call", "id": "fc_1", "call_id": call_id}
    return {**item, "name": name, "arguments": arguments}


def reasoned(encrypted, *summary):
    parts = [{"type": "summary_text", "text": text} for text in summary]
    return {"type": "reasoning", "id": "rs_1", "summary": parts, "encrypted_content": encrypted}


def item_events(*items, status="completed", **response):
    """The events of one response that has these items."""
    yield {"type": "response.created", "response": {"status": "in_progress", "error": None}}
    for item in items:
        yield {"type": "response.output_item.added", "item": {"type": item["type"]}}
        for part in item.get("content", ()):
            for piece in _pieces(part["text"]):
                yield {"type": "response.output_text.delta", "delta": piece}
        for piece in _pieces(item.get("arguments", "")):
            yield {"type": "response.function_call_arguments.delta", "delta": piece}
        yield {"type": "response.output_item.done", "item": item}
    response |= {"status": status, "output": list(items)}
    yield {"type": f"response.{status}", "response": response}


def responses_events(reply, prefix="call"):
    items = [said(reply.text)] if reply.text else []
    for index, call in enumerate(reply.tool_calls):
        items.append(called(call.name, json.dumps(call.args), call.id or f"{prefix}_{index}"))
    return item_events(*items, usage=_usage(reply.usage, "input_tokens", "output_tokens"))


def block(index, start, *deltas):
    """The events of one content block of the Messages API."""
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": each} for each in deltas)
    yield {"type": "content_block_stop", "index": index}


def ending(stop_reason, **usage):
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
    yield {"type": "message_stop"}


def anthropic_events(reply, prefix="call"):
    usage = {"input_tokens": reply.usage.input_tokens}
    yield {"type": "message_start", "message": {"role": "assistant", "usage": usage}}
    yield {"type": "ping"}
    if reply.text:
        deltas = ({"type": "text_delta", "text": piece} for piece in _pieces(reply.text))
        yield from block(0, {"type": "text", "text": ""}, *deltas)
    for index, call in enumerate(reply.tool_calls, start=bool(reply.text)):
        start = {"type": "tool_use", "id": call.id or f"{prefix}_{index}", "name": call.name}
        pieces = _pieces(json.dumps(call.args))
        deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in pieces)
        yield from block(index, {**start, "input": {}}, *deltas)
    stop_reason = "tool_use" if reply.tool_calls else "end_turn"
    yield from ending(stop_reason, output_tokens=reply.usage.output_tokens)


def openai_faults(body):
    """The rules of OpenAI, and those of the chat templates that local servers apply."""
    messages = body["messages"]
    roles = [message["role"] for message in messages]
    yield from _order_faults(roles[1:] if roles[:1] == ["system"] else roles)
    if body.get("tools") == []:
        yield "tools must not be empty"

    calls = [call for message in messages for call in message.get("tool_calls", ())]
    yield from _call_faults([(c["id"], c["function"]["name"]) for c in calls], r".{1,40}")
    if any(not isinstance(call["function"]["arguments"], str) for call in calls):
        yield "arguments must be a string"

    unanswered = []
    for message in messages:
        if not (message.get("content") or message.get("tool_calls")):
            yield "a message must have content"
        if message["role"] != "user" and not isinstance(message.get("content", ""), str):
            yield "only a user message can have images"
        if message["role"] != "tool":
            if unanswered:
                break
            unanswered = [call["id"] for call in message.get("tool_calls", ())]
        elif message["tool_call_id"] in unanswered:
            unanswered.remove(message["tool_call_id"])
        else:
            yield "a tool message must answer a call just before it"
    if unanswered:
        yield f"calls have no result: {unanswered}"


def responses_faults(body):
    chat_only = {"messages", "max_tokens", "max_completion_tokens", "reasoning_effort", "seed"}
    for name in body.keys() & {*chat_only, "response_format", "verbosity"}:
        yield f"Unknown parameter: '{name}'."
    if "include_usage" in body.get("stream_options", ()):
        yield "Unknown parameter: 'stream_options.include_usage'."
    if any("name" not in tool for tool in body.get("tools", ())):
        yield "a tool must have a name"

    items = body["input"]
    calls = [item for item in items if item.get("type") == "function_call"]
    yield from _call_faults([(call["call_id"], call["name"]) for call in calls], r".{1,64}")

    unanswered = []
    for item, following in itertools.zip_longest(items, items[1:], fillvalue={}):
        if "id" in item and body.get("store") is False:
            yield f"the item {item['id']} is not stored"
        match item.get("type", "message"):
            case "function_call":
                unanswered.append(item["call_id"])
            case "function_call_output" if item["call_id"] in unanswered:
                unanswered.remove(item["call_id"])
            case "reasoning" if item.get("encrypted_content") and "summary" in item:
                kind = following.get("role") or following.get("type")
                if kind not in ("assistant", "function_call", "reasoning"):
                    yield "a reasoning item must be followed by what it led to"
            case "message" if item["content"]:
                pass
            case _:
                yield f"bad item: {item}"
    if unanswered:
        yield f"calls have no result: {unanswered}"


def anthropic_faults(body):
    messages = body["messages"]
    yield from _order_faults([message["role"] for message in messages])
    if "max_tokens" not in body:
        yield "max_tokens is required"

    calls = [b for message in messages for b in message["content"] if b["type"] == "tool_use"]
    yield from _call_faults([(call["id"], call["name"]) for call in calls], NAME)
    if calls and not body.get("tools"):
        yield "a history with calls must define tools"

    unanswered = []
    for message in messages:
        blocks = message["content"]
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            yield "content must not be blank"
        if any(b["type"] == "thinking" and not b.get("signature") for b in blocks):
            yield "thinking must be signed"
        if any(b.get("is_error") and not b.get("content") for b in blocks):
            yield "an error result must have content"
        results = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
        if sorted(results) != sorted(unanswered):
            yield f"the results {results} do not match the calls {unanswered}"
        if any(b["type"] != "tool_result" for b in blocks[: len(results)]):
            yield "results must come first in their message"
        unanswered = [b["id"] for b in blocks if b["type"] == "tool_use"]


def _order_faults(roles):
    if roles[:1] != ["user"] or roles[-1] == "assistant":
        yield "the user must speak first, and the assistant not last"
    if "system" in roles:
        yield "a system message must come first"
    if any(a == b != "tool" for a, b in itertools.pairwise(roles)):
        yield "roles must alternate"


def _call_faults(calls, id_pattern):
    if len({id for id, _ in calls}) < len(calls):
        yield "call ids must be unique"
    for id, name in calls:
        if not (re.fullmatch(id_pattern, id) and re.fullmatch(NAME, name)):
            yield f"bad call id or name: {id!r}, {name!r}"


PROTOCOLS = {
    "/v1/chat/completions": (openai_faults, openai_events),
    "/v1/responses": (responses_faults, responses_events),
    "/v1/messages": (anthropic_faults, anthropic_events),
}


def request(*messages, **fields):
    """A `ModelRequest`; with no messages, a greeting."""
    return ModelRequest(messages=messages or (Message("user", "Hello."),), **fields)


def request_after(reply, **changes):
    """The request that follows a reply, once its calls have run."""
    calls = tuple(evolve(call, id=f"new_{n}") for n, call in enumerate(reply.tool_calls))
    answer = Message("assistant", reply.text, tool_calls=calls, provider_data=reply.provider_data)
    results = [Message("tool", "ok", call_id=call.id) for call in calls]
    asked = Message("user", "Hello.")
    return request(asked, evolve(answer, **changes), *(results or [asked]))
