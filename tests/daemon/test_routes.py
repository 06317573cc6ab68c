"""The HTTP routes, as a program in any language sees them."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx

from support.daemon import eventually
from support.payloads import denial
from support.rig import order, shell_payload


def test_health_needs_no_token(daemon):
    assert httpx.get(f"{daemon.url}/health", trust_env=False).json() == {"status": "ok"}


def test_agents_manifests_and_plugins_are_listed(daemon):
    daemon.hook("ls")

    assert {"id": "bird", "description": "Repeats things.", "remote": False} in daemon.get(
        "/agents"
    )
    manifest = daemon.get("/agents/bird/manifest")
    assert (manifest["agent"], manifest["schemaVersion"]) == ("bird", 1)
    assert "hold" in [tool["name"] for each in manifest["capabilities"] for tool in each["tools"]]
    (plugin,) = [each for each in daemon.get("/plugins") if each["name"] == "parrot"]
    assert (plugin["status"], plugin["error"]) == ("active", None)
    assert "tool.execute.before" in plugin["hooks"]
    assert plugin["latencyMs"]


def test_a_thread_is_created_found_and_deleted(daemon, project):
    thread = daemon.thread(id="life.1", cwd=str(project))
    assert daemon.thread(id="life.1") == thread == "life.1"
    daemon.run(thread, "Find 100%_of me")

    summary = daemon.get("/threads/life.1")
    assert (summary["cwd"], summary["status"], summary["messages"]) == (str(project), "idle", 2)
    assert daemon.get("/threads", search="100%_OF") == [summary]
    assert daemon.get("/threads", search="1%_of") == []
    assert daemon.get("/threads", search="life.1", status="running") == []
    assert daemon.get("/threads", search="life.1", runtime="codex") == []

    assert daemon.http.delete("/threads/life.1").json() == {"done": True}
    assert daemon.http.get("/threads/life.1").status_code == 404


def test_a_thread_needs_no_body(daemon):
    assert daemon.http.post("/threads").json()["agent"] == "default"


def test_messages_are_paged_newest_first(daemon):
    thread = daemon.thread()
    daemon.run(thread, "one")
    daemon.run(thread, "two")
    daemon.post(f"/threads/{thread}/endpoints/whisper", text="psst")

    page = daemon.get(f"/threads/{thread}/messages", limit=3)
    assert (page.keys(), page["total"], page["hasMore"]) == (
        {"messages", "total", "hasMore"},
        4,
        True,
    )
    assert [(m["role"], m["content"]) for m in page["messages"]] == [
        ("assistant", "two"),
        ("user", "two"),
        ("assistant", "one"),
    ]
    assert not daemon.get(f"/threads/{thread}/messages", offset=3)["hasMore"]
    assert daemon.texts(thread, includeSilent=True, offset=3) == ["two", "psst"]


def test_max_depth_reaches_sub_agents(daemon):
    thread = daemon.thread()
    daemon.run(thread, order("child", prompt="errand"))

    deep = daemon.get(f"/threads/{thread}/messages", maxDepth=1)["messages"]
    assert [m["content"] for m in deep if m["depth"] == 1] == ["errand", "errand"]
    assert len(daemon.texts(thread)) == len(deep) - 2


def test_a_message_that_arrives_mid_turn_is_queued(daemon, gate):
    thread = daemon.thread()
    daemon.send(thread, f"wait {gate.path}")
    gate.reached()
    second = daemon.send(thread, "next")
    assert daemon.get(f"/threads/{thread}")["status"] == "running"
    assert daemon.http.delete(f"/threads/{thread}").status_code in (400, 409)

    gate.open()
    daemon.ended(thread, second)
    assert daemon.texts(thread) == [f"wait {gate.path}"] * 2 + ["next"] * 2


def test_one_idempotency_key_makes_one_turn(daemon):
    thread, other = daemon.thread(), daemon.thread()

    def send(_):
        path, headers = f"/threads/{thread}/messages", {"Idempotency-Key": "k"}
        return daemon.http.post(path, json={"content": "once"}, headers=headers).json()["turn"]

    with ThreadPoolExecutor(8) as pool:
        (turn,) = {*pool.map(send, range(8))}
    daemon.ended(thread, turn)

    assert daemon.send(thread, "once", idempotencyKey="k") == turn
    daemon.run(thread, "more", idempotencyKey="another")
    assert daemon.texts(thread) == ["once", "once", "more", "more"]
    assert daemon.run(other, "mine", idempotencyKey="k")["text"] == "mine"


def test_an_empty_idempotency_key_loses_no_message(daemon):
    thread = daemon.thread()
    turns = {daemon.send(thread, text, idempotencyKey="") for text in ("one", "two")}
    assert len(turns) == 2


def test_cancel_stops_a_turn_and_leaves_the_thread_usable(daemon, gate):
    thread = daemon.thread()
    turn = daemon.send(thread, order("hold", gate=gate.path))
    gate.reached()

    assert daemon.post(f"/threads/{thread}/cancel") == {"done": True}
    assert daemon.ended(thread, turn)["status"] == "stopped"
    assert daemon.post(f"/threads/{thread}/cancel") == {"done": False}
    assert daemon.run(thread, "again")["status"] == "completed"


def test_an_approval_is_answered_once(daemon):
    thread = daemon.thread()
    waiting = daemon.run(thread, order("risky"), confirm=False)
    (approval,) = [each for each in daemon.get("/approvals") if each["thread"] == thread]
    assert (waiting["status"], approval["prompt"]) == ("waiting", "Really?")

    daemon.post(f"/approvals/{approval['id']}", approved=True)
    again = daemon.http.post(f"/approvals/{approval['id']}", json={"approved": False})

    assert again.status_code == 404
    assert daemon.ended(thread, waiting["turn"], past_waiting=True)["text"] == "done"
    assert [e["by"] for e in daemon.events(thread, "permission.replied")] == ["owner"]


def test_effects_run_when_due_unless_cancelled(daemon, gate):
    thread, args = daemon.thread(), {"path": f"{gate.path}.seen"}
    path = f"/threads/{thread}/effects"
    late = daemon.post(path, name="mark", args=args, delayMs=3_600_000)["id"]
    daemon.post(path, name="mark", args=args, delayMs=20)
    eventually(lambda: [effect["id"] for effect in daemon.get(path)] == [late])

    assert daemon.http.delete(f"{path}/{late}").status_code == 200
    assert daemon.http.delete(f"{path}/{late}").status_code == 404
    assert daemon.get(path) == []
    assert gate.visitors == [daemon.process.pid]


def test_a_plugins_endpoint_acts_on_the_thread(daemon):
    thread = daemon.thread()
    result = daemon.post(f"/threads/{thread}/endpoints/shout", type="ping")

    assert result == {"status": "success", "result": "sent", "error": None}
    assert [event["eventType"] for event in daemon.events(thread, "event")] == ["ping"]


def test_history_is_paged_by_cursor(daemon):
    thread = daemon.thread()
    daemon.run(thread, order("shout", type="ping"))

    found, page = [], {"cursor": 0, "hasMore": True}
    while page["hasMore"]:
        page = daemon.get("/history", thread=thread, after=page["cursor"], limit=2)
        found += page["events"]

    assert found == daemon.events(thread)
    assert daemon.get("/history", thread=thread, limit=1)["events"][-1] == found[-1]


def test_a_clients_hook_is_answered_in_its_dialect(daemon):
    def ask(content):
        return daemon.http.post("/hooks/claude-code", content=content).raise_for_status().text

    assert "parrot says no" in denial(ask(json.dumps(shell_payload("forbidden", daemon.work))))
    assert ask(json.dumps(shell_payload("ls", daemon.work))) == "{}"
    assert denial(ask("{broken")), "the client would take an error status as leave to go on"


def test_another_daemon_gets_a_ruling(daemon):
    call = {"id": "c", "name": "Bash", "kind": "shell", "args": {"command": "forbidden"}}
    occasion = {
        "moment": "call",
        "name": "PreToolUse",
        "session": ["far"],
        "cwd": "/",
        "call": call,
    }
    ruling = daemon.post("/rulings/claude-code", **occasion)

    assert ruling["decision"] == "deny"
    assert "parrot says no" in ruling["reason"]
