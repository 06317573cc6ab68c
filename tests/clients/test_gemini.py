"""What test_more_clients.py does not show of the real Gemini CLI, in one run."""

import pytest
from harness import Call, only
from harness.more.gemini import Gemini

pytestmark = [pytest.mark.usefixtures("governed"), only(Gemini)]

ANNOUNCER = """
from hookstead import hookimpl


@hookimpl
def session_start(thread):
    thread.notify("NOTICE at the start.")


@hookimpl
def tool_execute_before(thread):
    thread.notify("NOTICE at a call.")
"""


def edit(path):
    args = {"file_path": path, "instruction": "Edit.", "old_string": "one", "new_string": "two"}
    return Call("replace", args)


def test_sub_agents_edits_failures_retries_and_notices(client, model, user):
    (user.home / "plugins/announcer.py").write_text(ANNOUNCER)
    nested = client.write("proj/nested/deep.txt", "one\n")
    model.play(client.shell("touch forbidden"), prompt="Lend a hand")
    model.play(Call("complete_task", {"result": {"response": "Helped."}}), prompt="Lend a hand")
    model.play(client.delegate("Lend a hand."), client.create("draft.txt", "RAW_LINE"))
    model.play(edit("deep.txt"), "A sloppy answer.", client.shell("true"), "Finished.")

    shown = client.watch()

    assert {path.name for path in client.project.iterdir()} == {"nested", "final.txt"}, shown
    assert model.saw("The house rules forbid it")
    assert nested.read_text() == "one\n"  # Left alone, Gemini CLI looks for a file of that name.
    results = {note["name"]: note for note in user.seen("tool.execute.after")}
    assert results["replace"]["status"] == "error"
    assert "RAW_LINE" in results["write_file"]["text"]
    assert model.saw("A clean result.")
    answers = [(note["text"], note["attempt"]) for note in user.seen("turn.after")]
    assert answers == [("A sloppy answer.", 0), ("Finished.", 1)]
    assert "NOTICE at the start." in shown
    assert "NOTICE at a call." in shown
    assert not model.saw("NOTICE")
