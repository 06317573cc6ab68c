"""Seeded noise on the hook socket and the executors' socket harms nobody else."""

import contextlib
import copy
import json
import random
import socket

import pytest

from hookstead_launcher import VERSION
from support.rig import Rig, denial, order, shell_payload

JUNK = [None, True, -1, 0.5, 10**30, "", "x", "\0\ud800", [], [[]], ["x"], {}, {"x": None}]

TOOL = {"name": "work", "description": "", "parameters": {"type": "object"}, "uses": ["work"]}
THREAD_CALLS = {
    "emit": {"type": "ping", "data": None},
    "queue_tool": {"name": "absent", "args": {}},
    "force_turn": {"side": "a"},
    "update_state": {"values": {"a": 1}},
    "inject_message": {"message": {"role": "system", "content": "hello"}},
    "get_messages": {
        "limit": 1,
        "offset": 0,
        "order": "asc",
        "include_silent": False,
        "max_depth": 0,
    },
    "schedule_effect": {"name": "mark", "args": {"path": "never"}, "delay_ms": 10**9},
    "cancel_effect": {"id": "x"},
    "run_agent": {"agent": "child", "prompt": "hello", "model": None},
}


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("fuzzed"), "[daemon]\nlease = 600") as rig:
        yield rig


@pytest.fixture
def daemon(target):
    before = len(target.lines)
    yield target
    assert "parrot says no" in target.hook("forbidden")
    assert target.run(target.thread(), "still here")["text"] == "still here"
    assert [line["exception"] for line in target.lines[before:] if "exception" in line] == []


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutated(value, rng):
    """A copy with one part removed, or replaced by junk."""
    value = copy.deepcopy(value)
    holder, key = rng.choice([*places(value)])
    if rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = rng.choice(JUNK)
    return value


def ask(daemon, request):
    with socket.socket(socket.AF_UNIX) as connection, contextlib.chdir(daemon.home / "run"):
        connection.settimeout(30)
        connection.connect("hook.sock")
        with contextlib.suppress(ConnectionError):
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            return b"".join(iter(lambda: connection.recv(65_536), b"")).lstrip(b".")
    return b""


def framed(payload, version=VERSION):
    return f"hookstead {version} claude-code 3 {len(payload)}\nA=b".encode() + payload


def test_a_damaged_request_is_answered_refused_or_closed(daemon):
    rng = random.Random(1)
    whole = framed(json.dumps(shell_payload("ls", "/") | {"session_id": "s"}).encode())
    requests = [b"", b"\n", b"x" * 100_000, b"hookstead 1 codex 0 999999999\n"]
    for _ in range(200):
        at = rng.randrange(rng.choice([40, len(whole)]))
        rest = rng.choice([b"", whole[at:], whole[at + 1 :]])
        requests.append(whole[:at] + rng.randbytes(rng.randrange(3)) + rest)

    words = set()
    for request in requests:
        status, _, body = ask(daemon, request).partition(b"\n")
        assert status in (b"", b"refused", b"answer %d" % len(body)), request
        words.add(status[:6])
    assert words == {b"", b"refuse", b"answer"}


def test_a_command_of_another_version_is_told_what_to_do(daemon):
    reply = ask(daemon, framed(b"{}", version="0.0.0"))
    assert reply.startswith(b"refused\n")
    assert b"hookstead stop" in reply


def test_junk_beside_a_forbidden_command_never_lets_it_through(daemon):
    rng, whole = random.Random(2), shell_payload("forbidden", "/")
    kept = {key: whole.pop(key) for key in ("hook_event_name", "tool_name", "tool_input")}
    for _ in range(60):
        payload = json.dumps(mutated(whole, rng) | kept).encode()
        assert denial(ask(daemon, framed(payload)).partition(b"\n")[2]), payload


def hello(agent, points=()):
    capability = {"id": "own", "tools": [TOOL], "hooks": [{"at": "before", "scope": "turn"}]}
    manifest = {"agent": agent, "schemaVersion": 1, "sides": [{}], "capabilities": [capability]}
    published = {"manifest": manifest, "points": [*points], "wantsThread": []}
    return {"type": "hello", "name": "by-hand", "schemaVersion": 1, "agents": [published]}


def exchange(socket, *messages):
    for message in messages:
        socket.send(json.dumps(message))
    return json.loads(socket.recv(10))


def test_a_damaged_hello_is_welcomed_or_rejected(daemon):
    rng, replies = random.Random(3), set()
    for number in range(60):
        with daemon.socket("/executors") as socket:
            replies.add(exchange(socket, mutated(hello(f"odd{number}"), rng))["type"])

    assert replies == {"welcome", "rejected"}
    assert all(isinstance(agent["id"], str) for agent in daemon.get("/agents"))
    assert daemon.http.post("/threads", json={"agent": "absent"}).status_code == 404


def test_a_damaged_result_ends_its_turn_without_a_crash(daemon):
    rng = random.Random(4)
    whole = {"answers": [["own", "patch", {"instructions": ["x"]}, 1.0, True]], "calls": 1}
    misplaced = {"answers": [["own", "rewrite", {"args": {}}, 1.0, True]], "calls": 1}

    with daemon.socket("/executors") as socket:
        exchange(socket, hello("answerer", ["turn.before"]))
        for value in [*JUNK, misplaced, *(mutated(whole, rng) for _ in range(30))]:
            thread = daemon.thread("answerer")
            turn = daemon.send(thread, "hello")
            lease = exchange(socket)["lease"]
            socket.send(json.dumps({"type": "result", "lease": lease, "value": value}))

            allowed = {"blocked"} if value in [*JUNK, misplaced] else {"blocked", "completed"}
            assert daemon.ended(thread, turn)["status"] in allowed, value


def test_damaged_thread_calls_leave_the_journal_readable(daemon):
    rng = random.Random(5)
    with daemon.socket("/executors") as socket:
        exchange(socket, hello("caller"))
        thread = daemon.thread("caller")
        turn = daemon.send(thread, order("work"))
        lease = exchange(socket)["lease"]
        address = {"type": "thread", "lease": lease, "plugin": "own", "nth": "0"}

        for number in range(1, 301):
            operation = rng.choice([*THREAD_CALLS])
            call = mutated({"operation": operation, "args": THREAD_CALLS[operation]}, rng)
            socket.send(json.dumps(address | call | {"request": -number}))
            reply = exchange(
                socket, address | {"operation": "flush", "args": {}, "request": number}
            )
            while reply.get("request") != number:
                reply = exchange(socket)
        result = {"status": "success", "result": "survived"}
        socket.send(json.dumps({"type": "result", "lease": lease, "value": result}))
        assert daemon.ended(thread, turn)["status"] == "completed"

    assert "survived" in daemon.texts(thread)
    assert all(isinstance(event["eventType"], str) for event in daemon.events(thread, "event"))
