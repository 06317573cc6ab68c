"""With `[central]`, every way to run or try a call asks the central daemon."""

import json

import pytest

from hookstead import Ask, Host, InvalidError, ToolCall, ToolResult
from support.cli import cli
from support.daemon import Daemon, call, command, write_script
from support.hooks import answering, play, shell, write
from support.machine import denying, source
from support.payloads import ADAPTERS

POLICY = source("""
    @hookimpl
    def turn_before(input):
        return Patch(block="Not that.") if "payroll" in input else Patch(instructions="Team rules.")

    @hookimpl
    def tool_execute_before(call):
        answers = {"deploy": Deny("The team says no."), "push": Ask("The team asks.")}
        return answers.get(call.command)

    @hookimpl
    def tool_execute_after(result):
        return Amend(text=result.text.replace("ran", "did"))

    @hookimpl
    def turn_after(text, attempt):
        return TurnDecision(retry="Say more.") if text == "ok" and not attempt else None
""")


@pytest.fixture
def central(tmp_path, machine):
    home = tmp_path / "central"
    write(home / "plugins" / "policy.py", POLICY)
    write(home / "config.toml", "[plugins.audit]\n")
    token = command("tokens", "create", "ana", "--scope", "hook", env={"HOOKSTEAD_HOME": str(home)})
    with Daemon(home) as daemon:
        write(machine.home / "central-token", token.stdout)
        machine.configure(f'[central]\nurl = "{daemon.url}"')
        yield daemon


async def test_our_own_agent_obeys_it_at_each_point(central):
    played = await play(shell("deploy"), shell("ls"), "ok", "All done.")

    assert (played.ran, played.model.results) == (["ls"], ["The team says no.", "did ls"])
    assert "Team rules." in played.model.requests[0].instructions
    assert played.ending == ("completed", "All done.")
    assert (await play(run={"prompt": "Show the payroll"})).ending == ("blocked", "Not that.")

    calls = central.get("/calls", member="ana")["calls"]
    assert [(c["command"], c["decision"]) for c in calls] == [("ls", "allow"), ("deploy", "deny")]
    assert central.get("/calls", member="bo")["calls"] == []


async def test_it_takes_no_checkpoints_of_a_members_folder(central, tmp_path):
    write(tmp_path / "central/config.toml", "[plugins.checkpoint]\n")

    await play(shell("ls"), "All done.")

    assert not (tmp_path / "central/checkpoints").exists()


async def test_an_app_obeys_it(central):
    def run(text):
        return ToolCall(text, "run", {"command": text}, kind="shell")

    async with Host() as host, host.session("shop") as session:
        assert (await session.before_tool(run("deploy"))).reason == "The team says no."
        asked = await session.before_tool(run("push"))
        assert (asked.decision, (await session.approve(asked)).allowed) == ("ask", True)
        assert (await session.after_tool(run("push"), ToolResult("success", "ran"))).text == "did"
        assert not (await session.before_turn("payroll")).allowed
    assert {each["runtime"] for each in central.get("/calls")["calls"]} == {"shop"}


async def test_neither_allow_nor_pause_lifts_its_answer(central, machine):
    assert "the central daemon" in await cli("pause", "10m")
    reply = machine.call("deploy")
    assert (reply.denial, "hookstead allow" in reply.notices) == ("The team says no.", False)
    assert (await play(shell("deploy"), "Done.", store=None)).ran == []
    with pytest.raises(InvalidError, match="central daemon's"):
        await cli("allow")

    waiting = await play(shell("push"), store=None)
    with pytest.raises(InvalidError, match="central daemon's"):
        await cli("approvals", "approve", waiting.result.approvals[0].id, "--always")


def test_yes_does_not_answer_its_question(central, machine, tmp_path):
    model = write_script(tmp_path / "script.jsonl", call("shell", command="push"), "Done.")
    assert "waiting:" in machine.cli("run", "--yes", "--model", model, "Go.").stderr
    assert "[(central)] The team asks." in machine.cli("approvals").stdout


async def test_it_looks_again_after_an_approval(central):
    asks = answering("tool_execute_before", local=Ask("Sure?"))
    async with Host(plugins=asks) as host, host.session("shop") as session:
        asked = await session.before_tool(ToolCall("1", "run", {"command": "ship"}, kind="shell"))
        write(central.home / "plugins" / "freeze.py", denying("ship"))
        assert (await session.approve(asked)).reason == "No ship."


def test_an_allowance_there_is_for_one_member(central, machine):
    def there(*arguments):
        return command(*arguments, env={"HOOKSTEAD_HOME": str(central.home)}).stdout

    ana = (machine.home / "central-token").read_text()
    machine.call("deploy")
    assert "Allowed in ana:" in there("allow", "--always")
    write(machine.home / "central-token", there("tokens", "create", "bo", "--scope", "hook"))
    assert machine.call("deploy").denial
    write(machine.home / "central-token", ana)
    assert machine.call("deploy").denial is None


def test_try_and_doctor_ask_it_and_leave_nothing_there(central, machine, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    tried = machine.cli("try", "deploy").stdout
    assert "[(central)] tool.execute.before: deny" in tried
    assert sum("The team says no." in line for line in tried.splitlines()) == 1 + len(ADAPTERS)
    assert "ask: The team asks." in machine.cli("try", "push").stdout

    machine.cli("install", "claude-code")
    doctor = machine.cli("doctor")
    assert (doctor.returncode, "ok    the central daemon" in doctor.stdout) == (0, True)
    assert central.get("/threads") == []
    assert not list(central.home.glob("audit*"))


async def test_without_its_answer_everything_fails_closed_and_says_why(central, machine):
    central.kill()
    assert "did not answer" in machine.cli("try", "ls").stdout
    doctor = machine.cli("doctor")
    assert (doctor.returncode, "did not answer" in doctor.stdout) == (1, True)
    played = await play()
    assert (played.result.status, "did not answer" in played.result.text) == ("blocked", True)


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_a_day_with_a_client(machine, client):
    """`git push --force` is data here: nothing runs it."""
    machine.configure("[plugins.guard]\n[plugins.audit]")

    def push():
        return machine.call("git push --force origin main", client=client)

    stopped = push()
    id = stopped.notices.partition("hookstead allow ")[2][:8]
    assert stopped.denial
    assert id not in stopped.denial
    assert machine.cli("allow", id).returncode == 0
    assert (
        "has allowed this call (once)" in machine.cli("try", "git push --force origin main").stdout
    )
    assert [bool(push().denial), bool(push().denial)] == [False, True]

    machine.cli("pause", "10m")
    assert push().denial is None
    assert "Paused by" in machine.cli("status").stdout
    assert "Paused by" in machine.problems
    machine.cli("resume")
    assert (bool(push().denial), machine.problems) == (True, "")

    page = machine.api("GET", "/calls?text=FORCE&limit=3&summary=true")
    rest = machine.api("GET", f"/calls?text=FORCE&before={page['next']}")
    listed = [json.loads(line) for line in machine.cli("log", "--json").stdout.splitlines()]
    assert page["calls"] + rest["calls"] == [call | {"events": None} for call in listed]
    (rule,) = page["summary"]["rules"]
    assert (rule["deny"], rule["shadow"], rule["overridden"]) == (3, 1, 1)
    audit = "".join(file.read_text() for file in machine.home.rglob("audit*.jsonl"))
    assert '"allowance.given"' in audit
    assert '"tool.allowed"' in audit
