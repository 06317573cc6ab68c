"""Loopback servers that speak Gemini's and Bedrock's wire formats, and keep their rules.

Each builds its own form of a reply from `text`, `thought` and `call` parts. A request that the
real one would refuse gets a 400 and uses up no reply.
"""

import json
import struct
import zlib

from support.providers import ModelServer, Raw, document, sse

KEY = "dummy-key-0123456789"


class _Server(ModelServer):
    def answer(self, path, body):
        assert path.endswith(self.path)
        self.requests.append(body)
        if fault := next(self.faults(body), None):
            self.rejected.append(fault)
            return self.failure(400, fault)
        reply = self.replies.pop(0) if self.replies else self.failure(400, "No reply is left.")
        return self.reply(self.text(reply)) if isinstance(reply, str) else reply


class Gemini(_Server):
    model, path = "pydantic-ai:google:gemini-3-pro-preview", ":streamGenerateContent"
    too_long = "The input token count (2000000) exceeds the maximum number of tokens allowed (9)."
    cut_off, filtered, malformed = "MAX_TOKENS", "SAFETY", "MALFORMED_FUNCTION_CALL"

    def variables(self):
        return {"GOOGLE_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.url}

    def text(self, text):
        return [{"text": piece} for piece in text.splitlines(keepends=True)]

    def thought(self, text):
        return [{"text": text, "thought": True}]

    def call(self, name, args, signature=None):
        signed = {"thoughtSignature": signature} if signature else {}
        return [{"functionCall": {"name": name, "args": args}, **signed}]

    def reply(self, *parts, stop="STOP"):
        """With no `stop`, the stream just ends."""
        pieces = [piece for part in parts for piece in part]
        events = [{"candidates": [{"content": {"role": "model", "parts": [p]}}]} for p in pieces]
        usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60}
        usage |= {"candidatesTokenCount": 5, "thoughtsTokenCount": 2}
        end = {"candidates": [{"finishReason": stop}], "usageMetadata": usage}
        return sse(*events, *([end] if stop else []))

    def failure(self, status, message):
        return document({"error": {"code": status, "message": message}}, status)

    def faults(self, body):
        calls = []
        for content in body["contents"]:
            parts = content["parts"]
            results = [p["functionResponse"]["name"] for p in parts if "functionResponse" in p]
            if results != [call["functionCall"]["name"] for call in calls]:
                yield "The function response parts must match the function call parts."
            calls = [part for part in parts if "functionCall" in part]
            if calls and "thoughtSignature" not in calls[0]:
                yield "Function call is missing a thought_signature."
            if not parts:
                yield "contents.parts must not be empty."


class Bedrock(_Server):
    model = "pydantic-ai:bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    path = "/converse-stream"
    too_long = "Input is too long for requested model."
    cut_off, filtered, malformed = "max_tokens", "guardrail_intervened", "malformed_tool_use"

    def variables(self):
        return {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_MAX_ATTEMPTS": "1",
        }

    def text(self, text):
        return [{"delta": {"text": piece}} for piece in text.splitlines(keepends=True)]

    def thought(self, text, signature="c2ln"):
        pieces = {"text": text}, {"signature": signature}
        return [{"delta": {"reasoningContent": piece}} for piece in pieces]

    def call(self, name, args):
        text = args if isinstance(args, str) else json.dumps(args)
        start = {"start": {"toolUse": {"toolUseId": "tooluse_1", "name": name}}}
        return [start, *({"delta": {"toolUse": {"input": each}}} for each in (text[:3], text[3:]))]

    def reply(self, *parts, stop="end_turn"):
        """With no `stop`, the stream just ends."""
        frames = [frame("messageStart", {"role": "assistant"})]
        for index, part in enumerate(parts):
            place = {"contentBlockIndex": index}
            for piece in part:
                kind = "contentBlockStart" if "start" in piece else "contentBlockDelta"
                frames.append(frame(kind, place | piece))
            frames.append(frame("contentBlockStop", place))
        if stop:
            usage = {"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 7}
            frames += (
                frame("messageStop", {"stopReason": stop}),
                frame("metadata", {"usage": usage}),
            )
        return Raw(frames, headers={"content-type": "application/vnd.amazon.eventstream"})

    def failure(self, status, message):
        kinds = {400: "Validation", 403: "AccessDenied", 404: "ResourceNotFound", 429: "Throttling"}
        return document({"message": message}, status, x_amzn_errortype=f"{kinds[status]}Exception")

    def faults(self, body):
        calls, role = [], "assistant"
        for message in body["messages"]:
            blocks = message["content"]
            if message["role"] == role:
                yield "A conversation must alternate between user and assistant roles."
            if [b["toolResult"]["toolUseId"] for b in blocks if "toolResult" in b] != calls:
                yield "Expected toolResult blocks for each toolUse block."
            if not blocks or any(not block.get("text", "x").strip() for block in blocks):
                yield "The text field in the ContentBlock object is blank."
            calls = [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]
            if calls and "toolConfig" not in body:
                yield "The toolConfig field must be defined when using toolUse blocks."
            role = message["role"]

        thinks = "thinking" in body.get("additionalModelRequestFields", {})
        *earlier, last = (message["content"][0] for message in body["messages"])
        if thinks and "toolResult" in last and "reasoningContent" not in earlier[-1]:
            yield "Expected `thinking` or `redacted_thinking`, but found `tool_use`."


def frame(name, data, kind="event"):
    """One message of an AWS event stream."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f"!B{len(key)}sBH", len(key), key.encode(), 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    payload = json.dumps(data).encode()
    prelude = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack("!I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack("!I", zlib.crc32(message))
