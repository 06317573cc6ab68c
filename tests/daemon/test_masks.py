"""A project's own mask holds in what the dashboard reads, wherever the session began."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.daemon import eventually
from support.rig import Rig, shell_payload

MASK = """
from hookstead import hookimpl

@hookimpl
def register_masks():
    return [lambda text: text.replace("tangerine", "[fruit]")]
"""
CRASH = """
from hookstead import hookimpl

@hookimpl
def tool_execute_before(call):
    if call.command.startswith("crash"):
        raise ValueError(call.command)
"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("masks"))
    (rig.home / "plugins" / "crash.py").write_text(CRASH)
    rig.shop = rig.work.with_name("shop")
    (rig.shop / ".hookstead" / "plugins").mkdir(parents=True)
    (rig.shop / ".hookstead" / "plugins" / "fruit.py").write_text(MASK)
    assert rig.cli("trust", rig.shop).returncode == 0
    with rig:
        yield rig


def test_reading_a_session_and_answering_its_question_leave_it_in_its_latest_project(daemon):
    payload = shell_payload("ls", daemon.work)
    daemon.post("/hooks/codex", **payload)
    payload |= {"cwd": str(daemon.shop), "tool_name": "risky", "tool_input": {"a": "tangerine"}}

    with ThreadPoolExecutor() as pool:
        pool.submit(daemon.post, "/hooks/codex", **payload)
        (waiting,) = eventually(lambda: daemon.get("/approvals"))
        assert daemon.get(f"/threads/{waiting['thread']}/effects") == []
        daemon.post(f"/approvals/{waiting['id']}", approved=True)

    (call,) = daemon.get("/calls", limit=1, events=True)["calls"]
    assert (call["status"], call["args"]) == ("started", {"a": "[fruit]"})
    assert "tangerine" not in json.dumps(call)


def test_a_failure_is_reported_as_its_sessions_masks_leave_it(daemon):
    daemon.post("/hooks/codex", **shell_payload("crash tangerine", daemon.shop))

    (report,) = [each for each in daemon.get("/plugin-reports") if each["name"] == "crash"]
    assert (report["state"], report["project"]) == ("failing", None)
    assert report["problem"].endswith("crash [fruit]")
