"""The record is kept or its loss is told: a full disk, deleted files, a crash, a long sleep."""

import contextlib
import json
import resource
import shutil
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from hookstead_launcher import VERSION
from support.daemon import eventually
from support.machine import source
from support.rig import is_alive

ASKS = source("""
    @hookimpl
    def tool_execute_before(call):
        return Ask("Sure?") if "deploy" in call.command else None
""")


@contextlib.contextmanager
def full_disk(machine):
    """No file may grow past 200 kB. The journal's log is past that, and the audit file is not."""
    for _ in range(10):
        machine.result("x" * 50_000, session="filler")
    eventually(lambda: machine.stored("x" * 50_000) == 10)
    resource.prlimit(machine.pid, resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
    yield
    resource.prlimit(machine.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def test_while_the_journal_cannot_be_written_calls_are_audited_and_the_person_is_told(machine):
    machine.configure("[plugins.audit]")
    audit = machine.home / "audit/audit.jsonl"
    with full_disk(machine):
        replies = [time.sleep(0.03) or machine.call(f"echo lost{n}.") for n in range(20)]
        eventually(lambda: "not being recorded" in machine.problems)
        replies.append(machine.call())
        eventually(lambda: all(f"lost{n}." in audit.read_text() for n in range(20)))

    assert [reply.denial for reply in replies] == [None] * 21
    assert sum("not being recorded" in reply.notices for reply in replies) == 1
    eventually(lambda: machine.call() and machine.stored("echo lost") == 20)
    assert audit.read_text().count("lost7.") == 1
    assert machine.problems == ""


def test_under_another_program_s_lock_calls_are_audited_and_stored_afterwards(machine):
    machine.configure("[plugins.audit]")
    machine.call()
    eventually(lambda: machine.stored("ls"))

    with contextlib.closing(sqlite3.connect(machine.home / "journal.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        first = machine.call("echo locked", "new")
        assert first.denial is None
        eventually(lambda: "locked" in (machine.home / "audit/audit.jsonl").read_text(), 20)
        # The notice is in the first reply if the call index has already failed on the lock.
        replies = first, machine.call(session="new")
        assert sum("not being recorded" in reply.notices for reply in replies) == 1

    eventually(lambda: machine.stored("echo locked"))
    eventually(lambda: machine.problems == "")


def test_a_turn_s_switches_hold_while_the_journal_cannot_be_written(machine):
    machine.plugin(
        "plan", source("@hookimpl\ndef turn_before():\n    return Patch(tools={'Bash': False})")
    )
    with full_disk(machine):
        machine.prompt("Only plan.")
        eventually(lambda: "not being recorded" in machine.problems)

        assert machine.call().denial


def test_a_setting_denies_the_calls_that_cannot_be_recorded(machine):
    machine.configure('unrecorded = "deny"')
    assert machine.call("echo kept").denial is None
    assert machine.stored("echo kept") == 1

    with full_disk(machine):
        assert all("cannot be recorded" in machine.call().denial for _ in range(3))

    assert machine.call().denial is None


@pytest.mark.parametrize("name", ["run/hook.sock", "run/daemon.json", "run"])
def test_a_daemon_mends_its_deleted_files(machine, name):
    machine.call()
    old, path = machine.pid, machine.home / name

    shutil.rmtree(path) if path.is_dir() else path.unlink()

    assert machine.call().denial is None
    eventually(lambda: not is_alive(old))
    assert machine.cli("stop").stdout == "The daemon has stopped.\n"


@pytest.mark.parametrize("pattern", ["journal.db", "journal.db*", "journal.db-wal"])
def test_nothing_is_acknowledged_into_a_deleted_journal(machine, pattern):
    machine.call()
    old = machine.facts()
    for path in machine.home.glob(pattern):
        path.unlink()

    headers = {"Authorization": f"Bearer {old['token']}"}
    with contextlib.suppress(httpx.TransportError), httpx.Client(trust_env=False) as http:
        reply = http.post(f"{old['url']}/threads", json={"id": "t"}, headers=headers, timeout=60)
        assert not reply.is_success or machine.pid != old["pid"]

    eventually(lambda: not is_alive(old["pid"]))
    assert "was deleted or replaced" in machine.call("echo afresh", "new").notices
    eventually(lambda: machine.stored("echo afresh"))


def test_a_daemon_whose_home_is_deleted_ends_and_leaves_nothing(machine):
    machine.call()
    old = machine.facts()
    time.sleep(1)

    shutil.rmtree(machine.home)

    eventually(lambda: not is_alive(old["pid"]))
    assert not machine.home.exists()
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", int(old["url"].rpartition(":")[2]))) != 0


def test_a_question_whose_caller_is_gone_expires_with_or_without_a_daemon(machine):
    machine.configure("", daemon="ask_timeout = 3")
    machine.plugin("asker", ASKS)
    machine.call(session="other")
    payload = json.dumps(machine.payload("deploy")).encode()
    with socket.socket(socket.AF_UNIX) as client, contextlib.chdir(machine.home / "run"):
        client.connect("hook.sock")
        client.sendall(f"hookstead {VERSION} codex 0 {len(payload)}\n".encode() + payload)
        eventually(lambda: machine.api("GET", "/approvals"))
        machine.kill()

    eventually(lambda: machine.cli("approvals", "--json").stdout.strip() == "[]")

    machine.call(session="other")
    eventually(lambda: machine.api("GET", "/threads/s")["status"] == "idle")
    assert [event["status"] for event in machine.events("s", "tool.ended")] == ["denied"]


def test_a_question_outlives_a_crash_if_its_caller_does(machine):
    machine.plugin("asker", ASKS)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(machine.call, "deploy", client="codex")
        (approval,) = eventually(lambda: machine.api("GET", "/approvals"))
        old = machine.pid
        machine.close()
        eventually(lambda: machine.pid != old)

        machine.api("POST", f"/approvals/{approval['id']}", approved=True)

    assert waiting.result().denial is None


def test_a_call_that_the_client_asks_about_is_started_only_if_a_result_comes(machine):
    machine.plugin("asker", ASKS)
    for id in ("refused", "approved"):
        machine.call("deploy", tool_use_id=id)
    machine.cli("stop")

    machine.result("done", tool_use_id="approved")

    eventually(lambda: machine.events("s", "tool.ended"))
    ids = {
        type: [e["callId"] for e in machine.events("s", type)]
        for type in ("tool.asked", "tool.started")
    }
    assert ids == {"tool.asked": ["refused", "approved"], "tool.started": ["approved"]}


def test_an_effect_that_fell_due_during_sleep_runs_on_waking(machine):
    plugin = """
        real = time.real = getattr(time, "real", time.time)
        slept = os.environ["HOOKSTEAD_HOME"] + "/slept"
        time.time = lambda: real() + 8 * 3600 * os.path.exists(slept)

        @tool
        def remind(home):
            '''Remind.'''
            (home / "ran").touch()

        @hookimpl
        def register_effects():
            return [remind]
    """
    machine.plugin("clock", source(plugin))
    machine.call()
    machine.api("POST", "/threads", id="t")
    machine.api("POST", "/threads/t/effects", name="remind", delayMs=1_800_000)

    (machine.home / "slept").touch()

    eventually((machine.home / "ran").exists)


@pytest.mark.parametrize("is_live", [True, False])
def test_retention_spares_the_threads_whose_loss_would_not_help(machine, is_live):
    machine.call()
    for number in range(5):
        machine.api("POST", "/threads", id=f"notes{number}")
    machine.prompt("Work all night.", session="big")
    for _ in range(20):
        machine.result("x" * 150_000, session="big")
    if not is_live:
        machine.call(session="big", hook_event_name="Stop")
    machine.cli("stop")

    machine.configure("", daemon="retention_mb = 1")
    machine.call()

    def threads():
        return {thread["id"] for thread in machine.api("GET", "/threads")}

    eventually(lambda: "over its limit" in machine.problems if is_live else "big" not in threads())
    assert threads() >= {f"notes{number}" for number in range(5)}
