"""Rule packs, as one-file plugins in a real host. No command is run."""

import re
from pathlib import Path

import pytest

from hookstead import Host, ToolCall, hookimpl
from hookstead._plugins import deciding
from hookstead._plugins.plugin import Plugin
from hookstead_guard import PackRule
from support.hooks import write

PAGE = Path(__file__).parents[3] / "docs/plugins/guard.md"
[ACME] = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
HEAD = ACME.partition("    return [")[0]


@pytest.fixture
def reasons(home, tmp_path):
    async def reasons(*commands, pack=ACME, config="[plugins.guard]"):
        write(home / "config.toml", config)
        if pack:
            write(home / "plugins/acme.py", pack)
        async with (
            Host(store=":memory:", discover=False) as host,
            host.session("app", cwd=tmp_path) as session,
        ):
            calls = [ToolCall(c, "sh", {"command": c}, kind="shell") for c in commands]
            return [(await session.before_tool(call)).reason for call in calls]

    return reasons


def rules(reasons):
    return [re.match(r"The guard rule '(.+?)'", each)[1] if each else None for each in reasons]


async def test_the_manuals_pack_does_what_it_says(reasons):
    expected = {
        "sudo acme deploy web prod": "acme/no-prod",
        "acme rollback": "acme/no-prod",
        "acme deploy web staging": None,
        "acme restart a b c": "acme/wide-restart",
        "acme restart a": None,
        "echo x > ledger/2024": "acme/ledger",
        "cat ledger/2024": None,
        "git clean -f": "git-clean",
    }
    assert rules(await reasons(*expected)) == [*expected.values()]


async def test_exceptions_and_shadow_mode_work_on_a_packs_rules(reasons):
    config = """[plugins.guard]
    shadow = ["acme/ledger", "absent/rule"]
    exceptions = [{rule = "acme/no-prod", command = "acme rollback"}]"""
    found = await reasons("touch ledger/a", "acme rollback", "acme deploy prod", config=config)
    assert rules(found) == [None, None, "acme/no-prod"]


@pytest.mark.parametrize("name", ["acme/no-production", "acm/no-prod"])
async def test_a_misspelt_name_of_a_packs_rule_is_an_error(reasons, name):
    [reason] = await reasons("ls", config=f"[plugins.guard]\nshadow = ['{name}']")
    assert f"shadow: no rule is named '{name}'. Did you mean 'acme/no-prod'?" in reason


@pytest.mark.parametrize("config", ["", "[plugins.guard]\nenabled = false"])
async def test_without_guard_a_pack_loads_and_does_nothing(reasons, config):
    assert await reasons("acme rollback", config=config) == [""]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1 / 0", "ZeroDivisionError"),
        ("return 'ls'", "a list of PackRule, not 'ls'"),
        ("return [{'name': 'a'}]", "a list of PackRule"),
        ("return [PackRule('a', command='x', reason='r')] * 2", "Two rules are named 'acme/a'"),
        ("return [PackRule('mine', command='x', reason='r')]", "Two rules are named 'acme/mine'"),
        ("return [PackRule('a', reason='r')]", "either `command` or `path`"),
        ("return [PackRule('a', command='-f', reason='r')]", "program's name"),
        ("return [PackRule('a', command='x', reason='r', action='warn')]", "'action' must be in"),
        ("yield PackRule('a', command='ls', reason='r', where=lambda c: c.args[0])", "IndexError"),
    ],
)
async def test_a_faulty_pack_denies_calls_and_is_named(reasons, body, cause):
    config = "[[plugins.guard.rules]]\nname = 'acme/mine'\ncommand = 'x'"
    [reason] = await reasons("ls", pack=f"{HEAD}    {body}", config=config)
    assert "The rule pack 'acme' failed" in reason
    assert cause in reason


async def test_a_misspelt_hook_is_not_taken_for_an_optional_one(reasons):
    [reason] = await reasons("ls", pack=ACME.replace("guard_rules", "guard_rule"))
    assert "'acme' failed: There is no hook named 'guard_rule'" in reason


async def test_a_pack_that_cannot_load_denies_calls_until_it_is_disabled(reasons):
    broken = f"import missing_module\n{ACME}"
    assert "Plugin 'acme' could not load" in (await reasons("ls", pack=broken))[0]
    config = "[plugins.guard]\n[plugins.acme]\nenabled = false"
    assert await reasons("ls", pack=broken, config=config) == [""]


async def test_a_pack_that_has_loaded_is_known_whatever_becomes_of_its_file(reasons):
    await reasons("ls")
    assert "Plugin 'acme' could not load" in (await reasons("ls", pack="def ("))[0]


def test_a_pack_that_is_set_aside_fails_each_call():
    deciding.fail_set_aside(plugin := Plugin(name="acme"), ["guard_rules"])
    assert [*plugin.hooks] == ["tool.execute.before"]


async def test_a_pack_that_goes_is_announced_and_one_that_stays_is_not(reasons, home, tmp_path):
    async def notices():
        async with Host(store=":memory:", discover=False) as host:
            return (await host._runtime.plugins.get(str(tmp_path))).notices

    await reasons("ls")
    assert await notices() == []
    await reasons("ls", config="[plugins.guard]\nenabled = false")
    (home / "plugins/acme.py").unlink()
    [notice] = await notices()
    assert notice.startswith("Plugin 'acme' is gone")


def test_a_pack_is_called_once_and_holds_in_every_runtime(every_kit):
    called = []

    class acme:
        @hookimpl
        def guard_rules(self):
            called.append(1)
            return [PackRule("no-prod", command="acme deploy", reason="CI does that.")]

    kit = every_kit.load(acme).load("guard")
    assert [kit.shell(each).decision for each in ("ls", "acme deploy")] == [None, "deny"]
    assert called == [1]
