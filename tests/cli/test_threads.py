"""`hookstead threads` and `approvals`. Each command is a process of its own."""

import json

import pytest

from hookstead import Host, InvalidError, NotFoundError
from support.cli import cli
from support.daemon import call, command, write_script
from support.terminal import json_lines, output, refusal, run


def waiting_call(*then):
    """Leave a turn waiting to run a command, and return the approval's id."""
    done = run(call("shell", command="echo once >> ran"), *then, options=["--json"])
    return json_lines(done.stdout, "permission.asked")[0]["id"]


def test_threads_are_listed_shown_exported_and_deleted():
    run(call("shell", command="echo hi"), "New answer.", thread="new", prompt="Greet me.")

    header, row = output("threads").splitlines()
    assert header.split() == ["ID", "UPDATED", "RUNTIME", "AGENT", "STATUS", "TITLE"]
    assert row.startswith("new ")
    assert row.endswith("Greet me.")
    assert output("threads", "show", "new").splitlines()[1:] == [
        "user: Greet me.",
        "> shell: echo hi",
        "  shell success: hi",
        "assistant: New answer.",
        "-- completed",
    ]
    stored = json_lines(output("threads", "export", "new"), "message.updated")
    roles = [line["message"]["role"] for line in stored]
    assert roles == ["user", "assistant", "tool", "assistant"]

    output("threads", "delete", "new")

    assert json.loads(output("threads", "--json", "list")) == []


async def test_an_id_may_be_given_by_its_start():
    async with Host() as host:
        for id in ("task-1", "task-10", "task-20", "task-21", "0a1b2c3d4e5f"):
            await host.create_thread(id=id)

    assert (await cli("threads", "show", "task-1")).startswith("task-1:")
    assert (await cli("threads", "show", "0")).startswith("0a1b2c3d4e5f:")
    with pytest.raises(InvalidError, match="Several threads start with 'task-2'"):
        await cli("threads", "delete", "task-2")
    with pytest.raises(NotFoundError):
        await cli("threads", "delete", "")

    model = write_script("script.jsonl", "Hello.")
    for given, used in {"0a1b": "0a1b2c3d4e5f", "task": "task", "0a": "0a"}.items():
        assert f"threads show {used}\n" in await cli(
            "run", "--model", model, "--thread", given, "Hi"
        )


def test_an_approval_from_another_folder_finishes_the_turn_once(project, tmp_path):
    id = waiting_call("Done.")
    assert f"{id}  thread t\n  shell: echo once >> ran\n" in output("approvals")

    assert output("approvals", "approve", id, cwd=tmp_path) == "Done.\n"

    assert id in refusal(command("approvals", "approve", id))
    assert (project / "ran").read_text() == "once\n"


def test_the_model_reads_the_reason_for_a_denial(project):
    output("approvals", "deny", waiting_call("Very well."), "--reason", "Not on a Friday.")

    [ended] = json_lines(output("threads", "export", "t"), "tool.ended")
    assert ended["status"] == "denied"
    assert "Not on a Friday." in ended["result"]
    assert not (project / "ran").exists()


def test_a_plugin_installed_meanwhile_judges_the_approved_call(judge, project):
    id = waiting_call("Done.")
    judge("newer", "Deny('No longer allowed.')")

    done = command("approvals", "approve", id)

    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert "No longer allowed." in done.stderr
    assert not (project / "ran").exists()


def test_an_answer_is_told_once_though_the_approved_call_is_judged_again(judge):
    judge("careful", "Ask('Sure?')")
    asked = run(call("shell", command="true"), call("shell", command="true"), "Done.")
    [approval] = json.loads(output("approvals", "--json"))

    approved = command("approvals", "approve", approval["id"])

    assert asked.stderr.count("ask: Sure?") == 1
    first_call, second_call = approved.stderr.split("shell success")
    assert "Sure?" not in first_call
    assert second_call.count("ask: Sure?") == 1
    assert output("threads", "show", "t").count("ask: Sure?") == 2


def test_cancel_starts_no_other_turn(judge):
    judge("careful", "Ask('Sure?') if call.command == 'first' else None")
    run(call("shell", command="first"))
    assert "queued" in run(call("shell", command="sleep 5"), "Done.").stderr

    output("threads", "cancel", "t")

    assert json_lines(output("threads", "export", "t"), "tool.started") == []


def test_cancelling_a_waiting_turn_withdraws_its_approval(project):
    id = waiting_call()

    assert "Cancelled" in output("threads", "cancel", "t")

    assert id in refusal(command("approvals", "approve", id))
    assert not (project / "ran").exists()
