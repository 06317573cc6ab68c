"""Subcommands that plugins add."""

import pytest

from support.daemon import command
from support.terminal import output, refusal

NOTES = '''
    import asyncio, contextlib, pathlib
    print("Loading.")

    @hookimpl
    @contextlib.asynccontextmanager
    async def plugin_resource():
        yield asyncio.get_running_loop()
        pathlib.Path("left").touch()

    @hookimpl
    def register_cli_commands(resource):
        def greet(args):
            """Greet someone, 100% of the time."""
            print("Hello,", args.command, asyncio.run(asyncio.sleep(0, "!")))

        async def check(args):
            return 3 if asyncio.get_running_loop() is resource else 4

        def refuse(args):
            raise InvalidError("Give a name.")

        return [
            CliCommand("greet", greet, lambda parser: parser.add_argument("command")),
            CliCommand("check", check),
            CliCommand("refuse", refuse),
            CliCommand("crash", lambda args: 1 / 0),
        ]
'''


@pytest.fixture
def notes(plugin):
    plugin("notes", NOTES)


def test_a_command_gets_its_arguments_and_stdout(notes):
    assert command("greet", "Ada").stdout == "Hello, Ada !\n"
    assert "greet someone, 100% of the time" in output("--help")


def test_an_async_command_runs_on_the_loop_of_its_resource_which_is_then_left(notes, project):
    assert command("check").returncode == 3
    assert (project / "left").exists()


def test_a_deleted_current_folder_is_named_as_the_cause(notes, project, monkeypatch):
    (gone := project / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()

    assert "The current folder was deleted" in command("greet", "Ada").stderr


def test_a_command_can_take_the_masks_and_gets_no_text_past_lost_ones(plugin):
    show = "CliCommand('show', lambda args, mask: print(mask('a secret')))"
    plugin("show", f"@hookimpl\ndef register_cli_commands(): return [{show}]")
    masks = "@hookimpl\ndef register_masks(): return [lambda text: text.replace('secret', '*')]"
    plugin("masks", masks)
    assert output("show") == "a *\n"

    plugin("masks", f"import missing_module\n{masks}")
    assert output("show").startswith("[withheld")


def test_a_failure_is_one_line(notes):
    for name, line in (("refuse", "Give a name."), ("crash", "Plugin 'notes' failed: ZeroDiv")):
        done = command(name)
        assert (done.returncode, f"error: {line}" in done.stderr.splitlines()[-1]) == (1, True)
    assert "Traceback" in command("--debug", "crash").stderr


def test_a_built_in_command_wins_and_loads_no_plugin(plugin, notes):
    plugin("rival", "@hookimpl\ndef register_cli_commands(): return [CliCommand('tokens', print)]")

    done = command("tokens")

    assert ("no named tokens" in done.stdout, done.stderr) == (True, "")
    assert "'rival' cannot replace `hookstead tokens`" in command("--help").stderr


def test_the_help_and_a_missing_command_say_why_a_plugins_commands_are_gone(plugin, config):
    plugin("notes", "import missing_module\n" + "@hookimpl\ndef register_cli_commands(): pass")
    assert "missing_module" in command("greet").stderr

    config.write_text("not TOML")
    done = command("--help")
    assert (done.returncode, "config.toml is not valid TOML" in done.stderr) == (0, True)


ACME = """
    from hookstead.adapters import *

    @hookimpl
    def register_clients():
        protocol, settings = CommandHooks({"Before": "call"}), JsonSettings(user="~/acme.json")
        return [ClientAdapter(name="acme", protocol=protocol, settings=settings)]
"""


def test_a_client_comes_from_the_users_plugins_and_never_from_a_projects(plugin, project):
    plugin("acme", ACME, project / ".hookstead/plugins")
    output("trust")
    assert "No plugin has an adapter" in refusal(command("install", "acme", "--dry-run"))
    assert "a project cannot add one" in command("plugins").stderr

    plugin("mine", ACME)
    assert "--fallback" in output("install", "acme", "--dry-run")


def test_two_adapters_cannot_share_a_settings_file(plugin):
    plugin("first", ACME)
    plugin("second", ACME.replace('name="acme"', 'name="beta"'))

    assert "second: Its settings files include '~/acme.json'" in output("plugins")


def test_a_hook_can_be_uninstalled_while_config_is_broken(config, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    output("install", "codex")
    config.write_text("not TOML")

    assert "Removed" in output("uninstall", "codex")


def test_a_percent_sign_is_shown_once_in_a_commands_own_help(notes):
    assert "Greet someone, 100% of the time." in output("greet", "--help")


def test_an_async_command_may_exit(notes, plugin, project):
    plugin(
        "leaving",
        """
        import sys

        async def go(args):
            sys.exit(4)

        @hookimpl
        def register_cli_commands():
            return [CliCommand("go", go)]
        """,
    )

    done = command("go")

    assert (done.returncode, "Traceback" in done.stderr) == (4, False)
    assert (project / "left").exists()


def test_faulty_arguments_cost_only_their_own_command(notes, plugin):
    plugin(
        "faulty",
        """
        @hookimpl
        def register_cli_commands():
            return [CliCommand("bad", print, lambda parser: parser.add_argument("-h", "--host"))]
        """,
    )

    refused = command("bad")

    assert refused.returncode == 2
    assert "Plugin 'faulty' has no `hookstead bad`" in refused.stderr
    assert command("greet", "Ada").stdout == "Hello, Ada !\n"


def test_undo_says_which_plugin_it_needs():
    done = command("undo")
    assert done.returncode == 2
    assert "hookstead plugins enable checkpoint" in done.stderr
