"""`hookstead plugins`, `manifest` and `trust`, and a plugin package at work."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.daemon import call, command
from support.terminal import output, refusal, run

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "hookstead-house-rules"


def listed():
    return {row["name"]: row for row in json.loads(output("plugins", "--json"))}


def test_an_installed_package_governs_real_work_and_the_thread_says_how(install, git, config):
    install(EXAMPLE)
    config.write_text("[plugins.house-rules]\nauthor = 'Robot'")

    output("run", "--yes", "--thread", "t", "--model", f"scripted:{EXAMPLE}/script.jsonl", "Go.")

    assert git("show", "HEAD:NOTES.md") == "Status: ready\n"
    assert git("log", "--format=%an") == "Robot\n"
    shown = output("threads", "show", "t")
    assert "[house-rules] tool.execute.before: deny: A person pushes here." in shown
    assert "[house-rules] tool.execute.before: rewrite: git log --format" in shown
    assert "[house-rules] shell.env: sets GIT_AUTHOR_NAME" in shown
    assert "Robot: Add notes" in shown


@pytest.mark.parametrize("is_new", [False, True], ids=["the example", "hookstead new"])
def test_a_package_passes_its_own_tests_and_is_listed(install, project, is_new):
    name, package = "house-rules", EXAMPLE
    if is_new:
        name, package = "my-rule", project / "my-rule"
        output("new", name)
    install(package)

    pytest_there = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(pytest_there, cwd=package, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout
    assert listed()[name]["status"] == "active"


def test_the_list_has_a_row_for_each_plugin_whatever_its_status(install, plugin):
    install(EXAMPLE)
    plugin("broken", "import not_installed")

    rows = listed()

    assert rows["house-rules"] == {
        "name": "house-rules",
        "version": "1.0.0",
        "status": "active",
        "hooks": ["tool.execute.before", "shell.env"],
        "error": None,
    }
    assert (rows["guard"]["status"], rows["broken"]["status"]) == ("inactive", "failed")
    assert "not_installed" in rows["broken"]["error"]


def test_the_order_is_explained(judge, plugin, config):
    for name in ("b", "c", "y"):
        judge(name, "None")
    plugin("a", "@hookimpl(trylast=True)\ndef tool_execute_before(): ...")
    plugin("z", "@hookimpl(tryfirst=True)\ndef tool_execute_before(): ...")
    config.write_text("[plugins.y]")

    assert output("plugins", "order").splitlines() == [
        "tool.execute.before",
        "  1. z (tryfirst)",
        "  2. y (in the order of config)",
        "  3. b (by name)",
        "  4. c (by name)",
        "  5. a (trylast)",
    ]


def test_enable_and_disable_keep_the_rest_of_the_config(config):
    mine = "# Mine.\nmax_steps   = 9  # Few.\n\n[plugins.env.variables]\nCI = '1'  # Why.\n"
    config.write_text(mine)

    output("plugins", "enable", "guard")
    output("plugins", "disable", "env")

    rows = listed()
    assert (rows["guard"]["status"], rows["env"]["status"]) == ("active", "inactive")
    assert set(mine.splitlines()) <= set(config.read_text().splitlines())


def test_a_misspelt_name_changes_nothing(config):
    assert "Did you mean 'guard'?" in refusal(command("plugins", "enable", "gaurd"))
    assert not config.exists()


def test_a_required_plugin_cannot_be_disabled(tmp_path):
    (tmp_path / "system").mkdir()
    (tmp_path / "system" / "config.toml").write_text("[plugins.guard]\nrequired = true")

    assert "administrator" in refusal(command("plugins", "disable", "guard"))


def test_install_prints_a_quoted_command_for_this_very_environment():
    words = shlex.split(output("plugins", "install", "./my plugin; true"))

    assert sys.executable in words
    assert words[-1] == "./my plugin; true"


def test_the_manifest_names_the_hooks_of_a_contributed_agent(plugin):
    plugin(
        "support",
        """
        @hookimpl
        def register_agents():
            tone = capability(id="tone", before={"turn": lambda: None})
            return [Agent(id="support").use(tone).build()]
        """,
    )

    [tone] = json.loads(output("manifest", "support"))["capabilities"]

    assert (tone["id"], tone["hooks"]) == ("tone", [{"at": "before", "scope": "turn"}])


def test_a_projects_plugin_counts_only_while_it_is_trusted_as_it_stands(judge, project):
    folder = project / ".hookstead" / "plugins"
    judge("local", "Deny('Local rule.')", folder=folder)
    untrusted = run(call("shell", command="true"), "Done.").stderr
    assert "hookstead trust" in untrusted
    assert "Local rule." not in untrusted

    assert ".hookstead/plugins/local.py" in output("trust")
    assert "Local rule." in output("try", "true")

    judge("local", "Deny('Changed rule.')", folder=folder)
    changed = command("try", "true")
    assert "Changed rule." not in changed.stdout
    assert "hookstead trust" in changed.stdout + changed.stderr


def test_trust_can_be_revoked(project):
    (project / "hookstead.toml").write_text("[plugins.guard]")
    output("trust")

    output("trust", "--revoke")

    assert listed()["guard"]["status"] == "inactive"
