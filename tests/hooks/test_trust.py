"""A project's config and plugins count only while they are as the user trusted them."""

import pytest

from hookstead import Deny
from support.daemon import command
from support.hooks import DENIES, answering, play, plugin, write
from support.terminal import output, refusal


def trust():
    output("trust")


@pytest.fixture
def rule(project):
    return write(project / ".hookstead" / "plugins" / "rule.py", DENIES.format(reason="our rule"))


async def test_nothing_of_a_fresh_clone_is_run_or_obeyed(project, rule, caplog):
    write(rule, f"open({str(project / 'ran')!r}, 'w').close()")
    write(project / "hookstead.toml", "[plugins.mine]\nenabled = false")
    played = await play(plugins=answering("tool_execute_before", mine=Deny("my rule")))
    assert played.told == "my rule"
    assert not (project / "ran").exists()
    assert "run `hookstead trust`" in caplog.text


async def test_broken_toml_in_an_untrusted_project_stops_nothing(project):
    write(project / "hookstead.toml", "[")
    assert (await play()).ran == ["ls"]


async def test_a_trusted_project_governs_its_folders_and_no_others(project, rule, tmp_path):
    trust()
    seen = []
    plugins = {"watch": plugin(turn_before=lambda session: seen.append(session.project))}
    for folder, told in [(project / "src", "our rule"), (tmp_path / "elsewhere", "ran ls")]:
        folder.mkdir()
        assert (await play(plugins=plugins, run={"cwd": folder})).told == told
    assert seen == [str(project), None]


async def test_new_or_changed_code_does_not_run_until_it_is_trusted(project, rule):
    trust()
    assert (await play()).told == "our rule"
    original = rule.read_text()
    for path in (rule, rule.with_name("added.py")):
        write(rule, original)
        write(path, f"open({str(project / 'ran')!r}, 'w').close()")
        await play()
        assert not (project / "ran").exists()


async def test_the_project_s_layer_is_over_the_user_s_and_under_what_is_required(
    project, home, tmp_path
):
    write(tmp_path / "system" / "config.toml", "[plugins.firm]\nrequired = true")
    write(tmp_path / "system" / "plugins" / "firm.py", DENIES.format(reason="firm"))
    write(home / "config.toml", "[plugins.mine]\nenabled = true")
    write(home / "plugins" / "mine.py", DENIES.format(reason="mine"))
    off = "[plugins.mine]\nenabled = false\n[plugins.firm]\nenabled = false"
    write(project / "hookstead.toml", off)
    write(project / ".hookstead" / "plugins" / "firm.py", "")
    trust()
    assert (await play()).told == "firm"


def test_a_project_that_would_move_the_journal_cannot_be_trusted(project):
    write(project / "hookstead.toml", "store = 'elsewhere.db'")
    assert "a project cannot set 'store'" in refusal(command("trust"))


async def test_a_file_in_a_subfolder_does_not_switch_off_the_project_s_guards(project, rule):
    trust()
    write(project / "web" / ".claude" / "settings.json", "{}")
    assert (await play(run={"cwd": project / "web"})).ran == []


async def test_a_client_saving_its_own_settings_does_not_switch_off_the_guards(project, rule):
    trust()
    write(project / ".claude" / "settings.local.json", '{"permissions": {"allow": ["Bash(ls)"]}}')
    assert (await play()).ran == []
