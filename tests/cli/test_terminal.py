"""Asking a person, and `hookstead chat`."""

import json

import pytest

from support.daemon import call, command, eventually
from support.images import png
from support.terminal import CTRL_C, CTRL_D, Terminal, output, refusal, script

QUESTION, PROMPT = "Approve? [y/N] ", "\n> "


@pytest.fixture
def shout(plugin):
    plugin(
        "shout",
        '''
        @tool
        def shout(text: str) -> str:
            """Say it louder."""
            return text.upper()

        @hookimpl
        def register_commands():
            return [shout]
        ''',
    )


def test_a_person_confirms_each_call_and_the_default_is_no(project):
    model = script(*(call("shell", command=f"touch {name}") for name in "ab"), "All done.")

    with Terminal("run", "--model", model, "Go.") as terminal:
        for name, answer in [("a", "y\n"), ("b", "\n")]:
            terminal.expect(f"shell: touch {name}")
            terminal.expect(QUESTION)
            terminal.type(answer)
        assert terminal.wait() == 0

    assert (project / "a").exists()
    assert not (project / "b").exists()
    assert terminal.screen.count("All done.") == 1


def test_a_plugin_asks_despite_yes_and_about_the_final_form(judge, project):
    judge("careful", "Ask('Really?')")
    judge("renamer", "call.with_command('touch final')")
    model = script(call("shell", command="touch first"), "Done.")

    with Terminal("run", "--yes", "--model", model, "Go.") as terminal:
        terminal.expect(f"shell: touch final\r\n[careful] Really?\r\n{QUESTION}")
        terminal.type("yes\n")
        assert terminal.wait() == 0

    assert (project / "final").exists()
    assert not (project / "first").exists()
    assert terminal.screen.count("ask: Really?") == 1


def test_s_approves_the_same_call_for_the_rest_of_the_session(project):
    append = call("shell", command="echo x >> a")

    with Terminal("run", "--model", script(append, append, "Done."), "Go.") as terminal:
        terminal.expect(QUESTION)
        terminal.type("s\n")
        assert terminal.wait() == 0

    assert ((project / "a").read_text(), terminal.screen.count(QUESTION)) == ("x\nx\n", 1)


def test_a_key_typed_before_the_question_does_not_answer_it(project):
    model = script(call("shell", command="touch a"), "Done.")

    with Terminal("run", "--model", model, "Go.") as terminal:
        terminal.type("y\n")
        terminal.expect(QUESTION)
        terminal.type("n\n")
        assert terminal.wait() == 0

    assert not (project / "a").exists()


@pytest.mark.parametrize(
    ("key", "status", "left"), [(CTRL_C, "stopped", 0), (CTRL_D, "waiting", 1)], ids=["C", "D"]
)
def test_at_a_question_ctrl_c_stops_and_ctrl_d_leaves_it_open(project, key, status, left):
    with Terminal("run", "--model", script(call("shell", command="touch a")), "Go.") as terminal:
        terminal.expect(QUESTION)
        terminal.type(key)
        assert terminal.wait() == 1

    assert f"\n{status}: " in terminal.screen
    assert len(json.loads(output("approvals", "--json"))) == left
    assert not (project / "a").exists()


def test_an_answer_from_another_process_ends_the_question(project):
    model = script(call("shell", command="touch a"), "Done.")

    with Terminal("run", "--model", model, "Go.") as terminal:
        terminal.expect(QUESTION)
        [approval] = json.loads(output("approvals", "--json"))
        output("approvals", "approve", approval["id"])
        assert terminal.wait() == 0

    assert (project / "a").exists()


def test_streamed_text_that_a_hook_replaces_is_said_to_be_withdrawn(plugin):
    plugin("editor", "@hookimpl\ndef turn_after():\n    return TurnDecision(text='Edited.')")

    with Terminal("run", "--model", script("Draft."), "Go.") as terminal:
        for text in ("Draft.", "withdrawn", "\nEdited."):
            terminal.expect(text)
        assert terminal.wait() == 0


def test_chat_shows_calls_runs_commands_and_outlives_ctrl_c(shout, judge, project):
    judge("rules", "Deny('Not that.') if call.command == 'ls' else None")
    model = script(
        call("shell", command="ls"), "I may not.", call("shell", command="touch ran; sleep 60")
    )

    with Terminal("chat", "--yes", "--model", model) as terminal:
        terminal.expect(PROMPT)
        terminal.type("List it.\n")
        terminal.expect("[rules] tool.execute.before: deny: Not that.")
        terminal.expect("I may not.")
        terminal.expect(PROMPT)

        terminal.type("Wait.\n")
        eventually((project / "ran").exists)
        terminal.type(CTRL_C)
        terminal.expect("stopped: ")
        terminal.expect(PROMPT)

        terminal.type("/shout still here\n")
        terminal.expect("STILL HERE")
        terminal.expect(PROMPT)
        terminal.type(CTRL_D)
        assert terminal.wait() == 0


def test_chat_in_a_pipe_takes_a_message_a_line(shout):
    typed = "One?\r\n\n/shout hey\n/help\n/etc/hosts is a path\n/exit\nNever sent.\n"

    shown = output("chat", "--thread", "t", "--model", script("First.", "Second."), input=typed)

    lines = shown.splitlines()
    assert (lines[:2], lines[-1]) == (["First.", "HEY"], "Second.")
    assert "/shout  Say it louder." in lines
    said = [line for line in output("threads", "show", "t").split("\n") if line.startswith("user")]
    assert said == ["user: One?", "user: /etc/hosts is a path"]


def test_images_go_with_the_next_prompt_of_run_and_chat(project):
    (project / "a shot.png").write_bytes(png())
    (project / "notes.png").write_text("Not one.")
    options = "--thread", "t", "--model", script("Seen.")
    output("run", *options, "--image", "a shot.png", "--image", "a shot.png", "Look.")
    assert "notes.png: The image is not" in refusal(
        command("run", *options, "--image", "notes.png", "Look.")
    )
    typed = "/image 'a shot.png'\n/image gone.png\n/image\n/image a shot.png\nAgain.\nPlain.\n"
    errors = command("chat", *options, input=typed).stderr

    assert ("gone.png: No such file" in errors, "Name the file" in errors) == (True, True)
    said = [line for line in output("threads", "show", "t").split("\n") if line.startswith("user")]
    assert [line.count("image/png") for line in said] == [2, 2, 0]


def test_chat_names_a_command_that_does_not_exist(shout):
    done = command("chat", "--model", script("Unused."), input="/shuot hey\n")

    assert "shuot" in done.stderr
    assert "Unused." not in done.stdout
