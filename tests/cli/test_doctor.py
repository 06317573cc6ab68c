"""What `hookstead doctor` reads outside the user's home."""

import json

import pytest
from attrs import evolve

from support.payloads import ADAPTERS


@pytest.mark.parametrize(
    ("values", "is_reported"),
    [
        ({"managed-settings.json": True}, True),
        ({"managed-settings.json": False, "managed-settings.d/team.json": True}, True),
        ({"managed-settings.json": True, "managed-settings.d/team.json": False}, False),
    ],
)
def test_managed_settings_that_shut_out_a_users_hook_are_found(tmp_path, values, is_reported):
    folder = tmp_path / "etc/claude-code"
    (folder / "managed-settings.d").mkdir(parents=True)
    for name, value in values.items():
        (folder / name).write_text(json.dumps({"allowManagedHooksOnly": value}))

    managed = str(folder / "managed-settings.d/hookstead.json")
    settings = evolve(ADAPTERS["claude-code"].settings, managed=managed)

    found = "".join(settings.problems("user", tmp_path / "settings.json"))

    assert ("--scope managed" in found) == is_reported
