"""What test_more_clients.py does not show of the real Qwen Code, in one run."""

import pytest
from harness import Call, Reply, only
from harness.more.qwen import Qwen

pytestmark = [pytest.mark.usefixtures("governed"), only(Qwen)]

ANNOUNCER = """
from hookstead import hookimpl


@hookimpl
def tool_execute_before(thread):
    thread.notify("NOTICE at a call.")
"""


def test_sub_agents_failures_compaction_and_notices(client, model, user):
    (user.home / "plugins/announcer.py").write_text(ANNOUNCER)
    note = client.write("proj/note", "one\n")
    model.play(client.shell("touch forbidden"), "A sloppy answer.", "Helped.", prompt="Lend a hand")
    model.play(client.delegate("Lend a hand."), Call("read_file", {"file_path": str(note)}))
    model.play(client.shell("exit 3"), Reply(calls=(client.shell("true"),), input_tokens=190_000))
    model.play(client.shell("echo compacted"), "Finished.")
    # Qwen Code works out the size of the new history from what the summary has read.
    model.summary = Reply("<state_snapshot>So far.</state_snapshot>", input_tokens=180_000)

    shown = client.watch()

    assert [path.name for path in client.project.iterdir() if path.is_file()] == ["note"], shown
    first, denied, *_ = user.seen("tool.execute.before")
    assert (first["kind"], denied["parent"]) == ("agent", first["session"])
    answers = [(each["text"], each["attempt"]) for each in user.seen("turn.after")]
    assert answers == [("A sloppy answer.", 0), ("Helped.", 1), ("Finished.", 0)]
    results = {each["command"]: each["status"] for each in user.seen("tool.execute.after")}
    assert results["exit 3"] == "error"
    assert len(user.seen("session.compacting")) == 1
    assert "Context to keep." not in model.requests[5]
    assert "Context to keep." in model.requests[-1]
    assert "Context from the start." in model.requests[-1]
    assert "NOTICE at a call." in shown
    assert not model.saw("NOTICE")
