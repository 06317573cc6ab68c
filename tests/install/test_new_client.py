"""A client that hookstead has never heard of is added with `pip install`, while the daemon runs."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from install.environments import ROOT, Environment, InstalledUser, build_wheel, command_in
from support.daemon import eventually
from support.payloads import ADAPTERS, denial

ACME = ROOT / "docs" / "examples" / "hookstead-acme"

RULES = """
from hookstead import Allow, Amend, Ask, Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    if call.command == "echo rewrite":
        return call.with_command("echo rewritten")
    answers = {"echo deny": Deny("Not here."), "echo ask": Ask("Sure?"), "echo allow": Allow()}
    return answers.get(call.command)

@hookimpl
def tool_execute_after(call):
    return Amend(text="Clean.") if call.command == "echo replace" else None
"""

EVERY_KIT_TEST = """
from hookstead import Deny, hookimpl

class Rules:
    @hookimpl
    def tool_execute_before(self, call):
        return Deny("No.") if call.command == "echo deny" else None

def test_rules(every_kit):
    assert every_kit.load(Rules()).shell("echo deny").decision == "deny"
"""

UNRELATED_TEST = """
import sys

def test_unrelated(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("hookstead")
    assert [name for name in sys.modules if name.startswith("hookstead")] == ["hookstead_pytest"]
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("venv"), ROOT, "pytest")


@pytest.fixture(scope="module")
def before(environment, tmp_path_factory):
    """A user whose daemon runs, and what that user saw before acme's package came."""
    with InstalledUser(environment, tmp_path_factory.mktemp("user")) as user:
        (user.home / "plugins" / "rules.py").write_text(RULES)
        user.start_daemon()
        refusal = user.run("install", "acme", status=1)
        yield user, {"pid": user.daemon["pid"], "refusal": refusal, "runs": every_kit_runs(user)}


@pytest.fixture(scope="module")
def acme(tmp_path_factory):
    return build_wheel(ACME, tmp_path_factory.mktemp("acme"))


@pytest.fixture(scope="module")
def user(environment, before, acme):
    user, _ = before
    environment.pip("install", acme)
    user.run("install", "acme")
    return user


@pytest.fixture
def send(user, request):
    """Give the installed hook command a payload, in a session of the test's own."""
    command = command_in(settings_of(user), "BeforeTool")

    def send(script, event="BeforeTool", **more):
        return user.hook(command, payload(user, request.node.name, script, event) | more)

    return send


def settings_of(user):
    return user.folder / ".acme" / "settings.json"


def payload(user, session, script, event="BeforeTool"):
    return {
        "hook_event_name": event,
        "session_id": re.sub(r"\W", "-", session),
        "cwd": str(user.project),
        "tool_name": "run",
        "tool_input": {"script": script, "quiet": True},
    }


def run_pytest(user, source):
    (user.project / "test_it.py").write_text(source)
    return user.execute("pytest", "-v", "test_it.py")


def every_kit_runs(user):
    return set(re.findall(r"test_rules\[(.+)\] PASSED", run_pytest(user, EVERY_KIT_TEST)))


def test_the_client_is_unknown_without_its_package(before):
    assert "No plugin has an adapter for the client 'acme'" in before[1]["refusal"]


def test_install_hooks_the_declared_events_once(user):
    written = settings_of(user).read_text()

    assert json.loads(written)["hooks"].keys() == {"BeforeTool", "AfterTool"}
    assert command_in(settings_of(user), "AfterTool") == command_in(settings_of(user), "BeforeTool")
    assert "Already installed" in user.run("install", "acme")
    assert settings_of(user).read_text() == written


def test_a_call_is_denied_with_no_restart_by_hand(before, user, send):
    assert denial(send("echo deny")) == "Not here."
    assert user.daemon["pid"] != before[1]["pid"]


def test_a_call_with_no_opinion_passes(send):
    assert send("echo hello") == {}


def test_a_rewrite_has_the_clients_own_argument_names(send):
    assert send("echo rewrite")["hookSpecificOutput"] == {
        "hookEventName": "BeforeTool",
        "updatedInput": {"script": "echo rewritten", "quiet": True},
    }


@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_an_ask_waits_for_a_person(user, send, answer):
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(send, "echo ask")
        [approval] = eventually(lambda: user.listing("approvals"))
        assert (approval["prompt"], reply.done()) == ("Sure?", False)

        user.run("approvals", answer, approval["id"], "--reason", "I said so.")

    if answer == "approve":
        assert reply.result() == {}
    else:
        assert "I said so." in denial(reply.result())


def test_an_allow_is_dropped(send):
    assert send("echo allow") == {}


def test_a_replaced_result_becomes_a_warning(send):
    assert send("echo replace", "AfterTool", tool_response="Raw.") == {
        "systemMessage": "hookstead: acme cannot replace a result: the model reads the original."
    }


def test_an_undeclared_event_is_refused(send):
    assert "does not know the event 'BeforeScript'" in denial(send("echo hello", "BeforeScript"))


def test_it_fails_closed_with_no_daemon(user, send):
    with user.without_daemon():
        assert "the daemon did not start" in denial(send("echo hello"))
        assert "could not decide" in denial(send("echo hello", "BeforeScript"))
    assert send("echo hello") == {}


def test_it_fails_closed_once_the_package_is_gone(environment, acme, user, send):
    assert send("echo hello") == {}
    environment.pip("uninstall", "--yes", "hookstead-acme")
    try:
        assert "No plugin has an adapter for the client 'acme'" in denial(send("echo hello"))
        with user.without_daemon():
            assert "the daemon did not start" in denial(send("echo hello"))
    finally:
        environment.pip("install", acme)
    assert send("echo hello") == {}


def test_doctor_proves_the_hook_and_names_what_is_unsupported(user):
    report = user.run("doctor")

    assert f"ok    acme: a call went through the hook in {settings_of(user)}" in report
    assert "plugin rules: acme cannot ask a person: waits in `hookstead approvals`." in report
    assert "acme cannot rewrite" not in report


def test_try_shows_what_the_client_would_be_told(user):
    assert re.search(r'acme +{.*"script": "echo rewritten"', user.run("try", "echo rewrite"))
    assert re.search(r"acme +nothing, until someone answers", user.run("try", "echo ask"))


def test_try_recognises_the_clients_payload(user):
    (user.project / "payload.json").write_text(json.dumps(payload(user, "s", "echo deny")))

    told = user.run("try", "--payload", "payload.json").partition("acme is told")[2]

    assert denial(told) == "Not here."


def test_uninstall_leaves_only_the_users_own_settings(user):
    try:
        user.run("uninstall", "acme")
        assert not settings_of(user).exists()

        own = '{\n  "theme": "dark"\n}\n'
        settings_of(user).write_text(own)
        user.run("install", "acme")
        user.run("uninstall", "acme")
        assert settings_of(user).read_text() == own
        assert "acme: not installed" in user.run("doctor")
    finally:
        user.run("install", "acme")


def test_every_kit_gains_a_run(before, user):
    assert before[1]["runs"] == {"hookstead", *ADAPTERS}
    assert every_kit_runs(user) == {*before[1]["runs"], "acme"}


def test_the_packages_own_test_passes(user):
    assert "1 passed" in user.execute("pytest", "-p", "no:cacheprovider", cwd=ACME)


def test_a_test_run_without_our_fixtures_does_not_import_hookstead(user):
    assert "1 passed" in run_pytest(user, UNRELATED_TEST)
