from pathlib import Path

from hookstead._dialects import claude_code, codex
from hookstead._dialects.abilities import ABILITIES
from support.payloads import CLIENTS

PAGE = (Path(__file__).parents[2] / "docs/clients.md").read_text()


def test_the_page_has_the_table_that_the_code_goes_by():
    rows = [["Answer", *CLIENTS], ["---"] * 4]
    rows += [[a.answer, *(a.lacking.get(c, "yes") for c in CLIENTS)] for a in ABILITIES.values()]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)

    assert f"\n\n{table}\n\n" in PAGE


def test_the_page_names_every_event_that_is_installed():
    for name in (*claude_code.EVENTS, *codex.EVENTS, claude_code.WORKTREE_COMMAND):
        assert f"`{name}`" in PAGE
