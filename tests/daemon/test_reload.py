"""Changed config and one-file plugins count from the next call, and broken ones never do."""

import pytest

from support.payloads import denial
from support.rig import Rig, order, shell_payload

PLUGIN = """
from attrs import frozen
from hookstead import Deny, hookimpl

@frozen
class Settings:
    reason: str = "{reason}"

@hookimpl
def tool_execute_before(call, settings):
    return Deny(settings.reason) if call.command == "probe" else None
"""


@pytest.fixture(scope="module")
def changing(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("changing")) as rig:
        yield rig


@pytest.fixture
def daemon(changing):
    yield changing
    changing.configure("")
    (changing.home / "plugins" / "probe.py").unlink(missing_ok=True)
    (changing.home / "deciding" / "probe").unlink(missing_ok=True)
    assert changing.get("/status")["problems"] == []


def write_plugin(daemon, reason):
    (daemon.home / "plugins" / "probe.py").write_text(PLUGIN.format(reason=reason))


def test_a_plugin_is_added_changed_and_removed(daemon):
    assert daemon.hook("probe") is None
    for reason in ("one", "two", "six"):
        write_plugin(daemon, reason)
        assert reason in daemon.hook("probe")

    (daemon.home / "plugins" / "probe.py").unlink()
    assert daemon.hook("probe") is None
    assert "hookstead plugins forget probe" in daemon.get("/status")["problems"][0]


def test_a_client_whose_adapter_is_switched_off_fails_closed_by_socket_and_by_http(daemon):
    daemon.configure("[plugins.client-claude-code]\nenabled = false")

    by_http = daemon.post("/hooks/claude-code", **shell_payload("ls", daemon.work))

    with pytest.raises(ValueError, match="No plugin has an adapter"):  # The launcher then denies.
        daemon.hook("ls")
    assert "No plugin has an adapter" in denial(by_http)
    assert daemon.http.post("/hooks/nobody", json={}).status_code == 400


def test_settings_and_switches_follow_config(daemon):
    write_plugin(daemon, "default")
    daemon.configure('[plugins.probe]\nreason = "configured"')
    assert "configured" in daemon.hook("probe")

    daemon.configure("[plugins.probe]\nenabled = false")
    assert daemon.hook("probe") is None


def test_a_preflight_follows_config(daemon):
    headers = {"Origin": "https://app.test", "Access-Control-Request-Method": "POST"}
    daemon.configure('[daemon]\nallowed_origins = ["https://app.test"]')
    assert daemon.http.options("/threads", headers=headers).status_code == 200

    daemon.configure("")
    assert daemon.http.options("/threads", headers=headers).status_code == 400


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("plugins/probe.py", "def broken(:", "probe"),
        ("plugins/probe.py", "raise SystemExit(3)", "probe"),
        ("config.toml", "[plugins", "not valid TOML"),
        ("config.toml", '[plugins.probe]\nreasn = "x"', "Did you mean 'reason'"),
    ],
)
def test_a_broken_change_keeps_the_last_good_set_and_says_so(daemon, file, text, cause):
    write_plugin(daemon, "good")
    assert "good" in daemon.hook("probe")
    (daemon.home / file).write_text(text)

    assert "good" in daemon.hook("probe")
    assert daemon.hook("ls") is None
    (problem,) = daemon.get("/status")["problems"]
    assert cause in problem
    assert problem in [line["event"] for line in daemon.lines if line["level"] == "error"]


def test_a_turn_in_flight_survives_a_reload(daemon, gate):
    thread = daemon.thread()
    turn = daemon.send(thread, order("hold", gate=gate.path))
    gate.reached()
    write_plugin(daemon, "new")
    assert "new" in daemon.hook("probe")

    gate.open()
    assert daemon.ended(thread, turn)["text"] == "through"


def test_the_advice_in_a_refusal_works_without_a_restart(daemon):
    headers = {"Host": "agents.test"}
    assert "allowed_hosts" in daemon.http.get("/status", headers=headers).json()["error"]

    daemon.configure('[daemon]\nallowed_hosts = ["agents.test"]')
    assert daemon.http.get("/status", headers=headers).status_code == 200
