"""`hookstead run` and `demo`, with no terminal."""

import signal
import subprocess

import pytest

from support.daemon import HOOKSTEAD, call, command, eventually
from support.terminal import json_lines, output, run, script

JSON = ("--yes", "--json")


def shell(text):
    return call("shell", command=text)


def test_json_is_one_event_a_line_and_ends_with_the_turn(judge, project):
    judge("rules", "Deny('Not that.') if 'forbidden' in call.command else None")

    done = run(
        call("write", path="a.txt", content="café"),
        call("read", path="missing.txt"),
        shell("touch forbidden"),
        shell("cat a.txt"),
        "Done.",
        options=JSON,
    )

    ended = json_lines(done.stdout, "tool.ended")
    assert [(line["name"], line["status"]) for line in ended] == [
        ("write", "success"),
        ("read", "error"),
        ("shell", "denied"),
        ("shell", "success"),
    ]
    assert [line["result"] for line in ended[2:]] == ["Not that.", "café"]
    last = {"type": "turn.ended", "thread": "t", "status": "completed", "text": "Done."}
    assert json_lines(done.stdout)[-1].items() >= last.items()
    assert (done.returncode, done.stderr) == (0, "")
    assert not (project / "forbidden").exists()


def test_in_a_pipe_stdout_is_only_the_answer_that_the_hooks_passed(plugin):
    plugin(
        "editor",
        """
        @hookimpl
        def turn_after(text):
            return TurnDecision(text=text.upper())
        """,
    )

    done = run(shell("echo working"), "quietly")

    assert done.stdout == "QUIETLY\n"
    assert "working" in done.stderr


def test_a_dash_reads_the_prompt_from_stdin():
    done = run("Done.", options=JSON, prompt="-", input="\ufeffTwo\nlines")

    assert json_lines(done.stdout, "message.updated")[0]["message"]["content"] == "Two\nlines"


@pytest.mark.parametrize(
    ("status", "replies", "why"),
    [
        ("blocked", ["A secret."], "Not for you."),
        ("waiting", [shell("true")], "approval"),
        ("failed", [call("read", path="a")], "script"),
        ("stopped", [call("read", path="a")] * 3, "max_steps"),
    ],
)
def test_a_turn_that_does_not_complete_exits_with_1(plugin, config, status, replies, why):
    config.write_text("max_steps = 2")
    plugin("censor", "@hookimpl\ndef turn_after():\n    return TurnDecision(block='Not for you.')")

    done = run(*replies, options=["--json"])

    last = json_lines(done.stdout)[-1]
    assert (done.returncode, last["type"], last["status"]) == (1, "turn.ended", status)
    assert why in last["text"]
    assert why in done.stderr


def test_json_ends_with_a_failed_turn_even_if_none_could_start():
    done = command("run", "--json", "--model", "nobody:x", "Go.")

    [last] = json_lines(done.stdout)
    assert (done.returncode, last["type"], last["status"]) == (1, "turn.ended", "failed")
    assert "nobody" in last["text"]


def test_nothing_that_a_plugin_prints_or_emits_spoils_the_json(plugin):
    plugin(
        "noisy",
        """
        import os

        print("at import")

        @hookimpl
        def turn_before():
            print("in a hook")
            os.system("echo from a child")

        @hookimpl
        def event(event, thread):
            if event.type == "turn.ended":
                thread.emit("late", {})
        """,
    )

    done = run("Done.", options=JSON)

    assert json_lines(done.stdout)[-1]["type"] == "turn.ended"
    assert done.stderr.splitlines() == ["at import", "in a hook", "from a child"]


def test_yes_answers_a_confirmation_but_never_a_plugin(judge, project):
    judge("careful", "Ask('Sure?') if 'second' in call.command else None")

    done = run(shell("touch first"), shell("touch second"), "Done.")

    assert done.returncode == 1
    assert (project / "first").exists()
    assert not (project / "second").exists()
    assert "hookstead approvals approve " in done.stderr


@pytest.fixture
def slow_turn(project):
    """The process of a turn, once it is in the middle of a command."""
    slow = shell("echo once >> ran; until [ -e release ]; do sleep 0.05; done")
    arguments = ["run", *JSON, "--thread", "t", "--model", script(slow, "First."), "Go."]
    pipe = subprocess.PIPE
    with subprocess.Popen([*HOOKSTEAD, *arguments], stdout=pipe, stderr=pipe, text=True) as process:
        try:
            eventually((project / "ran").exists)
            yield process
        finally:
            process.kill()
            (project / "release").touch()


def test_after_kill_9_the_thread_first_finishes_its_turn_and_runs_no_tool_twice(slow_turn, project):
    slow_turn.kill()
    slow_turn.wait()

    done = run("Second.", options=JSON, prompt="Again.")

    assert [line["status"] for line in json_lines(done.stdout, "tool.ended")] == ["uncertain"]
    turns = json_lines(done.stdout, "turn.ended")
    assert [line["status"] for line in turns] == ["completed", "completed"]
    assert json_lines(done.stdout)[-1] == turns[-1]
    assert (project / "ran").read_text() == "once\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_stops_the_turn_and_the_thread_goes_on(slow_turn, number):
    slow_turn.send_signal(number)
    stdout, stderr = slow_turn.communicate()

    assert (slow_turn.returncode, json_lines(stdout)[-1]["status"]) == (1, "stopped")
    assert len(json_lines(stdout, "tool.ended")) == 1
    assert "Traceback" not in stderr
    assert run("Second.").stdout == "Second.\n"


def test_another_process_can_cancel_a_running_turn(slow_turn):
    assert "Cancelled" in output("threads", "cancel", "t")

    stdout, _ = slow_turn.communicate()
    assert json_lines(stdout)[-1]["status"] == "stopped"


def test_control_characters_are_shown_and_not_obeyed(judge):
    nasty = "a\x1b[2J\x07\r\x9b\u202eb"
    judge("rules", f"Ask({nasty!r}) if call.kind == 'write' else None")
    first = shell(f"echo '{nasty}'") | {"text": nasty}

    done = run(first, call("write", path=nasty, content=""), prompt=nasty)

    shown = [output(*words) for words in (["threads"], ["threads", "show", "t"], ["approvals"])]
    for text in (done.stdout, done.stderr, *shown):
        assert r"a\x1b[2J\x07" in text
        assert text.replace("\n", "").isprintable()


def test_answers_are_told_in_words_and_in_utf_8_whatever_the_locale(plugin, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    plugin(
        "editor",
        """
        @hookimpl
        def turn_before():
            return Patch(instructions=["Be brief.", "Be kind."], tools={"shell": False})

        @hookimpl
        def turn_after(attempt):
            return TurnDecision(text="Edited.") if attempt else TurnDecision(retry="Déjà vu.")
        """,
    )

    assert run("One.", "Two.").stderr.splitlines()[:5] == [
        "  [editor] turn.before: instructions: Be brief.",
        "    Be kind.",
        '    tools: {"shell": false}',
        "  [editor] turn.after: retry: Déjà vu.",
        "  [editor] turn.after: replaced",
    ]


def test_the_demo_shows_each_kind_of_answer_and_leaves_nothing_behind(home, project):
    shown = output("demo")

    assert "a scripted one" in shown
    assert "rewrite: ls -1 -F" in shown
    assert "shell denied: Customer data" in shown
    assert "shell success: Hello from a plugin" in shown
    assert not home.exists()
    assert not list(project.iterdir())


def test_the_demo_uses_the_configured_model_and_says_so(config):
    config.write_text(f"model = '{script('From my own model.')}'")

    shown = output("demo")

    assert "script.jsonl" in shown
    assert "From my own model." in shown
