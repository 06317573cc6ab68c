"""What the scripted model says, and how each provider's protocol streams it."""

import json
from uuid import uuid4

import attrs


@attrs.frozen
class Call:
    """A tool call in the client's own terms. Text `args` are for Codex's free-form tools."""

    name: str
    args: dict | str
    namespace: str | None = None
    id: str = attrs.field(factory=lambda: f"call_{uuid4().hex[:12]}")


@attrs.frozen
class Reply:
    """One answer of the model. A large `input_tokens` makes a client compact its history."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    input_tokens: int = 10


def anthropic_messages(reply):
    blocks = []
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
    for call in reply.calls:
        opening = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.args)}
        blocks.append((opening, delta))

    usage = {"input_tokens": reply.input_tokens, "output_tokens": 1}
    message = {"id": uuid4().hex, "type": "message", "role": "assistant", "model": "scripted"}
    yield _typed("message_start", message={**message, "content": [], "usage": usage})
    for index, (opening, delta) in enumerate(blocks):
        yield _typed("content_block_start", index=index, content_block=opening)
        yield _typed("content_block_delta", index=index, delta=delta)
        yield _typed("content_block_stop", index=index)
    reason = "tool_use" if reply.calls else "end_turn"
    yield _typed("message_delta", delta={"stop_reason": reason}, usage=usage)
    yield _typed("message_stop")


def openai_responses(reply):
    items = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text}]
        items.append({"type": "message", "role": "assistant", "content": content})
    for call in reply.calls:
        item = {"call_id": call.id, "name": call.name, "namespace": call.namespace}
        if isinstance(call.args, str):
            items.append({**item, "type": "custom_tool_call", "input": call.args})
        else:
            items.append({**item, "type": "function_call", "arguments": json.dumps(call.args)})

    response = {"id": uuid4().hex}
    tokens = reply.input_tokens
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    yield _typed("response.created", response=response)
    for index, item in enumerate(items):
        yield _typed("response.output_item.done", output_index=index, item=item)
    yield _typed("response.completed", response={**response, "usage": usage})


def openai_chat(reply):
    def chunk(delta, finish_reason=None, **more):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        body = {"id": "chat", "object": "chat.completion.chunk", "choices": [choice], **more}
        return f"data: {json.dumps(body)}\n\n"

    yield chunk({"role": "assistant", "content": reply.text})
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.args)}
        entry = {"index": index, "id": call.id, "type": "function", "function": function}
        yield chunk({"tool_calls": [entry]})
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": 1}
    yield chunk({}, "tool_calls" if reply.calls else "stop", usage=usage)
    yield "data: [DONE]\n\n"


def gemini_content(reply):
    parts = [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"name": call.name, "args": call.args}} for call in reply.calls]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": reply.input_tokens, "candidatesTokenCount": 1}
    yield f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage})}\n\n"


def _typed(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


PROTOCOLS = {
    "/v1/messages": anthropic_messages,
    "/v1/responses": openai_responses,
    "/v1/chat/completions": openai_chat,
    "/v1beta/models/gemini-2.5-flash:streamGenerateContent": gemini_content,
}
