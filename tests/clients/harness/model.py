"""A model server on loopback that plays a script and remembers what it was asked."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import attrs

from .replies import PROTOCOLS, Call, Reply

LAST_WORD = Reply("Done.")


@attrs.frozen
class Request:
    """What a client sent to the model. `"words" in request` searches all of its text."""

    body: dict

    def __contains__(self, words):
        return any(words in text for text in _strings(self.body))


class ScriptedModel:
    """Answers with each scripted reply in turn, and with "Done." once there are none left."""

    def __init__(self):
        self.requests = []
        self.summary = LAST_WORD
        """The answer to a request for a title or a summary."""
        self._scripts = {"": deque()}
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def play(self, *replies, prompt=""):
        """Queue replies: each is a text, a `Call`, a list of parallel calls or a `Reply`.

        A sub-agent runs beside its parent, so it needs a script of its own: with `prompt`,
        the replies go only to conversations in which the user said those words.
        """
        self._scripts.setdefault(prompt, deque()).extend(map(_as_reply, replies))

    def saw(self, words):
        return any(words in request for request in self.requests)

    def answer(self, body):
        with self._lock:
            self.requests.append(Request(body))
            # Titles and summaries are asked for without tools, and must not use up the script.
            # Interactive Codex offers tools for a title too, but wants its answer in a schema.
            if not _offers_tools(body) or "format" in body.get("text", {}):
                return self.summary
            said = "\n".join(_user_text(body))
            script = self._scripts[max((key for key in self._scripts if key in said), key=len)]
            return script.popleft() if script else LAST_WORD


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        protocol = PROTOCOLS.get(urlsplit(self.path).path)
        if protocol is None:
            self.send_error(404)
            return

        stream = "".join(protocol(self.server.model.answer(json.loads(body)))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream)

    def log_message(self, format, *args):
        """Keep the access log out of the tests' output."""


def _as_reply(reply):
    match reply:
        case str():
            return Reply(reply)
        case Call():
            return Reply(calls=(reply,))
        case list():
            return Reply(calls=tuple(reply))
    return reply


def _offers_tools(body):
    # For models that call tools from a script, Codex lists them in an item of the input.
    return any(part.get("tools") for part in [body, *body.get("input", [])])


def _user_text(body):
    for message in body.get("messages") or body.get("contents") or body["input"]:
        if message.get("role") != "user":
            continue
        content = message["parts"] if "parts" in message else message["content"]
        # Anthropic's tool results also come from the user, but have no "text" of their own.
        yield from [content] if isinstance(content, str) else (p.get("text", "") for p in content)


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
