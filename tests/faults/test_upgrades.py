"""After a `pip install` a new process takes over, and no call is dropped."""

import asyncio
import contextlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from hookstead.client import Client
from support.daemon import eventually
from support.payloads import denial
from support.rig import Rig, is_alive, order, shell_payload

PLUGIN = """
from hookstead import Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    return Deny("installed") if call.command == __name__ else None
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


@pytest.fixture
def daemon(tmp_path, site):
    rig = Rig(tmp_path, env={"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"})
    yield rig
    rig.__exit__()


def install(site, name, source=PLUGIN, version="1.0", midway=lambda: None):
    """Write a distribution's files in the order that pip does."""
    (site / f"{name}.py").write_text(source)
    info = site / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    midway()
    (info / "entry_points.txt").write_text(f"[hookstead]\n{name} = {name}\n")
    (info / "RECORD").write_text(f"{name}.py,,\n")


@contextlib.contextmanager
def steady_calls(daemon):
    """Call without pause, by the socket and by the Python client. Any failure is raised."""
    done, facts = threading.Event(), daemon.facts

    def by_socket():
        while not done.wait(0.01):
            assert "parrot says no" in daemon.hook("forbidden")

    async def by_client():
        async with Client(facts["url"], facts["token"]) as client:
            while not done.wait(0.01):
                thread = await client.create_thread("bird")
                assert (await client.run(thread.id, "hello")).text == "hello"

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(by_socket), pool.submit(asyncio.run, by_client())]
        try:
            yield
        finally:
            done.set()
    for caller in callers:
        caller.result()


@pytest.mark.parametrize("detached", [False, True], ids=["foreground", "detached"])
def test_two_installs_in_a_row_drop_no_call(daemon, site, new_gate, detached):
    if detached:
        daemon.cli("dashboard", "--no-browser")
    else:
        daemon.start()
    pids, url = [daemon.facts["pid"]], daemon.facts["url"]

    with steady_calls(daemon), ThreadPoolExecutor() as pool:
        for name in ("first_guard", "second_guard"):
            gate = new_gate()
            in_flight = pool.submit(daemon.hook, f"wait {gate.path}")
            gate.reached()
            install(site, name)

            assert "installed" in daemon.hook(name)
            gate.open()
            assert "waited" in in_flight.result()
            assert gate.visitors == pids[-1:]
            pids.append(daemon.facts["pid"])

    assert (len({*pids}), daemon.facts["url"]) == (3, url)
    if detached:
        assert daemon.cli("stop").returncode == 0
    else:
        assert daemon.process.poll() is None, "a supervisor would start a second daemon"
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0
    eventually(lambda: not any(map(is_alive, pids)))


async def test_a_long_turn_ends_in_the_old_process_and_holds_nothing_up(
    daemon, site, gate, start_executor
):
    daemon.start()
    executor = start_executor(daemon).joined()
    slow, remote = daemon.thread(), daemon.thread(executor.agent)
    turn = daemon.send(slow, order("hold", gate=gate.path))
    gate.reached()

    async with (
        Client(daemon.url, daemon.token) as client,
        contextlib.aclosing(client.events(remote)) as events,
    ):
        await anext(events)
        install(site, "guard_two")
        assert "installed" in await asyncio.to_thread(daemon.hook, "guard_two")
        await client.send(remote, order("where"))
        async with asyncio.timeout(15):
            ended = await anext(event async for event in events if event.type == "turn.ended")
    assert ended.data["text"] == str(executor.pid)

    gate.open()
    assert daemon.ended(slow, turn)["text"] == "through"
    assert gate.visitors == [daemon.process.pid]


@pytest.mark.parametrize("how", ["signal", "stop"])
def test_stopping_ends_both_processes_while_the_old_one_drains(daemon, site, gate, how):
    daemon.configure("[daemon]\ndrain = 0")
    daemon.start()
    daemon.send(daemon.thread(), order("hold", gate=gate.path))
    gate.reached()
    install(site, "guard_two")
    assert "installed" in daemon.hook("guard_two")
    successor = daemon.facts["pid"]

    if how == "signal":
        daemon.process.terminate()
    else:
        assert daemon.cli("stop").returncode == 0
    daemon.process.wait(15)
    eventually(lambda: not is_alive(successor))


def test_a_call_in_the_middle_of_an_install_does_not_hide_it(daemon, site):
    daemon.start()
    install(site, "slow_guard", midway=lambda: daemon.hook("ls"))

    # A new connection, as each of a client's hooks makes.
    answer = httpx.post(
        f"{daemon.url}/hooks/claude-code",
        json=shell_payload("slow_guard", daemon.work),
        headers=daemon.headers,
        timeout=60,
        trust_env=False,
    )
    assert "installed" in (daemon.hook("slow_guard") or "")
    assert denial(answer.text), "an HTTP hook was judged without the new plugin"


def test_a_broken_upgrade_keeps_the_old_process_and_says_so(daemon, site):
    install(site, "guard_two")
    daemon.start()
    (site / "guard_two-1.0.dist-info").rename(site.parent / "removed")
    install(site, "guard_two", "import a_missing_module", "2.0")

    assert "installed" in daemon.hook("guard_two")
    status = json.loads(daemon.cli("status", "--json").stdout)
    assert status["pid"] == daemon.process.pid
    assert "a_missing_module" in status["problems"][0]


def test_a_guard_holds_while_pip_replaces_it(daemon, site):
    install(site, "guard_two")
    daemon.start()

    # pip sets the old files aside, and only then writes the new ones.
    stash = (site / "guard_two-1.0.dist-info").rename(site / "~uard_two-1.0.dist-info")
    (site / "guard_two.py").unlink()
    assert "installed" in (daemon.hook("guard_two") or "")
    install(site, "guard_two", PLUGIN.replace("installed", "upgraded"), "2.0")
    shutil.rmtree(stash)

    assert "upgraded" in daemon.hook("guard_two")
