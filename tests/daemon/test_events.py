"""Events on WebSockets."""

import json
import socket as sockets
import time

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from support.daemon import eventually
from support.rig import order, until


def stored(events):
    return [e for e in events if "cursor" in e and e["type"] != "server.connected"]


def test_emit_arrives_in_its_documented_shape(daemon):
    thread = daemon.thread()
    with daemon.socket(f"/threads/{thread}/events") as socket:
        daemon.send(thread, order("shout", type="progress", data={"done": 1}))
        daemon.send(thread, order("shout", type="bare"))
        first, second = until(socket, "event")[-1], until(socket, "event")[-1]

    assert first.keys() == {"type", "eventType", "data", "timestamp", "thread", "cursor"}
    assert (first["eventType"], first["data"], first["thread"]) == ("progress", {"done": 1}, thread)
    assert (second["eventType"], second["data"]) == ("bare", None)
    assert first["timestamp"] == pytest.approx(time.time(), abs=600)


def test_text_streams_between_the_prompt_and_the_stored_answer(daemon):
    thread, text = daemon.thread(), "The quick brown fox jumps over the lazy dog."
    with daemon.socket(f"/threads/{thread}/events") as socket:
        until(socket, "server.connected")
        for _ in range(10):
            daemon.send(thread, text)
            events = [e for e in until(socket, "turn.ended") if e["type"].startswith("message.")]

            prompt, *parts, answer = events
            assert (prompt["message"]["role"], answer["message"]["role"]) == ("user", "assistant")
            assert "".join(part["delta"] for part in parts) == text
            assert {part["messageId"] for part in parts} == {answer["message"]["id"]}


def test_a_listener_hears_its_own_thread_or_all(daemon):
    ours, theirs = daemon.thread(), daemon.thread()
    with daemon.socket(f"/threads/{ours}/events") as one, daemon.socket("/events") as every:
        daemon.run(theirs, "theirs")
        daemon.send(ours, "ours")

        assert {event["thread"] for event in until(one, "turn.ended")} == {ours}
        for thread in (theirs, ours):
            assert until(every, "turn.ended")[-1]["thread"] == thread


def test_reconnecting_after_every_event_misses_none_and_repeats_none(daemon):
    thread, heard, cursor = daemon.thread(), [], 0
    for number in range(3):
        daemon.send(thread, order("shout", type=str(number)))

    while sum(event["type"] == "turn.ended" for event in heard) < 3:
        with daemon.socket(f"/threads/{thread}/events?cursor={cursor}") as socket:
            heard += eventually(lambda: stored([json.loads(socket.recv(30))]))
            cursor = heard[-1]["cursor"]

    assert heard == daemon.events(thread)


def test_the_greeting_has_a_cursor_for_a_listener_that_has_heard_nothing(daemon):
    thread = daemon.thread()
    daemon.run(thread, "before")
    with daemon.socket(f"/threads/{thread}/events") as socket:
        (hello,) = until(socket, "server.connected")
    daemon.run(thread, "meanwhile")

    with daemon.socket(f"/threads/{thread}/events?cursor={hello['cursor']}") as socket:
        assert until(socket, "turn.ended")[-1]["text"] == "meanwhile"


def test_a_cursor_from_another_journal_does_not_silence_the_stream(daemon):
    thread = daemon.thread()
    with daemon.socket(f"/threads/{thread}/events?cursor={10**15}") as socket:
        until(socket, "server.connected")
        daemon.run(thread, "heard")
        assert eventually(lambda: stored([json.loads(socket.recv(5))]))


def test_a_turn_in_another_process_is_heard(daemon):
    thread = daemon.thread()
    with daemon.socket(f"/threads/{thread}/events") as socket:
        done = daemon.cli("run", "--agent", "bird", "--thread", thread, order("shout", type="far"))
        assert done.returncode == 0, done.stderr
        events = stored(until(socket, "turn.ended"))

    assert events == daemon.events(thread)[1:]
    assert "far" in [event.get("eventType") for event in events]
    assert daemon.run(thread, "and here")["status"] == "completed"


def test_deleting_a_thread_is_announced(daemon):
    thread = daemon.thread()
    with daemon.socket(f"/threads/{thread}/events") as socket:
        daemon.http.delete(f"/threads/{thread}")
        assert until(socket, "session.deleted")[-1]["thread"] == thread


def test_a_listener_that_does_not_read_is_dropped_and_can_catch_up(daemon):
    thread, raw = daemon.thread(), sockets.socket()
    eventually(lambda: daemon.metric("hookstead_listeners") == 0)
    raw.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 4096)
    raw.connect(("127.0.0.1", daemon.port))
    heard, sent = [], 0

    with daemon.socket(f"/threads/{thread}/events", sock=raw, max_queue=1) as slow:
        cursor = until(slow, "server.connected")[0]["cursor"]
        while daemon.metric("hookstead_listeners"):
            sent += 1
            assert sent < 40, "it is buffered without end"
            daemon.post(f"/threads/{thread}/endpoints/flood", size=2_000_000)
        with pytest.raises(ConnectionClosed):
            heard.extend(json.loads(slow.recv(30))["cursor"] for _ in range(sent))

    with daemon.socket(f"/threads/{thread}/events?cursor={max([cursor, *heard])}") as socket:
        heard += [until(socket, "event")[-1]["cursor"] for _ in range(sent - len(heard))]
    assert len({*heard}) == sent
    daemon.http.delete(f"/threads/{thread}")


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [("/threads/absent/events", 404, b"no thread"), ("/events?cursor=-1", 400, b"cursor must")],
)
def test_a_bad_subscription_is_refused_with_its_cause(daemon, path, status, cause):
    with pytest.raises(InvalidStatus) as refusal, daemon.socket(path):
        pass
    assert refusal.value.response.status_code == status
    assert cause in refusal.value.response.body
