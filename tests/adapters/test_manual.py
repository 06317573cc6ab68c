from pathlib import Path

from hookstead.adapters import Feature
from hookstead_claude_code._protocol import WORKTREE_COMMAND
from support.payloads import ADAPTERS, CLIENTS

PAGE = (Path(__file__).parents[2] / "docs/clients.md").read_text()


def test_the_page_has_the_table_that_the_code_goes_by():
    rows = [["Answer", *CLIENTS], ["---"] * 4]
    for feature in Feature:
        cells = [
            "yes" if feature in a.supports else a._profile.without(feature)
            for a in map(ADAPTERS.get, CLIENTS)
        ]
        rows.append([feature.value[0], *cells])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)

    assert f"\n\n{table}\n\n" in PAGE


def test_the_page_names_every_event_that_is_installed():
    for name in (
        *ADAPTERS["claude-code"].protocol.events,
        *ADAPTERS["codex"].protocol.events,
        WORKTREE_COMMAND,
    ):
        assert f"`{name}`" in PAGE
