"""Seeded noise on the hook socket and the executors' socket harms nobody else."""

import contextlib
import copy
import json
import socket

import pytest

from hookstead_launcher import MAX_PAYLOAD, VERSION
from support.fuzzing import capped, rounds, seeded
from support.rig import Rig, denial, order, shell_payload

JUNK = [None, True, -1, 0.5, 10**30, "", "x", "\0\ud800", [], [[]], ["x"], {}, {"x": None}]
JUNK += [10**400, "x" * 100_000, json.loads("[" * 300 + "]" * 300)]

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
    with capped(target.process.pid):
        yield target
    assert "parrot says no" in target.hook("forbidden")
    assert target.run(target.thread(), "still here")["text"] == "still here"
    assert [line["exception"] for line in target.lines[before:] if "exception" in line] == []


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutated(value, dice):
    """A copy with one part removed, or replaced by junk."""
    value = copy.deepcopy(value)
    holder, key = dice.choice([*places(value)])
    if dice.random() < 0.15:
        del holder[key]
    else:
        holder[key] = dice.choice(JUNK)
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
    dice = seeded()
    whole = framed(json.dumps(shell_payload("ls", "/") | {"session_id": "s"}).encode())
    requests = [b"", b"\n", b"x" * 100_000, b"hookstead 1 codex 0 999999999\n"]
    for _ in rounds(200):
        at = dice.randrange(dice.choice([40, len(whole)]))
        rest = dice.choice([b"", whole[at:], whole[at + 1 :]])
        requests.append(whole[:at] + dice.randbytes(dice.randrange(3)) + rest)

    words = set()
    for request in requests:
        status, _, body = ask(daemon, request).partition(b"\n")
        assert status in (b"", b"refused", b"answer %d" % len(body)), request
        words.add(status[:6])
    assert words == {b"", b"refuse", b"answer"}


def test_lengths_that_are_only_promised_take_no_memory(daemon):
    head = f"hookstead {VERSION} codex 9999999 {MAX_PAYLOAD}\n".encode()
    with contextlib.ExitStack() as stack, contextlib.chdir(daemon.home / "run"):
        for _ in range(50):
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect("hook.sock")
            connection.sendall(head)

        assert "parrot says no" in daemon.hook("forbidden")


@pytest.mark.parametrize("text", ["[" * 10**6, "9" * 10**6], ids=["nesting", "number"])
def test_json_that_is_too_much_for_python_is_turned_down(daemon, text):
    assert b"hookstead" in ask(daemon, framed(text.encode()))
    with daemon.socket("/executors") as socket:
        socket.send(text)
        assert json.loads(socket.recv(10))["type"] == "rejected"


def test_a_command_of_another_version_is_told_what_to_do(daemon):
    reply = ask(daemon, framed(b"{}", version="0.0.0"))
    assert reply.startswith(b"refused\n")
    assert b"hookstead stop" in reply


def test_junk_beside_a_forbidden_command_never_lets_it_through(daemon):
    dice, whole = seeded(), shell_payload("forbidden", "/")
    kept = {key: whole.pop(key) for key in ("hook_event_name", "tool_name", "tool_input")}
    for _ in rounds(60):
        payload = json.dumps(mutated(whole, dice) | kept).encode()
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
    dice, replies = seeded(), set()
    for number in rounds(60):
        with daemon.socket("/executors") as socket:
            replies.add(exchange(socket, mutated(hello(f"odd{number}"), dice))["type"])

    assert replies == {"welcome", "rejected"}
    assert all(isinstance(agent["id"], str) for agent in daemon.get("/agents"))
    assert daemon.http.post("/threads", json={"agent": "absent"}).status_code == 404


def test_a_damaged_result_ends_its_turn_without_a_crash(daemon):
    dice = seeded()
    whole = {"answers": [["own", "patch", {"instructions": ["x"]}, 1.0, True]], "calls": 1}
    misplaced = {"answers": [["own", "rewrite", {"args": {}}, 1.0, True]], "calls": 1}

    with daemon.socket("/executors") as socket:
        exchange(socket, hello("answerer", ["turn.before"]))
        for value in [*JUNK, misplaced, *(mutated(whole, dice) for _ in rounds(30))]:
            thread = daemon.thread("answerer")
            turn = daemon.send(thread, "hello")
            lease = exchange(socket)["lease"]
            socket.send(json.dumps({"type": "result", "lease": lease, "value": value}))

            allowed = {"blocked"} if value in [*JUNK, misplaced] else {"blocked", "completed"}
            assert daemon.ended(thread, turn)["status"] in allowed, value


def test_damaged_thread_calls_leave_the_journal_readable(daemon):
    dice = seeded()
    with daemon.socket("/executors") as socket:
        exchange(socket, hello("caller"))
        thread = daemon.thread("caller")
        turn = daemon.send(thread, order("work"))
        lease = exchange(socket)["lease"]
        address = {"type": "thread", "lease": lease, "plugin": "own", "nth": "0"}

        for number in (each + 1 for each in rounds(300)):
            operation = dice.choice([*THREAD_CALLS])
            call = mutated({"operation": operation, "args": THREAD_CALLS[operation]}, dice)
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
