import re
from pathlib import Path

import pytest

from hookstead_claude_code._protocol import WORKTREE_COMMAND
from support.payloads import ADAPTERS
from support.tables import feature_table

PAGE = (Path(__file__).parents[2] / "docs/clients.md").read_text()


def test_the_page_has_the_table_that_the_code_goes_by():
    def instead(adapter, feature):
        return None if feature in adapter.supports else adapter._profile.without(feature)

    assert feature_table(ADAPTERS, instead) in PAGE


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_the_page_lists_exactly_the_events_that_plugins_get_by_name(client):
    adapter = ADAPTERS[client]
    listed = re.search(rf"^- {adapter.title} sends (.*?)\.$", PAGE, re.MULTILINE | re.DOTALL)[1]

    assert set(re.findall(r"`(\w+)`", listed)) == {
        name
        for name, moment in adapter.protocol.events.items()
        if moment in ("event", "interrupt", "failure")
    }


def test_the_page_names_the_command_for_worktrees():
    assert f"`{WORKTREE_COMMAND}`" in PAGE


def test_the_page_has_a_row_and_the_limits_of_every_client():
    for adapter in ADAPTERS.values():
        assert f"| {adapter.title} | `{adapter.name}` |" in PAGE
        assert f"\n### {adapter.title}\n" in PAGE
