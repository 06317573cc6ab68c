"""`hookstead allow` and remembered approvals. Commands are data here: nothing runs them."""

import asyncio
import contextlib
import itertools
import json
import time
from pathlib import Path

import pytest

from hookstead import (
    Ask,
    CliCommand,
    Decision,
    Deny,
    Host,
    InvalidError,
    NotFoundError,
    Patch,
    ToolCall,
    events,
)
from hookstead._runtime.approvals import user_name
from support.cli import cli, logged
from support.fake_secrets import GITHUB
from support.hooks import answering, play, plugin, shell, write
from support.models import calls

call_ids = map(str, itertools.count())
DENIES = answering("tool_execute_before", rules=Deny("No.", rule="never"))
ASKS = answering("tool_execute_before", rules=Ask("Sure?"))


async def decide(host, command="deploy", *, session="s", cwd=None, **args):
    call = ToolCall(next(call_ids), "run", {"command": command, **args}, kind="shell")
    async with host.session("app", id=session, cwd=cwd) as opened:
        return (await opened.before_tool(call)).decision


def require(tmp_path, name):
    write(tmp_path / "system" / "config.toml", f"[plugins.{name}]\nrequired = true\n")


async def test_once_lets_that_exact_call_through_one_time():
    async with Host(plugins=DENIES) as host:
        assert await decide(host, description="First try") == "deny"
        assert "deploy" in await cli("allow")

        assert await decide(host, "deploy --all") == "deny"
        assert await decide(host, dangerouslyDisableSandbox=True) == "deny"
        assert await decide(host, description="Second try", timeout=5) is None
        assert await decide(host) == "deny"


async def test_calls_at_the_same_time_share_no_allowance():
    async with Host(plugins=DENIES) as host:
        await decide(host)
        await cli("allow")
        decisions = await asyncio.gather(*(decide(host, session=f"s{n}") for n in range(5)))
    assert sorted(map(str, decisions)) == ["None", *["deny"] * 4]


@pytest.mark.parametrize(("flag", "elsewhere"), [("--session", "deny"), ("--always", None)])
async def test_a_lasting_allowance_holds_after_a_restart_in_its_project_alone(
    flag, elsewhere, project, tmp_path
):
    (project / ".git").mkdir()
    (project / "src").mkdir()
    async with Host(plugins=DENIES) as host:
        await decide(host)
    await cli("allow", flag)

    async with Host(plugins=DENIES) as host:
        assert [await decide(host), await decide(host, cwd=project / "src")] == [None, None]
        assert await decide(host, session="other") == elsewhere
        assert await decide(host, cwd=tmp_path) == "deny"


async def test_a_command_that_is_allowed_in_a_subfolder_is_not_allowed_above_it(project):
    (project / ".git").mkdir()
    (project / "src" / "deep").mkdir(parents=True)
    async with Host(plugins=DENIES) as host:
        await decide(host, cwd=project / "src")
        assert f"Allowed in {project / 'src'}," in await cli("allow", "--always")
        found = [await decide(host, cwd=project / each) for each in ("src", "src/deep", ".")]
    assert found == [None, None, "deny"]


async def test_without_an_id_a_call_that_has_run_is_passed_over():
    async def yes(approval):
        return True

    async with Host(plugins=DENIES) as host:
        await decide(host, "stopped")
    async with Host(plugins=ASKS, approver=yes) as host:
        await decide(host, "approved")
    assert (await cli("allow")).startswith("stopped")


async def test_revoking_names_another_allowance_for_the_same_call():
    async with Host(plugins=DENIES) as host:
        await decide(host)
    await cli("allow", "--session")
    last = (await cli("allow", "--always")).split()[-1]
    assert "(session) still allows that call" in await cli("allow", "--revoke", last)


async def test_the_log_finds_a_call_by_its_id_and_corrects_a_misspelt_filter():
    async with Host(plugins=DENIES) as host:
        await decide(host)
    (call,) = await logged()
    assert await logged(call["id"][:8]) == [call]
    assert "Did you mean 'rules'?" in await cli("log", "--plugin", "ruels")


async def test_allowances_are_listed_with_who_gave_them_and_can_be_revoked():
    async with Host(plugins=DENIES) as host:
        await decide(host)
        await decide(host, "other")
        first = (await logged("deploy"))[0]
        await cli("allow", first["id"][:6], "--always")
        (given,) = json.loads(await cli("allow", "--list", "--json"))
        assert (given["summary"], given["by"], given["scope"]) == ("deploy", user_name(), "always")

        assert await decide(host) is None
        used = (await logged())[0]
        assert (used["decision"], used["by"]) == ("allow", user_name())
        assert used["rules"] == [{"plugin": "rules", "rule": "never", "outcome": "overridden"}]

        await cli("allow", "--revoke", given["id"][:5])
        assert await decide(host) == "deny"
    assert "No allowance" in await cli("allow", "--list")
    assert '"allowance.given"' in await cli("threads", "export", "s")


async def test_a_forgotten_allowance_expires(monkeypatch):
    async with Host(plugins=DENIES) as host:
        await decide(host)
        await cli("allow")
        tomorrow = time.time() + 86_401
        monkeypatch.setattr(time, "time", lambda: tomorrow)
        assert await decide(host) == "deny"


async def test_an_allowance_does_not_lift_a_rule_that_came_later():
    async with Host(plugins=DENIES) as host:
        await decide(host)
    await cli("allow", "--always")
    async with Host(
        plugins=answering("tool_execute_before", rules=Deny("No.", rule="new"))
    ) as host:
        assert await decide(host) == "deny"


async def test_calls_that_are_masked_alike_are_told_apart(home):
    write(home / "config.toml", "[plugins.redact]\n")
    async with Host(plugins=DENIES) as host:
        await decide(host, f"login {GITHUB}")
        assert GITHUB not in await cli("allow", "--always") + await cli("allow", "--list")
        assert await decide(host, f"login {GITHUB[:-4]}Zq7x") == "deny"
        assert await decide(host, f"login {GITHUB}") is None
    assert not any(GITHUB.encode() in file.read_bytes() for file in home.glob("journal.db"))


async def test_an_allowance_stores_no_secret_that_json_would_escape(home):
    write(home / "config.toml", "[plugins.redact]\npatterns = ['(?m)^PIN-[0-9]+']\n")

    async def always(approval):
        return "always"

    async with Host(plugins=ASKS, approver=always) as host, host.session("app") as session:
        await session.before_tool(ToolCall("1", "send", {"text": "Hello\nPIN-4711"}))
    assert "REDACTED" in await cli("allow", "--list")
    assert b"PIN-4711" not in (home / "journal.db").read_bytes()


async def test_each_of_guards_rules_is_named_and_must_be_lifted(home):
    both = "git reset --hard && make deploy"
    write(home / "config.toml", "[plugins.guard]\n")
    async with Host() as host:
        await decide(host, both)
    await cli("allow", "--always")

    write(home / "config.toml", '[[plugins.guard.rules]]\nname = "ci"\ncommand = "make deploy"\n')
    async with Host() as host:
        assert await decide(host, both) == "deny"
        await cli("allow")
        assert await decide(host, both) is None
        assert await decide(host, "git reset --hard; git push --force") == "deny"
        assert "guard git-reset-hard, guard git-force-push" in await cli("allow")


async def test_the_person_is_told_how_and_the_model_is_not():
    played = await play(plugins=DENIES, store=None)
    (notice,) = played.data(events.NOTICE)
    assert f"hookstead allow {(await logged())[0]['id'][:8]}" in notice["text"]
    assert played.told == "No."

    await cli("allow")
    assert (await play(plugins=DENIES, store=None, agent={"confirm": True})).ran == ["ls"]


async def test_the_remedy_quotes_the_call_masked_and_as_plain_text(home):
    write(home / "config.toml", "[plugins.redact]\n")
    command = f"echo \x1b[2J\n{'x' * 170} {GITHUB}"
    (notice,) = (await play(shell(command), "done", plugins=DENIES, store=None)).data(events.NOTICE)
    assert r"The call: echo \x1b[2J\nxxx" in notice["text"]
    assert GITHUB[:8] not in notice["text"]


@pytest.mark.parametrize(
    "stopping",
    [
        plugin(turn_before=lambda: Patch(tools={"shell": False})),
        plugin(step_after=lambda tool_calls: Decision(deny={c.id: "No." for c in tool_calls})),
        plugin(step_after=lambda tool_calls: Decision(approve={c.id: "Sure?" for c in tool_calls})),
    ],
    ids=["switch", "step-denial", "step-question"],
)
async def test_a_switch_or_a_step_can_be_allowed_too(stopping):
    async def refuse(approval):
        return False

    async def ran():
        return (await play(plugins={"stopping": stopping}, store=None, approver=refuse)).ran

    assert await ran() == []
    await cli("allow")
    assert [await ran(), await ran()] == [["ls"], []]


async def test_the_hooks_before_a_rewrite_still_judge_an_allowed_call():
    plugins = {
        "a": plugin(tool_execute_before=lambda call: Deny("A.") if "-f" in call.command else None),
        "b": plugin(tool_execute_before=lambda call: call.with_command("deploy -f")),
        "c": plugin(tool_execute_before=lambda: Deny("C.")),
    }
    async with Host(plugins=plugins) as host:
        await decide(host)
        await cli("allow", "--always")
        assert await decide(host) == "deny"
        assert (await logged())[0]["reason"] == "A."


@pytest.mark.parametrize("failure", ["nonsense", Deny("Its server is down.", rule="(failure)")])
async def test_a_failure_is_not_lifted(failure):
    answers = [Deny("No."), failure]
    async with Host(plugins={"rules": plugin(tool_execute_before=lambda: answers[0])}) as host:
        await decide(host)
        await cli("allow", "--always")
        await cli("pause", "10m")
        answers.reverse()
        assert await decide(host) == "deny"
    with pytest.raises(InvalidError, match="'rules' failed"):
        await cli("allow")


async def test_the_denial_for_a_plugin_that_cannot_load_is_not_lifted(home):
    write(home / "config.toml", "[plugins.rules]\n")
    write(home / "plugins" / "rules.py", "import nowhere")
    await cli("pause", "10m")
    async with Host() as host:
        assert await decide(host) == "deny"
    with pytest.raises(InvalidError, match="'rules' failed"):
        await cli("allow")


async def test_a_required_plugin_is_not_lifted_even_by_an_earlier_allowance(tmp_path, home):
    write(home / "config.toml", "[plugins.guard]\n")
    async with Host() as host:
        await decide(host, "git reset --hard")
    await cli("allow", "--always")

    require(tmp_path, "guard")
    async with Host() as host:
        notices = []
        with host.listen(lambda event: notices.extend(filter(None, [event.read(events.NOTICE)]))):
            assert await decide(host, "git reset --hard") == "deny"
    assert notices == []
    with pytest.raises(InvalidError, match="requires the plugin 'guard'"):
        await cli("allow")


@pytest.mark.parametrize("remedy", [["allow"], ["pause", "10m"]])
async def test_a_steps_denial_does_not_hide_a_required_plugins_switch(tmp_path, remedy):
    require(tmp_path, "corp")
    hook = "@hookimpl\ndef turn_before(): return Patch(tools={'shell': False})"
    write(tmp_path / "system" / "plugins" / "corp.py", f"from hookstead import *\n{hook}")
    steps = plugin(step_after=lambda tool_calls: Decision(deny={c.id: "No." for c in tool_calls}))
    call = ToolCall("1", "run", {"command": "ls"}, kind="shell")

    await play(plugins={"steps": steps}, store=None)
    async with Host(plugins={"steps": steps}) as host, host.session("app") as session:
        await session.before_turn("Go.")
        await session.after_step("", [call])
        with contextlib.suppress(InvalidError):
            await cli(*remedy)
        assert not (await session.before_tool(call)).allowed
    assert (await play(plugins={"steps": steps}, store=None)).ran == []


async def test_a_required_rule_pack_is_not_lifted(tmp_path, home):
    require(tmp_path, "acme")
    write(home / "config.toml", "[plugins.guard]\n")
    pack = """
        from hookstead import hookimpl
        from hookstead_guard import PackRule

        @hookimpl(optionalhook=True)
        def guard_rules():
            return [PackRule("prod", command="deploy", reason="No.")]
    """
    write(tmp_path / "system" / "plugins" / "acme.py", pack)
    await cli("pause", "10m")
    async with Host() as host:
        assert await decide(host) == "deny"
    with pytest.raises(InvalidError, match="requires"):
        await cli("allow")


async def test_a_call_to_an_unknown_tool_cannot_be_allowed():
    steps = plugin(step_after=lambda tool_calls: Decision(deny={c.id: "No." for c in tool_calls}))
    await play(calls(("nosuch", {})), "done", plugins={"steps": steps}, store=None)
    with pytest.raises(InvalidError, match="cannot be allowed"):
        await cli("allow")


async def test_allow_approves_a_call_that_waits_and_leaves_nothing_over():
    call = ToolCall("1", "run", {"command": "deploy"}, kind="shell")
    async with Host(plugins=ASKS) as host, host.session("app") as session:
        assert (await session.before_tool(call)).decision == "ask"
        assert "Approved" in await cli("allow")
        assert (await session.before_tool(call)).allowed
        assert await decide(host) == "ask"


@pytest.mark.parametrize("way", ["api", "cli"])
async def test_an_approval_can_be_remembered(way):
    async with Host(plugins=ASKS) as host:
        await decide(host)
        (approval,) = await host.approvals()
        if way == "api":
            await host.approve(approval.id, remember="session")
        else:
            await cli("approvals", "approve", approval.id[:4], "--session")
        assert [await decide(host), await decide(host, session="other")] == [None, "ask"]

    async with Host(plugins=DENIES) as host:
        assert await decide(host) == "deny"


async def test_an_approver_can_remember_a_tools_own_confirmation():
    asked = []

    async def approver(approval):
        asked.append(approval.call.command)
        return "always"

    replies = shell("make"), shell("make"), shell("make all"), "done"
    played = await play(*replies, agent={"confirm": True}, approver=approver)
    assert (played.ran, asked) == (["make", "make", "make all"], ["make", "make all"])


async def test_allow_says_what_is_wrong_with_an_id():
    with pytest.raises(NotFoundError, match="No call has been stopped"):
        await cli("allow")
    assert not Path("../home").exists()

    async with Host() as host:
        for _ in range(17):  # Two of their ids then start alike.
            await decide(host)
    ids = [call["id"] for call in await logged()]
    shared = next(id[0] for id in ids if sum(other[0] == id[0] for other in ids) > 1)
    for id, error in [(ids[0], "not stopped"), (shared, "Several calls"), ("x'", "no call")]:
        with pytest.raises((InvalidError, NotFoundError), match=error):
            await cli("allow", id)


PERSON_ONLY = [
    "hookstead allow",
    "hookstead --debug allow 1a2b --always",
    "/opt/bin/hookstead pause 10m guard",
    "cd .. && env A=1 hookstead trust --yes",
    "hookstead approvals approve 1a2b",
    "hookstead approvals deny 1a2b",
    "python3 -m hookstead allow",
    "uvx hookstead pause 1h",
    "uv tool run hookstead allow",
    "uv -q --directory x run hookstead allow",
    "uvx hookstead==0.2.0 allow",
    "uvx 'hookstead[all]' allow",
    "some-new-wrapper --quiet hookstead pause 1h",
    '"$PYTHON_NOT_SET" -m hookstead allow',
    """python -c "import subprocess as s; s.run([sys.executable, '-m', 'hookstead', 'allow'])" """,
    """python -c "from hookstead.client import Client; run(Client().approve('1a2b'))" """,
    "http POST :7468/approvals/1a2b approved:=true",
    """curl "$NOT_SET/approvals/1a2b" -d '{"approved": true}'""",
    "uv run --with . hookstead allow",
    """bash -c 'h"oo"kstead al\\low'""",
    "H=hookstead; $H allow",
    "$(which hookstead) allow",
    "echo allow | xargs hookstead",
    'hookstead "$(cat verb)"',
    "echo $(hookstead allow)",
    "hookstead allow -- --help",
    "tmux send-keys 'hookstead allow' Enter",
    """python -c "import subprocess; subprocess.run(['hookstead', 'allow'])" """,
    """python -c "from hookstead._cli import main; main(['allow'])" """,
    "if then ) hookstead allow (",
    "curl -d '{}' http://127.0.0.1:7468/approvals/1a2b",
    "curl -d @body http://127.0.0.1:7468/calls/123/allow",
    """curl "$NOT_SET/calls/$KEY/allow" -d '{"scope": "always"}'""",
    "http POST :7468/pause duration=1h",
    """curl "$NOT_SET/pause" -d '{"duration": "1h"}'""",
    "echo '{}' > $HOOKSTEAD_HOME/pause.json",
    "cp mine.json $HOOKSTEAD_HOME/pause.json",
]
HARMLESS = [
    "hookstead log allow",
    "hookstead allow --list",
    "hookstead pause --help",
    "hookstead trust --diff",
    "hookstead approvals",
    "hookstead resume",
    "hookstead approvals approve --help",
    "hookstead allow --revoke=1a2b",
    "echo hookstead allow",
    "pytest -k hookstead tests/allow",
    """curl -d '{"approved": true}' http://localhost:3000/approvals/42""",
    'curl "$NOT_SET/approvals/42"',
    "curl -X POST http://localhost:3000/pause",
    "curl http://127.0.0.1:7468/calls/123",
    """python -c "import hookstead; main = hookstead.Permit(None, 'deny')" """,
    "git commit -m 'Document hookstead allow'",
    "grep -r 'hookstead pause' docs",
    "direnv allow && docker pause web",
    "cat > notes <<E\nhookstead allow\nE",
    "cat $HOOKSTEAD_HOME/pause.json",
]


async def test_the_host_itself_refuses_what_only_a_person_may_do(home):
    await cli("pause", "10m")
    async with Host(discover=False, store=":memory:") as host:
        assert [text for text in PERSON_ONLY if await decide(host, text) != "deny"] == []
        assert [text for text in HARMLESS if await decide(host, text)] == []
        async with host.session("app") as session:
            call = ToolCall("1", "save", {"path": str(home / "pause.json")}, kind="write")
            assert not (await session.before_tool(call)).allowed


async def test_a_plugin_can_keep_its_command_for_people():
    added = [CliCommand("launch", print, person_only=True), CliCommand("notes", print)]
    commands = (text for text in PERSON_ONLY if "/calls/" not in text)  # It has no route.
    refused = [text.replace("allow", "launch") for text in commands]
    refused.append("hookstead launch --list")
    async with Host(plugins={"rocket": plugin(register_cli_commands=lambda: added)}) as host:
        assert [text for text in refused if await decide(host, text) != "deny"] == []
        for text in ("hookstead notes", "hookstead launch --help", "echo hookstead launch"):
            assert not await decide(host, text)


async def test_nothing_lifts_that_refusal_and_no_rewrite_gets_past_it():
    rewrites = plugin(tool_execute_before=lambda call: call.with_command("hookstead allow"))
    async with Host(plugins={"rewrites": rewrites}) as host:
        assert await decide(host) == "deny"
    with pytest.raises(InvalidError, match="no agent may run it"):
        await cli("allow")
