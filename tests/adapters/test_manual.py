from pathlib import Path

from hookstead_claude_code._protocol import WORKTREE_COMMAND
from support.payloads import ADAPTERS
from support.tables import feature_table

PAGE = (Path(__file__).parents[2] / "docs/clients.md").read_text()


def test_the_page_has_the_table_that_the_code_goes_by():
    def instead(adapter, feature):
        return None if feature in adapter.supports else adapter._profile.without(feature)

    assert feature_table(ADAPTERS, instead) in PAGE


def test_the_page_names_every_event_that_is_installed():
    for name in (
        *ADAPTERS["claude-code"].protocol.events,
        *ADAPTERS["codex"].protocol.events,
        WORKTREE_COMMAND,
    ):
        assert f"`{name}`" in PAGE
