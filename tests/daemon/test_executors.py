"""An agent that another process serves behaves as a local one does."""

import json
import threading
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from support.daemon import eventually
from support.images import png
from support.rig import Executor, order


class Relay:
    """Stands between an executor and the daemon, and keeps what passes."""

    def __init__(self, daemon):
        self.daemon, self.messages = daemon, []
        self.server = serve(self._join, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self.server.socket.getsockname()[1]}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def _join(self, executor):
        with self.daemon.socket("/executors") as daemon:
            threading.Thread(target=self._copy, args=(daemon, executor), daemon=True).start()
            self._copy(executor, daemon)

    def _copy(self, source, target):
        try:
            for text in source:
                self.messages.append(json.loads(text))
                target.send(text)
        except ConnectionClosed:
            pass


@pytest.fixture(scope="module")
def relay(daemon):
    relay = Relay(daemon)
    yield relay
    relay.server.shutdown()


@pytest.fixture(scope="module")
def executor(daemon, relay, tmp_path_factory):
    executor = Executor(daemon, tmp_path_factory.mktemp("executor"), "shop", url=relay.url)
    try:
        yield executor.joined()
    finally:
        executor.kill()


@pytest.fixture
def thread(daemon, executor):
    return daemon.thread("shop")


def results(daemon, thread):
    return [(event["status"], event["result"]) for event in daemon.events(thread, "tool.ended")]


def test_its_agents_and_their_manifests_are_published(daemon, executor):
    remote = {agent["id"] for agent in daemon.get("/agents") if agent["remote"]}
    assert {"shop", "shop-ten", executor.name} <= remote
    first = daemon.get("/agents/shop-ten/manifest")["capabilities"][-1]
    assert first["hooks"] == [{"at": "before", "scope": "step"}]


def test_ten_capabilities_at_a_point_take_one_round_trip(daemon, executor, relay):
    thread, before = daemon.thread("shop-ten"), len(relay.messages)
    assert daemon.run(thread, "hello")["status"] == "completed"

    action, result = [m for m in relay.messages[before:] if m["type"] != "renew"]
    assert (action["kind"], action["at"], action["scope"]) == ("hook", "before", "step")
    assert action["capabilityIds"] == [f"part{n}" for n in range(10)]
    assert (result["type"], result["lease"]) == ("result", action["lease"])
    state = {k: v for e in daemon.events(thread, "session.updated") for k, v in e["state"].items()}
    assert state == {f"part{n}": n for n in range(10)}


@pytest.mark.parametrize(
    ("word", "status", "text"),
    [
        ("", "success", "PID"),
        ("old", "success", "PIDnew"),
        ("amend", "success", "amended"),
        ("deny", "denied", "not here"),
        ("raise", "denied", "the judge is ill"),
    ],
)
def test_its_tools_run_there_under_its_hooks(daemon, executor, thread, word, status, text):
    daemon.run(thread, order("where", word=word))

    ((found, result),) = results(daemon, thread)
    assert found == status
    assert text.replace("PID", str(executor.pid)) in result


def test_images_and_usage_reach_it_and_come_back(daemon, executor):
    thread = daemon.thread("shop-eyes")
    sent = daemon.http.post(f"/threads/{thread}/images", content=png()).json()
    daemon.run(thread, order("mirror"), images=[sent["id"]])

    result = daemon.get(f"/threads/{thread}/messages")["messages"][1]
    assert result["content"] == f"{len(png()) + 1} bytes"
    returned = daemon.http.get(f"/threads/{thread}/images/{result['images'][0]['id']}")
    assert returned.content == png() + b"!"
    used = [(event["eventType"], event["data"]) for event in daemon.events(thread, "event")]
    assert used == [("parrot:x", 0), ("parrot:x", 5)]


def test_a_tool_that_raises_ends_in_an_error(daemon, thread):
    daemon.run(thread, order("crash"))
    assert results(daemon, thread) == [("error", "RuntimeError: the till is jammed")]


def test_the_daemons_own_plugins_judge_its_calls_too(daemon, executor):
    thread = daemon.thread(executor.name)
    daemon.run(thread, order("shell", command="forbidden"), confirm=False)

    ((status, result),) = results(daemon, thread)
    assert (status, "parrot says no" in result) == ("denied", True)


def test_the_executors_token_is_not_in_its_shell(daemon, executor):
    thread = daemon.thread(executor.name)
    text = daemon.run(thread, order("shell", command="env | grep -E '^(HOOK|WORK)'"), confirm=False)

    assert "WORKSHOP_AGENT=shop" in text["text"]
    assert daemon.token not in text["text"]


def test_thread_state_works_there(daemon, executor, thread, gate):
    daemon.run(thread, order("tour", path=f"{gate.path}.seen"))

    invoked, toured, queued = (text for _, text in results(daemon, thread))
    assert json.loads(toured) == {
        "id": thread,
        "state": {"seen": 1},
        "note": ["noted", True, {"a": 1}, True],
        "effects": [True, True],
        "invoked": invoked,
        "child": "errand",
        "steps": 1,
        "history": ["user", "assistant", "system"],
    }
    assert (invoked, queued) == (f"{executor.pid} invoked", f"{executor.pid} queued")
    assert [(e["eventType"], e["data"]) for e in daemon.events(thread, "event")] == [
        ("toured", {"far": True})
    ]
    assert eventually(lambda: gate.visitors) == [daemon.process.pid]


def test_sync_code_has_the_blocking_twins(daemon, thread):
    daemon.run(thread, "something to summarise")
    daemon.run(thread, order("blocking"))

    assert results(daemon, thread) == [("success", "7")]
    assert daemon.events(thread, "session.compacted")


def test_errors_keep_their_types(daemon, thread):
    errors = json.loads(daemon.run(thread, order("misuse"))["text"])
    assert errors == ["NotFoundError", "InvalidError", "NotFoundError", "InvalidError"]


def test_a_tool_there_can_stop_the_turn(daemon, thread):
    assert daemon.run(thread, order("halt"))["status"] == "stopped"


def test_a_hook_there_can_choose_who_speaks(daemon, executor):
    thread = daemon.thread("shop-duet")
    daemon.run(thread, "begin")

    messages = daemon.get(f"/threads/{thread}/messages", order="asc")["messages"]
    assert [m["side"] for m in messages if m["role"] == "assistant"][:2] == ["a", "a"]


def test_an_output_is_checked_and_typed_there(daemon, executor):
    good, bad = daemon.thread("shop-typed"), daemon.thread("shop-typed")

    assert daemon.run(good, '{"total": 12}')["output"] == {"total": 12}
    assert [event["data"] for event in daemon.events(good, "event")] == [12]
    assert daemon.run(bad, '{"total": "many"}')["status"] != "completed"
    assert "total: expected a whole number" in daemon.texts(bad, includeSilent=True)[2]


def test_a_sub_agent_there_can_wait_for_a_person(daemon, executor, thread):
    waiting = daemon.run(thread, order("helper", prompt=order("where", word="ask")))
    (approval,) = [a for a in daemon.get("/approvals") if a["thread"].startswith(f"{thread}~")]
    assert waiting["status"] == "waiting"

    daemon.post(f"/approvals/{approval['id']}", approved=True)
    assert daemon.ended(thread, waiting["turn"], past_waiting=True)["text"] == f"{executor.pid}ask"


def test_a_cancel_reaches_the_tool(daemon, thread, gate):
    turn = daemon.send(thread, order("charge", gate=gate.path))
    gate.reached()
    daemon.post(f"/threads/{thread}/cancel")

    assert daemon.ended(thread, turn)["status"] == "stopped"
    eventually(Path(f"{gate.path}.cancelled").exists)
