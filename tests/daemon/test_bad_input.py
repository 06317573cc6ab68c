"""Bad requests get a 4xx that names the cause, and change nothing."""

import http.client
import json

import pytest

from support.payloads import denial

MESSAGES = "/threads/THREAD/messages"
EFFECTS = "/threads/THREAD/effects"


@pytest.fixture(scope="module")
def thread(daemon):
    return daemon.thread()


def nested(levels):
    return '{"content": "x", "info": {"a": ' + "[" * levels + "]" * levels + "}}"


BODIES = {
    "empty": (MESSAGES, "", 400, "Not valid JSON"),
    "cut off": (MESSAGES, '{"content": "x', 400, "Not valid JSON"),
    "not UTF-8": (MESSAGES, b'{"content": "\xff"}', 400, "Not valid JSON"),
    "a list": (MESSAGES, "[]", 400, "expected a table"),
    "no content": (MESSAGES, "{}", 400, "content: missing"),
    "wrong type": (MESSAGES, '{"content": 5}', 400, "content: expected a string"),
    "text for a flag": (MESSAGES, '{"content": "", "confirm": "no"}', 400, "confirm: expected"),
    "unknown key": (MESSAGES, '{"contnet": "x"}', 400, "Did you mean 'content'"),
    "snake case": (MESSAGES, '{"content": "", "idempotency_key": "k"}', 400, "'idempotencyKey'"),
    "NaN": (MESSAGES, '{"content": "", "info": {"a": NaN}}', 400, "not JSON"),
    "huge number": (MESSAGES, '{"content": %s}' % ("9" * 5000), 400, "digits"),
    "deep": (MESSAGES, nested(70), 400, "64 levels"),
    "very deep": (MESSAGES, nested(100_000), 400, "64 levels"),
    "long": (MESSAGES, json.dumps({"content": "x" * 4_000_001}), 400, "4,000,000"),
    "unknown model": (MESSAGES, '{"content": "", "model": "parot:x"}', 4, "parrot"),
    "unknown thread": ("/threads/absent/messages", '{"content": ""}', 404, "no thread"),
    "odd thread": ("/threads/%00%ff/cancel", "", 404, "no thread"),
    "unknown agent": ("/threads", '{"agent": "brid"}', 404, "Did you mean 'bird'"),
    "surrogate agent": ("/threads", r'{"agent": "\ud800"}', 404, "no agent"),
    "bad id": ("/threads", '{"id": "../x"}', 400, "cannot name a thread"),
    "child's id": ("/threads", '{"id": "a~b"}', 400, "sub-agent"),
    "another agent's id": ("/threads", '{"id": "THREAD"}', 400, "is for the agent"),
    "NUL in cwd": ("/threads", r'{"cwd": "/\u0000"}', 400, "cwd must"),
    "surrogate in cwd": ("/threads", r'{"cwd": "/\ud800"}', 400, "cwd must"),
    "unknown effect": (EFFECTS, '{"name": "mrak"}', 404, "Did you mean 'mark'"),
    "effect's arguments": (EFFECTS, '{"name": "mark"}', 400, "path: missing"),
    "negative delay": (EFFECTS, '{"name": "mark", "delayMs": -1}', 400, "whole number from 0"),
    "unknown endpoint": ("/threads/THREAD/endpoints/shuot", "", 404, "Did you mean 'shout'"),
    "endpoint's arguments": ("/threads/THREAD/endpoints/shout", '{"type": 1}', 400, "type: "),
    "unknown approval": ("/approvals/absent", '{"approved": true}', 404, "No approval"),
    "unknown client": ("/hooks/vim", "{}", 400, "claude-code"),
    "unknown route": ("/thread", "", 404, "/openapi.json"),
    "wrong method": ("/status", "", 405, "/openapi.json"),
}


@pytest.mark.parametrize("case", BODIES)
def test_a_bad_body_or_id(daemon, thread, case):
    path, body, status, cause = BODIES[case]
    body = body.replace("THREAD", thread) if isinstance(body, str) else body
    response = daemon.http.post(path.replace("THREAD", thread), content=body)

    assert str(response.status_code).startswith(str(status)), response.text
    assert cause in response.json()["error"]
    assert [event["type"] for event in daemon.events(thread)] == ["session.created"]


@pytest.mark.parametrize(
    "query",
    [
        "limit=-1",
        "limit=1001",
        "limit=ten",
        "limit=%D9%A1",
        f"offset={10**30}",
        "order=up",
        "includeSilent=1",
        "maxDepth=101",
    ],
)
def test_a_bad_query(daemon, thread, query):
    response = daemon.http.get(f"/threads/{thread}/messages?{query}")
    assert response.status_code == 400
    assert query.partition("=")[0] in response.json()["error"]


def test_odd_text_is_stored_as_text(daemon):
    thread = daemon.thread()
    body = (
        r'{"content": "a\u0000\ud800\u001b[2J", "info": {"\ud800": 1}, "idempotencyKey": "\ud800"}'
    )
    turn = daemon.http.post(f"/threads/{thread}/messages", content=body).json()["turn"]

    assert daemon.ended(thread, turn)["text"] == "a\0?\x1b[2J"
    assert daemon.get("/threads", search="\0' OR 1=1 --") == []


def announce(daemon, path, size):
    """Say that a body is coming, and send none of it."""
    connection = http.client.HTTPConnection("127.0.0.1", daemon.port, timeout=30)
    try:
        connection.request("POST", path, headers=daemon.headers | {"Content-Length": str(size)})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def test_a_large_body_is_refused_before_it_is_read(daemon):
    status, text = announce(daemon, "/threads", 8_000_001)
    assert status == 413
    assert "8,000,000 bytes" in text


def test_a_large_body_of_unknown_length_is_refused(daemon):
    chunks = (b" " * 1_000_000 for _ in range(9))
    assert daemon.http.post("/threads", content=chunks).status_code == 413


def test_a_large_hook_payload_is_a_denial_since_an_error_would_let_the_call_run(daemon):
    status, text = announce(daemon, "/hooks/claude-code", 32_000_001)
    assert status == 200
    assert "32,000,000 bytes" in denial(text)


@pytest.mark.parametrize("host", ["127.0.0.1:99999", "127.0.0.1:x", "[::1", "", "localhost:-1"])
def test_a_malformed_host(daemon, host):
    response = daemon.http.get("/", headers={"Host": host, "Authorization": ""})
    assert 400 <= response.status_code < 500
