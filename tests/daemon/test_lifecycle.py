"""Starting, stopping, and starting again."""

import asyncio
import contextlib
import errno
import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from hookstead.client import Client
from support.daemon import eventually
from support.payloads import denial
from support.rig import Rig, is_alive, order, shell_payload


@pytest.fixture
def cold(tmp_path):
    """A home whose daemon has not been started."""
    rig = Rig(tmp_path)
    yield rig
    rig.__exit__()


def test_many_cold_hooks_start_one_daemon_which_stop_ends(cold):
    def hook(_):
        payload = json.dumps(shell_payload("forbidden", cold.work))
        return denial(cold.cli("hook", "claude-code", input=payload).stdout)

    with ThreadPoolExecutor(5) as pool:
        assert all("parrot says no" in reason for reason in pool.map(hook, range(5)))

    log = [json.loads(line) for line in (cold.home / "daemon.log").read_text().splitlines()]
    assert [line["event"] for line in log].count("listening") == 1
    status = json.loads(cold.cli("status", "--json").stdout)
    assert (status["pid"], status["url"]) == (cold.facts["pid"], cold.facts["url"])
    assert "token" not in status

    assert cold.cli("stop").stdout == "The daemon has stopped.\n"
    eventually(lambda: not is_alive(status["pid"]))
    after = cold.cli("status")
    assert (after.returncode, after.stdout[:14]) == (1, "No daemon runs")


def test_a_daemon_that_cannot_start_denies_with_the_cause(cold):
    cold.configure("[daemon]\nlease = 0")
    payload = json.dumps(shell_payload("ls", cold.work))
    done = cold.cli("hook", "claude-code", input=payload)

    assert done.returncode == 0
    assert "config.toml" in denial(done.stdout)
    assert "lease" in denial(done.stdout)


STOPS_AT_THE_FIRST_CALL = """
import os, signal
from hookstead import hookimpl

@hookimpl(tryfirst=True)
def tool_execute_before():
    os.kill(os.getpid(), signal.SIGTERM)
"""
BREAKS_THE_HTTP_SIDE = """
import sys
sys.modules["uvicorn"] = None
"""


def is_refused(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == errno.ECONNREFUSED


@pytest.mark.parametrize(
    ("plugin", "logged"),
    [(STOPS_AT_THE_FIRST_CALL, "draining"), (BREAKS_THE_HTTP_SIDE, "import of uvicorn halted")],
    ids=["stopped", "failed"],
)
def test_a_daemon_that_ends_before_it_serves_http_frees_its_port_and_drains(
    cold, gate, plugin, logged
):
    (cold.home / "plugins" / "early.py").write_text(plugin)
    payload = json.dumps(shell_payload(f"wait {gate.path}", cold.work))
    log = cold.home / "daemon.log"

    with ThreadPoolExecutor() as pool:
        hook = pool.submit(cold.cli, "hook", "claude-code", input=payload)
        gate.reached()
        try:
            eventually(lambda: "draining" in log.read_text())
            eventually(lambda: is_refused(urlsplit(cold.facts["url"]).port))
        finally:
            gate.open()

    assert "waited" in denial(hook.result().stdout)
    assert logged in log.read_text()


def test_a_second_serve_points_to_the_first(daemon):
    done = daemon.cli("serve", "--port", 0)

    assert done.returncode != 0
    assert daemon.url in done.stderr
    assert daemon.hook("ls") is None


def test_a_port_that_is_taken_is_a_clear_error(cold):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cold.cli("serve", "--port", taken.getsockname()[1])

    assert done.returncode != 0
    assert "Try another --port" in done.stderr
    assert "Traceback" not in done.stderr


def test_sigterm_lets_all_that_is_in_flight_end(tmp_path, new_gate):
    first, last = new_gate(), new_gate()
    with Rig(tmp_path) as daemon, ThreadPoolExecutor() as pool:
        thread = daemon.thread()
        running = daemon.send(thread, order("hold", gate=first.path))
        queued = daemon.send(thread, "next")
        by_socket = pool.submit(daemon.hook, f"wait {first.path}")
        payload = shell_payload(f"wait {last.path}", daemon.work)
        by_http = pool.submit(daemon.http.post, "/hooks/claude-code", json=payload)
        first.reached(2)
        last.reached()

        daemon.process.terminate()
        eventually(lambda: "draining" in daemon.log.read_text())
        first.open()
        assert "waited" in by_socket.result()
        time.sleep(2.5)  # Longer than the HTTP server would wait by itself.
        last.open()
        assert "waited" in denial(by_http.result().raise_for_status().text)
        assert daemon.process.wait(30) == 0
        assert not (daemon.home / "run" / "daemon.json").exists()

        daemon.kill()
        daemon.start()
        assert daemon.ended(thread, running)["text"] == "through"
        assert daemon.ended(thread, queued)["text"] == "next"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "no drain"])
async def test_turns_effects_keys_and_listeners_outlive_the_process(tmp_path, new_gate, ending):
    model, tool, effect, due = (new_gate() for _ in range(4))
    with Rig(tmp_path, "[daemon]\ndrain = 0") as daemon:
        thinking, working, asking = (daemon.thread() for _ in range(3))
        thought = daemon.send(thinking, f"wait {model.path}", idempotencyKey="k")
        work = daemon.send(working, order("hold", gate=tool.path))
        question = daemon.run(asking, order("risky"))["turn"]
        daemon.post(f"/threads/{working}/effects", name="hold", args={"gate": effect.path})
        for gate in (model, tool, effect):
            gate.reached()

        async with (
            Client(daemon.url, daemon.token) as client,
            contextlib.aclosing(client.events(thinking, cursor=0)) as events,
        ):
            heard = [await anext(events), await anext(events)]
            args = {"path": f"{due.path}.seen"}
            daemon.post(f"/threads/{asking}/effects", name="mark", args=args, delayMs=500)
            daemon.process.send_signal(ending)
            await asyncio.to_thread(daemon.process.wait, 30)
            daemon.kill()
            for gate in (model, tool, effect):
                gate.open()
            daemon.start()
            while heard[-1].type != "turn.ended":
                heard.append(await anext(events))

        stored = [e for e in heard if e.type != "server.connected" and "cursor" in e.data]
        assert [e.data["cursor"] for e in stored] == [e["cursor"] for e in daemon.events(thinking)]
        assert heard[-1].data["status"] == "completed"
        assert daemon.send(thinking, "again", idempotencyKey="k") == thought

        assert daemon.ended(working, work)["status"] == "completed"
        assert [e["status"] for e in daemon.events(working, "tool.ended")] == ["uncertain"]
        eventually(lambda: daemon.events(working, "effect.updated")[-1]["status"] == "uncertain")
        assert (
            len(tool.visitors) == len(effect.visitors) == len(eventually(lambda: due.visitors)) == 1
        )

        (approval,) = daemon.get("/approvals")
        daemon.post(f"/approvals/{approval['id']}", approved=True)
        assert daemon.ended(asking, question, past_waiting=True)["text"] == "done"
