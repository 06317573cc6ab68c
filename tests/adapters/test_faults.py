"""Whatever goes wrong, a call is denied in the client's own words, and a stop goes through."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookstead_launcher import MAX_PAYLOAD
from hookstead_launcher.starting import is_running
from support import payloads
from support.daemon import eventually
from support.payloads import CLIENTS, check_accepted, denial, shell


def hook(user, client, payload, *, setup="", env=None):
    """Run the hook command until its pipes close, as Codex does. `setup` changes the launcher."""
    code = f"import hookstead_launcher as launcher; {setup or 'pass'}; launcher.main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "hook", client],
        input=payload if isinstance(payload, bytes) else json.dumps(payload).encode(),
        env=user.env | (env or {}),
        capture_output=True,
        timeout=90,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    reply = json.loads(done.stdout)
    if not isinstance(payload, bytes):
        check_accepted(client, payloads.event_of(payload), reply)
    return reply


def check_fails_safe(send, client, advice):
    assert advice in denial(send(shell(client, "ls")))

    refused = send(payloads.prompt(client))
    assert advice in refused["error" if client == "opencode" else "reason"]

    withheld = send(payloads.output(client, "RAW_NOTE"))
    if client == "claude-code":  # It shows the model the raw result beside a block.
        withheld = withheld["hookSpecificOutput"]["updatedToolOutput"]
    assert "withheld" in json.dumps(withheld)
    assert "RAW_NOTE" not in json.dumps(withheld)

    assert send(payloads.stop(client)).keys() <= {"systemMessage", "warning"}
    observed = "event-session-idle" if client == "opencode" else "post-compact-auto"
    assert send(payloads.recorded(client, observed)).keys() <= {"warning"}


def test_stdin_that_is_no_payload_is_denied(resident, client):
    cut_off = json.dumps(shell(client, "ls")).encode()[:-10]

    for junk in (b"", cut_off, b"[]", b"{}", b"\xff\xfe\0", b"[" * 100_000):
        assert "hookstead could not decide" in denial(hook(resident, client, junk))


def test_a_cut_off_stop_goes_through(resident, client):
    reply = hook(resident, client, json.dumps(payloads.stop(client)).encode()[:-5])

    assert reply.keys() <= {"systemMessage", "warning"}


def test_a_skills_command_with_no_decision_is_denied(resident):
    payload = shell("claude-code", "ls") | {"hook_event_name": "PreSkillShellCommand"}

    reply = hook(resident, "claude-code", json.dumps(payload).encode()[:-5])

    assert "hookstead could not decide" in denial(reply)
    assert reply["hookSpecificOutput"]["hookEventName"] == "PreSkillShellCommand"


def test_huge_stdin_is_denied(resident):
    reason = denial(hook(resident, "codex", shell("codex", "x" * MAX_PAYLOAD)))

    assert "smaller pieces" in reason


def test_a_large_call_is_judged_to_its_end(talk, client):
    reply = talk.send(shell(client, f"echo {'x' * 200_000} forbidden"))

    assert "The house rules forbid it." in denial(reply)


def test_a_plugin_that_crashes_denies_the_call_and_withholds_the_result(talk, client):
    assert "house_rules" in denial(talk.send(shell(client, "touch crash")))

    reply = json.dumps(talk.send(payloads.output(client, "POISON")))
    assert "withheld" in reply
    assert "POISON" not in reply


@pytest.mark.parametrize("client", ["codex"])
def test_a_plugin_that_hangs_denies_the_call(talk, client):
    assert "house_rules" in denial(talk.send(shell(client, "touch hang")))
    assert not denial(talk.send(shell(client, "ls")))


def test_a_plugin_that_prints_does_not_spoil_its_denial(resident, client):
    reply = hook(resident, client, shell(client, "touch noisy forbidden"))

    assert "The house rules forbid it." in denial(reply)


def test_a_daemon_of_another_version_decides_nothing(resident, client):
    def send(payload):
        return hook(resident, client, payload, setup="launcher.VERSION = '0.0.1'")

    check_fails_safe(send, client, "hookstead stop")


def test_a_hung_daemon_decides_nothing(resident, client):
    def send(payload):
        return hook(resident, client, payload, setup="launcher._SILENCE = 0.05")

    os.kill(resident.daemon["pid"], signal.SIGSTOP)
    try:
        check_fails_safe(send, client, "hookstead stop")
    finally:
        os.kill(resident.daemon["pid"], signal.SIGCONT)


def test_a_daemon_that_cannot_start_says_why(user):
    user.configure("this is not TOML")

    assert "config.toml" in denial(hook(user, "codex", shell("codex", "ls")))


def test_twenty_cold_callers_start_one_daemon_and_a_dead_one_is_replaced(user):
    (user.home / "plugins/pid.py").write_text(
        "import os\n"
        "from hookstead import Deny, hookimpl\n"
        "@hookimpl\n"
        "def tool_execute_before(): return Deny(f'pid {os.getpid()}')\n"
    )

    def call(number):
        client = CLIENTS[number % 3]
        return denial(hook(user, client, shell(client, "ls")))

    with ThreadPoolExecutor(20) as pool:
        reasons = set(pool.map(call, range(20)))

    first = user.daemon["pid"]
    assert reasons == {f"pid {first}"}
    assert (user.home / "daemon.log").read_text().count("listening") == 1

    os.kill(first, signal.SIGKILL)
    eventually(lambda: not is_running(user.home))
    assert call(0) == f"pid {user.daemon['pid']}" != f"pid {first}"


def test_the_callers_environment_is_forwarded_and_never_stored(user):
    (user.home / "plugins/peek.py").write_text(
        "from hookstead import Deny, hookimpl\n"
        "@hookimpl\n"
        "def tool_execute_before(session): return Deny(session.environ['COLOUR'][::-1])\n"
    )

    for colour in ("ultramarine", "vermilion=\né"):
        for client in CLIENTS:
            reply = hook(user, client, shell(client, "ls"), env={"COLOUR": colour})
            assert denial(reply) == colour[::-1]
    user.run("stop")

    stored = b"".join(path.read_bytes() for path in user.home.rglob("*") if path.is_file())
    assert b"eniramartlu" in stored
    assert b"ultramarine" not in stored
    assert b"vermilion" not in stored
