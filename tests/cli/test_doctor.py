"""What `hookstead doctor` reads outside the user's home."""

import json

import pytest

from hookstead._cli.commands.doctor import claude_switches


@pytest.mark.parametrize(
    ("values", "is_reported"),
    [
        ({"managed-settings.json": True}, True),
        ({"managed-settings.json": False, "managed-settings.d/team.json": True}, True),
        ({"managed-settings.json": True, "managed-settings.d/team.json": False}, False),
    ],
)
def test_managed_settings_that_shut_out_a_users_hook_are_found(
    tmp_path, monkeypatch, values, is_reported
):
    monkeypatch.setattr("sys.platform", "linux")
    folder = tmp_path / "etc/claude-code"
    (folder / "managed-settings.d").mkdir(parents=True)
    for name, value in values.items():
        (folder / name).write_text(json.dumps({"allowManagedHooksOnly": value}))

    found = "".join(claude_switches(tmp_path / "settings.json", tmp_path))

    assert ("--scope managed" in found) == is_reported
