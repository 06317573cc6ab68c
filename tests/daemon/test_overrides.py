"""Finding a stopped call, allowing it and pausing plugins, over HTTP."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from support.daemon import eventually
from support.payloads import denial
from support.rig import order, shell_payload, until


def latest(daemon, **filters):
    return daemon.get("/calls", limit=1, **filters)["calls"][0]


def test_a_stopped_call_is_allowed_once_in_the_name_of_the_token(daemon):
    assert daemon.hook("forbidden")
    stopped = latest(daemon, decision="deny")
    given = daemon.post(f"/calls/{stopped['key']}/allow", scope="once")

    assert (given["approved"], given["allowance"]["by"]) == (False, "owner")
    assert daemon.get("/allowances") == [given["allowance"]]
    assert daemon.get(f"/calls/{stopped['key']}")["events"][-1]["type"] == "allowance.given"
    assert [bool(daemon.hook("forbidden")) for _ in "12"] == [False, True]
    assert latest(daemon, decision="overridden")["by"] == "owner"


def test_an_allowance_is_taken_back(daemon):
    daemon.hook("forbidden")
    given = daemon.post(f"/calls/{latest(daemon)['key']}/allow", scope="always")["allowance"]

    assert [daemon.http.delete(f"/allowances/{given['id']}").status_code for _ in "12"] == [
        200,
        404,
    ]
    assert daemon.hook("forbidden")


def test_what_the_command_cannot_allow_the_route_cannot(daemon):
    for command, why in (("ls", "was not stopped"), (f"curl {daemon.url}/pause", "cannot be")):
        daemon.hook(command)
        reply = daemon.http.post(f"/calls/{latest(daemon)['key']}/allow", json={"scope": "once"})
        assert (reply.status_code, why in reply.json()["error"]) == (400, True)


def test_a_waiting_call_has_its_folder_and_deadline_and_goes_on_when_it_is_allowed(daemon, project):
    payload = shell_payload("", project) | {"tool_name": "risky"}
    thread = daemon.thread()
    daemon.run(thread, order("risky"))

    def waiting():
        found = daemon.get("/approvals")
        return found[-2:] if found[-1]["runtime"] == "codex" and found[-1]["deadline"] else None

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(daemon.post, "/hooks/codex", **payload)
        own, theirs = eventually(waiting)
        assert (own["thread"], own["cwd"], own["deadline"]) == (thread, str(daemon.work), None)
        assert (theirs["cwd"], theirs["whyBinding"]) == (str(project), "")
        assert theirs["asked"] < time.time() < theirs["deadline"]

        call = latest(daemon, thread=theirs["thread"])
        assert (call["id"], call["status"]) == (theirs["id"], "waiting")
        assert daemon.post(f"/calls/{call['key']}/allow", scope="once")["approved"]
        assert not denial(json.dumps(answer.result()))
    daemon.post(f"/approvals/{own['id']}", approved=False)


def test_a_pause_holds_until_it_is_ended_and_listeners_and_sessions_are_told(daemon):
    with daemon.socket("/events") as socket:
        try:
            (paused,) = daemon.post("/pause", duration="10m", plugins=["parrot"])["paused"]
            assert (paused["plugin"], paused["by"]) == ("parrot", "owner")
            assert until(socket, "pause.updated")[-1]["plugins"] == ["parrot"]
            assert not daemon.hook("forbidden")
            daemon.hook("ls")
        finally:
            assert daemon.http.delete("/pause").json() == {"paused": [], "stillOn": ["parrot"]}
        assert until(socket, "pause.updated")[-1]["plugins"] == []
    assert daemon.hook("forbidden")

    newest = daemon.get("/notices", limit=2)
    first = daemon.get("/notices", limit=1)
    second = daemon.get("/notices", limit=1, before=first["next"])
    assert first["notices"] + second["notices"] == newest["notices"]
    assert any("Paused by owner" in each["text"] for each in newest["notices"])


def test_a_pause_is_checked_as_the_commands_is(daemon):
    for body, status in (({"duration": "2d"}, 400), ({"duration": "1m", "plugins": ["no"]}, 404)):
        assert daemon.http.post("/pause", json=body).status_code == status
    assert daemon.get("/pause")["paused"] == []
