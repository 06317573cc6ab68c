"""What `hookstead plugins add` refuses before it runs an installer, and its edit of config."""

import tomllib

import pytest

from support.daemon import command
from support.terminal import output, refusal


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        ("--index-url=http://127.0.0.1:9", "is not a package"),
        ("-e .", "is not a package"),
        ("./missing", "is not a package"),
        ("missing.whl", "is not a package"),
        ("Hookstead[mcp]>=9", "hookstead itself"),
    ],
)
def test_what_names_no_plugins_package_is_refused(config, spec, why):
    assert why in refusal(command("plugins", "add", "--", spec, env={"PIP_NO_INDEX": "1"}))
    assert not config.exists()


def test_nothing_is_installed_under_a_broken_config(config):
    config.write_text("[plugins")

    assert "not valid TOML" in refusal(command("plugins", "add", "x", env={"PIP_NO_INDEX": "1"}))


def test_a_new_table_takes_over_none_of_the_keys_around_it(config):
    config.write_text("plugins.audit.enabled = false\nmax_steps = 9\n")

    output("plugins", "enable", "guard")

    assert tomllib.loads(config.read_text()) == {
        "plugins": {"audit": {"enabled": False}, "guard": {"enabled": True}},
        "max_steps": 9,
    }
