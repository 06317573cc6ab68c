from pathlib import Path

from hookstead._dialects import claude_code, codex
from hookstead._dialects.abilities import as_markdown

PAGE = (Path(__file__).parents[2] / "docs/clients.md").read_text()


def test_the_page_has_the_table_that_the_code_goes_by():
    assert f"\n\n{as_markdown()}\n\n" in PAGE


def test_the_page_names_every_event_that_is_installed():
    for name in (*claude_code.EVENTS, *codex.EVENTS, claude_code.WORKTREE_COMMAND):
        assert f"`{name}`" in PAGE
