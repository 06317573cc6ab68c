"""A project's config and plugins count only in a version that the user has trusted."""

import hashlib
import shutil

import pytest

from hookstead import Deny
from support.daemon import command
from support.hooks import DENIES, answering, play, plugin, trust, write
from support.machine import commit, git
from support.terminal import output, refusal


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


def notices(played):
    return "\n".join(notice["text"] for notice in played.data("notice"))


@pytest.fixture
def repository(project, rule):
    git(project, "init", "-b", "main")
    write(project / "hookstead.toml", "")
    commit(project)
    trust()
    return project


@pytest.mark.parametrize("change", ["comment", "broken", "edited", "deleted", "all deleted"])
async def test_the_last_trusted_version_stays_in_force_and_the_person_is_told(
    repository, rule, change
):
    match change:
        case "comment" | "broken":
            write(repository / "hookstead.toml", "# A comment." if change == "comment" else "[")
        case "edited":
            write(rule, DENIES.format(reason="changed"))
        case "deleted":
            rule.unlink()
        case _:
            shutil.rmtree(repository / ".hookstead")
            (repository / "hookstead.toml").unlink()

    played = await play()

    assert played.told == "our rule"
    assert "has changed since it was trusted" in notices(played)


async def test_each_branch_s_trusted_version_counts_again_and_is_then_the_last(repository, rule):
    git(repository, "checkout", "-b", "other")
    write(rule, DENIES.format(reason="other rule"))
    commit(repository)
    trust()

    for branch, told in [("other", "other rule"), ("main", "our rule")]:
        git(repository, "checkout", branch)
        played = await play()
        assert (played.told, notices(played)) == (told, "")
    write(rule, "")
    assert (await play()).told == "our rule"


@pytest.mark.parametrize("place", ["../beside", ".claude/worktrees/inside"])
async def test_trust_holds_in_a_worktree_that_the_repository_lists(repository, place):
    git(repository, "worktree", "add", "--detach", place)

    played = await play(run={"cwd": repository / place})

    assert (played.told, notices(played)) == ("our rule", "")
    assert len(played.answers("tool.execute.before")) == 1


async def test_a_folder_cannot_pass_itself_off_as_a_worktree(repository, tmp_path):
    git(repository, "worktree", "add", "--detach", tmp_path / "real")
    shutil.copytree(tmp_path / "real", tmp_path / "copy")

    played = await play(run={"cwd": tmp_path / "copy"})

    assert played.ran == ["ls"]
    assert "is not trusted" in notices(played)


async def test_revoking_forgets_every_version(repository, rule):
    output("trust", "--revoke")
    write(rule, DENIES.format(reason="second"))
    trust()
    git(repository, "checkout", ".")

    assert (await play()).told == "second"


async def test_a_copy_that_was_tampered_with_is_not_run(repository, rule, home):
    write(rule, "")
    for copy in home.glob("trust/*.kept/files/*"):
        write(copy, DENIES.format(reason="planted"))

    played = await play()

    assert played.ran == ["ls"]
    assert "those rules are off" in notices(played)


async def test_a_record_of_format_1_is_good_and_gains_a_copy(project, rule, home):
    line = f"{hashlib.sha256(rule.read_bytes()).hexdigest()} {str(rule)!a}"
    record = home / "trust" / hashlib.sha256(bytes(project)).hexdigest()[:32]
    write(record, f"{str(project)!a}\n{line}\n\n{str(project)!a}\n\n")

    assert (await play()).told == "our rule"
    write(rule, "")
    assert (await play()).told == "our rule"


@pytest.mark.parametrize(
    ("saved", "has_trusted_hooks"),
    [('{"permissions": {"allow": ["Bash(ls)"]}}', True), ('{"hooks": {}}', False), ("{", False)],
)
async def test_a_client_s_settings_end_trust_only_in_its_hooks(
    repository, saved, has_trusted_hooks
):
    write(repository / ".claude" / "settings.local.json", saved)
    seen = []

    await play(plugins={"watch": plugin(turn_before=lambda session: seen.append(session))})

    assert seen[0].projects == (str(repository),)
    assert seen[0].project == (str(repository) if has_trusted_hooks else None)


async def test_an_inner_project_keeps_the_plugins_of_the_outer(repository):
    inner = repository / "packages" / "web"
    write(inner / ".hookstead" / "plugins" / "web.py", DENIES.format(reason="web rule"))
    trust(inner)

    assert (await play(run={"cwd": inner})).told == "our rule\nweb rule"


async def test_an_inner_plugin_file_does_not_hide_the_outer_one_of_its_name(repository):
    inner = repository / "web"
    write(inner / ".hookstead" / "plugins" / "rule.py", DENIES.format(reason="web rule"))
    trust(inner)

    assert {*(await play(run={"cwd": inner})).told.splitlines()} == {"our rule", "web rule"}


async def test_a_visit_to_an_older_branch_does_not_weaken_a_changed_one(repository, rule):
    git(repository, "checkout", "-b", "newer")
    write(rule, DENIES.format(reason="newer rule"))
    trust()
    write(repository / "hookstead.toml", "# A comment.")
    commit(repository)

    for branch, told in [("main", "our rule"), ("newer", "newer rule")]:
        git(repository, "checkout", branch)
        assert (await play()).told == told


async def test_trust_holds_in_a_worktree_of_a_submodule(repository, tmp_path):
    outer = tmp_path / "outer"
    git(tmp_path, "init", "outer")
    git(outer, "-c", "protocol.file.allow=always", "submodule", "add", repository, "sub")
    trust(outer / "sub")
    git(outer / "sub", "worktree", "add", "--detach", tmp_path / "beside")

    assert (await play(run={"cwd": tmp_path / "beside"})).told == "our rule"
