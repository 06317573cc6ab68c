"""A resource lasts until a reload replaces it, and the calls that use it have ended."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.daemon import eventually
from support.rig import Rig

PLUGIN = """
import contextlib, pathlib, time
from attrs import frozen
from hookstead import Deny, hookimpl

@frozen
class Settings:
    name: str = "{name}"

@hookimpl
@contextlib.contextmanager
def plugin_resource(home, settings):
    def note(text):
        with open(home / "notes", "a") as file:
            print(text, settings.name, file=file)

    state = {{"name": settings.name, "is_open": True}}
    note("enter")
    yield state
    state["is_open"] = False
    note("leave")

@hookimpl
def tool_execute_before(call, resource):
    if call.command.startswith("hold "):
        gate = pathlib.Path(call.command[5:])
        gate.with_suffix(".seen").write_text("1")
        while not gate.exists():
            time.sleep(0.01)
    return Deny(f"{{resource['name']}} {{resource['is_open']}}")
{more}
"""


@pytest.fixture
def daemon(tmp_path):
    rig = Rig(tmp_path)
    save(rig, "one")
    with rig:
        yield rig


def save(daemon, name, more=""):
    (daemon.home / "plugins" / "owner.py").write_text(PLUGIN.format(name=name, more=more))


def notes(daemon):
    return (daemon.home / "notes").read_text().splitlines()


def test_it_is_replaced_with_its_code_or_its_table_and_outlives_other_changes(daemon):
    daemon.configure("max_steps = 9")
    assert (daemon.hook("ls"), notes(daemon)) == ("one True", ["enter one"])

    save(daemon, "two")
    assert daemon.hook("ls") == "two True"
    eventually(lambda: notes(daemon) == ["enter one", "enter two", "leave one"])

    daemon.configure("[plugins.owner]\nname = 'three'")
    assert daemon.hook("ls") == "three True"
    daemon.configure("[plugins.owner]\nenabled = false")
    assert daemon.hook("ls") is None
    eventually(lambda: sorted(notes(daemon)[3:]) == ["enter three", "leave three", "leave two"])


def test_a_call_in_flight_keeps_the_old_one(daemon, gate):
    with ThreadPoolExecutor() as pool:
        held = pool.submit(daemon.hook, f"hold {gate.path}")
        gate.reached()
        for name in ("two", "three"):
            save(daemon, name)
            assert daemon.hook("ls") == f"{name} True"
        eventually(lambda: daemon.cli("status").returncode == 0)  # Time enough to leave too early.
        gate.open()
        assert held.result() == "one True"

    eventually(lambda: {"leave one", "leave two"} <= {*notes(daemon)})


def test_a_project_that_is_not_in_use_does_not_keep_the_old_one(daemon):
    (daemon.work / "hookstead.toml").touch()
    assert daemon.cli("trust").returncode == 0
    assert daemon.hook("ls") == "one True"

    save(daemon, "two")
    daemon.get("/status")

    eventually(lambda: notes(daemon) == ["enter one", "enter two", "leave one"])


def test_a_refused_reload_leaves_only_what_it_entered(daemon):
    save(daemon, "two", "@hookimpl\ndef register_agents(): 1 / 0")

    assert daemon.hook("ls") == "one True"

    eventually(lambda: notes(daemon) == ["enter one", "enter two", "leave two"])
    daemon.process.terminate()
    daemon.process.wait(30)
    assert notes(daemon)[3:] == ["leave one"]
