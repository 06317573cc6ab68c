"""A plugin that blocks, spins or crashes harms only itself, and nobody has to restart anything."""

import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from support.daemon import call, eventually, write_script
from support.hooks import trust, write
from support.machine import FORCE_PUSH, denying, install, processor_ticks, source
from support.rig import Gate, is_alive

REGEX = 're.match(r"(a+)+$", "a" * 60 + "b")'
NO_CORE = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
SEGFAULT = f"{NO_CORE}; import ctypes; ctypes.string_at(0)"
OPEN = '[plugins.guard]\n[plugins.bad]\non_error = "open"\ntimeout = 1'


def misbehaving(statement, kind="def"):
    return source(f"""
        @hookimpl
        {kind} tool_execute_before(call, home):
            if "weird" in call.command:
                with open(home / "visits", "a") as file:
                    file.write("x")
                {statement}
    """)


def visits(machine):
    path = machine.home / "visits"
    return len(path.read_text()) if path.exists() else 0


def is_resting(pid):
    before = processor_ticks(pid)
    time.sleep(0.5)
    return processor_ticks(pid) == before


def start_turn(machine, thread, *replies):
    model = write_script(machine.work / f"{thread}.jsonl", *replies)
    machine.api("POST", "/threads", id=thread, cwd=str(machine.work))
    machine.api("POST", f"/threads/{thread}/messages", content="Go.", model=model, confirm=False)


def ending(machine, thread):
    def ended():
        with contextlib.suppress(httpx.TransportError):  # The daemon died under this request.
            return machine.events(thread, "turn.ended")

    return eventually(ended, 90)[-1]


@pytest.mark.parametrize("statement", ["time.sleep(3600)", REGEX, "while True: pass"])
def test_a_hook_that_blocks_the_loop_is_interrupted_and_fails_until_it_changes(machine, statement):
    machine.plugin("bad", misbehaving(statement, "async def"))
    assert machine.call().denial is None
    pid = machine.pid

    assert "'bad'" in machine.call("weird", "one").denial

    other = machine.call("ls", "two")
    assert "'bad' is set aside" in other.denial
    assert "bad.py, line 9" in other.notices
    assert "'bad' is set aside" in machine.problems
    machine.plugin("bad", denying("weird"))
    assert machine.call("ls", "two").denial is None
    assert (machine.problems, machine.pid) == ("", pid)


def test_an_observer_that_blocks_denies_nothing_and_gets_no_more_events(machine):
    machine.configure('[plugins.guard]\n[plugins.bad]\nmode = "shadow"')
    observer = """
        @hookimpl
        async def event(event, home):
            if "weird" in str(event.data):
                with open(home / "visits", "a") as file:
                    file.write("x")
                time.sleep(3600)
    """
    machine.plugin("bad", source(observer))
    for _ in range(3):
        machine.call("weird")
    eventually(lambda: visits(machine))

    assert machine.call("ls", "two").denial is None
    assert machine.call(FORCE_PUSH, "two").denial
    assert "'bad' is set aside" in machine.problems
    assert visits(machine) == 1


@pytest.mark.parametrize(
    ("kind", "statement"),
    [
        ("def", REGEX),
        ("def", "import ctypes; ctypes.PyDLL(None).pause(); ctypes.PyDLL(None).sleep(3600)"),
        ("async def", 'await __import__("asyncio").to_thread(re.match, "(a+)+$", "a" * 60 + "b")'),
        ("async def", "import sqlite3; sqlite3.connect(':memory:').execute(ENDLESS).fetchall()"),
        ("async def", "exec('while True:\\n try: time.sleep(3600)\\n except BaseException: pass')"),
    ],
    ids=["regex", "holds the GIL", "to_thread", "C code on the loop", "swallows interrupts"],
)
def test_a_daemon_that_a_hook_freezes_is_replaced_and_the_plugin_stays_aside(
    machine, kind, statement
):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    machine.configure(OPEN)
    machine.plugin("bad", misbehaving(statement.replace("ENDLESS", repr(endless)), kind))
    machine.call()
    url = machine.facts()["url"]

    with ThreadPoolExecutor() as pool:
        pool.submit(machine.call, "weird", "one")
        eventually(lambda: visits(machine))
        other = machine.call("ls", "two")

    assert other.denial is None
    assert "'bad' is set aside" in other.notices
    assert machine.call(FORCE_PUSH).denial
    assert machine.facts()["url"] == url
    machine.cli("stop")
    assert machine.call("weird").denial is None
    assert visits(machine) == 1


def test_the_plugin_that_freezes_is_told_from_one_that_only_waits(machine, tmp_path):
    gate = Gate(tmp_path / "gate")
    patient = f"""
        @hookimpl
        def tool_execute_before(call):
            if call.command == "wait":
                open("{gate.path}.seen", "a").write("1 ")
                while not os.path.exists("{gate.path}"):
                    time.sleep(0.05)
    """
    machine.configure(OPEN)
    machine.plugin("patient", source(patient))
    machine.plugin("bad", misbehaving(REGEX))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(machine.call, "wait", "one")
        gate.reached()
        machine.call("weird", "two")
        gate.open()

    assert waiting.result().denial is None
    assert "'bad'" in machine.problems
    assert "patient" not in machine.problems


def test_a_pattern_that_freezes_is_set_aside_until_the_setting_changes(machine):
    machine.configure("[plugins.redact]\npatterns = ['(a+)+$']")
    machine.call()

    assert "withheld" in str(machine.result("a" * 60 + "b").data)

    assert "'redact' is set aside" in machine.problems
    machine.configure("[plugins.redact]\npatterns = ['a+$']")
    assert machine.result("fine").data.keys() <= {"systemMessage"}
    assert machine.problems == ""


def test_a_package_that_was_set_aside_runs_its_new_code_once_it_is_edited(machine, site):
    install(site, "bad", misbehaving("time.sleep(3600)", "async def"))
    machine.call("weird")
    assert "set aside" in machine.call().denial

    (site / "bad.py").write_text(denying("weird"))

    assert machine.call("weird").denial == "No weird."
    assert machine.call().denial is None


def test_enable_tries_a_plugin_again_as_it_is(machine):
    machine.plugin("bad", misbehaving("time.sleep(3600)", "async def"))
    machine.call("weird")
    assert "set aside" in machine.cli("try", "ls").stdout

    machine.cli("plugins", "enable", "bad")

    assert machine.call().denial is None


def test_a_spinning_hook_is_ended_at_its_timeout_and_gives_the_core_back(machine):
    machine.configure("[plugins.bad]\ntimeout = 0.2")
    machine.plugin("bad", misbehaving("while True: pass"))
    machine.call()
    pid = machine.pid

    for _ in range(10):
        assert "took over 0.2 s" in machine.call("weird").denial

    eventually(lambda: is_resting(pid))
    assert (machine.call().denial, machine.pid) == (None, pid)


def test_a_hook_that_spins_through_every_interrupt_ends_with_its_process(machine):
    machine.configure(OPEN)
    machine.plugin(
        "bad", misbehaving("import hashlib; hashlib.pbkdf2_hmac('sha1', b'', b'', 2**31 - 1)")
    )
    machine.call()
    pid = machine.pid

    machine.call("weird")

    eventually(lambda: not is_alive(pid))
    assert "'bad' is set aside" in machine.problems
    assert machine.call().denial is None


def test_mending_a_plugin_clears_its_count_of_hung_calls(machine):
    machine.configure("[plugins.bad]\ntimeout = 0.1")
    machine.plugin("bad", misbehaving("time.sleep(3600)"))
    for _ in range(8):
        machine.call("weird")
    assert "8 earlier calls still hang" in machine.call().denial

    machine.plugin("bad", denying("weird"))

    assert machine.call().denial is None


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (SEGFAULT, "Segmentation fault"),
        (f"{NO_CORE}; os.abort()", "Aborted"),
        ("os._exit(3)", "os._exit(3)"),
        ("import ctypes; ctypes.CDLL(None).exit(1)", "exit()"),
    ],
    ids=["segfault", "abort", "exit", "exit in C"],
)
def test_a_hook_that_crashes_the_daemon_twice_is_set_aside_with_the_cause(
    machine, statement, cause
):
    machine.plugin("bad", misbehaving(statement))

    denial = machine.call("weird").denial

    assert "'bad' is set aside" in denial
    assert cause in denial
    assert machine.call("weird").denial
    assert visits(machine) == 2


def test_a_plugin_that_crashes_as_it_is_imported_is_set_aside(machine):
    machine.configure(OPEN)
    machine.call()
    machine.plugin("bad", denying("weird") + SEGFAULT)

    reply = machine.call()

    assert reply.denial is None
    assert "'bad' is set aside" in reply.notices
    assert machine.call(FORCE_PUSH).denial


@pytest.mark.parametrize(
    ("statement", "cause"),
    [(SEGFAULT, "plugin 'bad' crashed the daemon"), ("os.kill(os.getpid(), 9)", "lack of memory")],
    ids=["crash", "no trace"],
)
def test_a_turn_that_ends_the_daemon_at_each_resume_is_set_aside(machine, statement, cause):
    machine.plugin("bad", misbehaving(f"time.sleep(0.2); {statement}"))
    # As on a busy machine, the turn is slow to begin after each restart.
    write(machine.work / ".hookstead/plugins/slow.py", f"{denying('never')}time.sleep(0.5)")
    trust(machine.work)
    machine.call()
    start_turn(machine, "poison", call("shell", command="echo weird"), "Done.")

    eventually(lambda: machine.call().denial is None and machine.stored("was set aside"), 100)

    assert cause in ending(machine, "poison")["text"]
    assert cause in machine.problems
    assert machine.call().denial is None


def test_a_turn_in_flight_is_not_blamed_for_a_client_s_crash(machine):
    machine.configure(OPEN)
    machine.plugin("bad", misbehaving(SEGFAULT))
    slow = "@hookimpl\ndef step_before():\n    time.sleep(3)"
    machine.plugin("slow", source(slow))
    machine.call()
    start_turn(machine, "innocent", "Done.")

    machine.call("weird")

    assert ending(machine, "innocent")["status"] == "completed"


def test_a_kill_from_outside_blames_nobody(machine):
    machine.plugin("bad", misbehaving("while not (home / 'go').exists(): time.sleep(0.05)"))
    machine.call()
    start_turn(machine, "t", call("shell", command="echo weird"), "Done.")

    for count in range(1, 6):
        eventually(lambda count=count: visits(machine) == count)
        machine.kill()
        assert machine.call(session=f"s{count}").data == {}
    (machine.home / "go").touch()

    assert ending(machine, "t")["status"] == "completed"
    assert machine.problems == ""


def test_a_daemon_that_was_stopped_for_a_while_goes_on_and_blames_nobody(machine):
    machine.plugin("bad", misbehaving("time.sleep(1)", "async def"))
    machine.call()
    pid = machine.pid
    with ThreadPoolExecutor() as pool:
        held = pool.submit(machine.call, "weird")
        eventually(lambda: visits(machine))
        os.kill(pid, signal.SIGSTOP)
        time.sleep(7)
        os.kill(pid, signal.SIGCONT)

    assert (held.result().data, machine.pid, machine.problems) == ({}, pid, "")


def test_a_watchdog_that_is_killed_is_replaced(machine):
    machine.call()
    pid = machine.pid
    (watchdog,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    os.kill(int(watchdog), signal.SIGKILL)

    eventually(lambda: machine.call().denial is None and machine.pid != pid)
    assert Path(f"/proc/{machine.pid}/task/{machine.pid}/children").read_text()


def test_one_project_s_slow_load_holds_up_no_other(machine, tmp_path):
    gate, slow = Gate(tmp_path / "gate"), tmp_path / "slow"
    (slow / ".hookstead/plugins").mkdir(parents=True)
    wait = f"open('{gate.path}.seen', 'a').write('1 ')\nwhile not os.path.exists('{gate.path}'):"
    (slow / ".hookstead/plugins/heavy.py").write_text(source(f"{wait} time.sleep(0.05)"))
    machine.cli("trust", cwd=slow)
    machine.call()

    with ThreadPoolExecutor() as pool:
        loading = pool.submit(machine.call, cwd=slow, session="slow")
        gate.reached()
        machine.configure("[plugins.guard]")
        assert machine.call(FORCE_PUSH).denial
        assert machine.problems == ""
        assert not loading.done()
        gate.open()


def test_a_stuck_observer_s_backlog_is_bounded_by_size_and_the_person_is_told(machine):
    machine.plugin("stuck", source("@hookimpl\ndef event(event):\n    time.sleep(3600)"))

    replies = [machine.result("x" * 200_000) for _ in range(80)]

    told = [reply.notices for reply in [*replies, machine.call()] if reply.notices]
    assert len(told) == 1
    assert "'stuck' was too slow for its events" in told[0]
    assert "'stuck' was too slow" in machine.problems


def test_a_hook_that_starves_the_loop_in_bursts_is_blamed_and_not_its_victim(machine):
    victim = """
        @hookimpl
        async def tool_execute_before(home):
            for _ in range(20):
                (home / "config.toml").read_text()
    """
    machine.configure('[plugins.bad]\nmode = "shadow"\ntimeout = 100')
    machine.plugin("victim", source(victim))
    machine.plugin("bad", misbehaving('while True: re.match("(a+)+$", "a" * 22 + "b")'))
    machine.call()

    with ThreadPoolExecutor() as pool:
        starving = pool.submit(machine.call, "weird", "one")
        while not starving.done():
            machine.call("ls", "two")

    assert "'bad' is set aside" in machine.problems
    assert "victim" not in machine.problems
    assert machine.call().denial is None


def test_an_observer_that_blocks_briefly_at_each_event_lets_calls_in_between(machine):
    machine.plugin("slow", source("@hookimpl\nasync def event():\n    time.sleep(1.5)"))

    replies = [machine.call(session=f"s{number}") for number in range(8)]

    assert [reply.denial for reply in replies] == [None] * 8


def test_two_projects_with_bad_plugins_of_one_name_freeze_the_daemon_once_each(machine, tmp_path):
    for name in "ab":
        bad = f"# {name}\n{misbehaving('time.sleep(3600)', 'async def')}"
        write(tmp_path / name / ".hookstead/plugins/policy.py", bad)
        trust(tmp_path / name)

    for name in "abab":
        assert machine.call("weird", name, tmp_path / name).denial

    assert visits(machine) == 2


@pytest.mark.parametrize(
    "statement",
    [
        "import threading; threading.Thread(target=time.sleep, args=[3600]).start()",
        "import asyncio; await asyncio.to_thread(time.sleep, 3600)",
        "import asyncio, sys; asyncio.get_running_loop().call_soon(sys.exit, 'No key.')",
        "import signal; signal.alarm(1); time.sleep(1.1)",
    ],
    ids=["thread", "to_thread", "sys.exit", "alarm"],
)
def test_what_a_plugin_leaves_behind_neither_ends_the_daemon_nor_keeps_it(machine, statement):
    machine.configure(OPEN)
    machine.plugin("bad", misbehaving(statement, "async def"))
    machine.call()
    pid = machine.pid

    machine.call("weird")

    assert (machine.call().denial, machine.pid) == (None, pid)
    assert machine.cli("stop").returncode == 0
    eventually(lambda: not is_alive(pid))


def test_a_spinner_in_a_thread_or_a_cancelled_tool_gives_the_core_back(machine):
    plugin = """
        import asyncio

        def spin():
            "Spin."
            open(os.environ["HOOKSTEAD_HOME"] + "/visits", "a").write("x")
            while True:
                pass

        @hookimpl
        async def tool_execute_before(call):
            if call.command == "weird":
                await asyncio.to_thread(spin)

        @hookimpl
        def register_capabilities():
            return [capability("spinning", tools=[spin])]
    """
    machine.configure(OPEN)
    machine.plugin("bad", source(plugin))
    machine.call("weird")
    start_turn(machine, "t", call("spin"), "Done.")
    eventually(lambda: visits(machine) == 2)

    machine.api("POST", "/threads/t/cancel")

    eventually(lambda: is_resting(machine.pid))


def test_a_blocking_callback_with_no_frame_of_a_plugin_is_interrupted_too(machine):
    statement = "import asyncio; asyncio.get_running_loop().call_soon(time.sleep, 3600)"
    machine.plugin("bad", misbehaving(statement, "async def"))
    machine.call()
    pid = machine.pid

    machine.call("weird")

    assert (machine.call().denial, machine.pid) == (None, pid)
    assert "held up every session" in machine.problems
