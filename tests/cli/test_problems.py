"""What `status` and `plugins` say with no daemon, and `plugins forget`."""

from support.daemon import command
from support.terminal import output, refusal


def test_status_lists_this_folders_problems_and_starts_no_daemon(plugin, project, home):
    plugin("broken", "import lost")
    (project / "hookstead.toml").write_text("[plugins.guard]")

    plain, as_json = command("status"), command("status", "--json")

    assert (plain.returncode, as_json.returncode, as_json.stdout) == (1, 1, "null\n")
    for said in (plain.stdout, as_json.stderr):
        assert "'broken' could not load" in said
        assert f"{project} is not trusted" in said
    assert not (home / "run").exists()


def test_status_lists_a_broken_config(config):
    config.write_text("[plugins")

    assert f"{config} is not valid TOML" in command("status").stdout


def test_a_deciding_plugin_that_is_gone_is_announced_until_it_is_forgotten(judge, home):
    judge("careful", "Deny('No.')")
    output("plugins")
    (home / "plugins/careful.py").unlink()

    assert "hookstead plugins forget careful" in command("plugins").stderr
    assert "Did you mean 'careful'?" in refusal(command("plugins", "forget", "carefull"))

    output("plugins", "forget", "careful")

    assert command("plugins").stderr == ""
