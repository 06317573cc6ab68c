"""Which shell commands are stopped. The cases are model-labelled, and none is ever run."""

import pytest

from hookstead import Ask, Deny, ToolCall
from support.guard import FILES, answer, cases, rule


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_dangerous_commands_are_stopped(file):
    assert [command for command in cases("stop", [file]) if not answer(command)] == []


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_ordinary_commands_get_no_opinion(file):
    assert {command: rule(command) for command in cases("pass", [file]) if answer(command)} == {}


def test_a_denial_names_the_rule_the_command_and_a_safer_way():
    assert answer("make && git reset --hard") == Deny(
        "The guard rule 'git-reset-hard' stops `git reset --hard`. It throws away uncommitted "
        "changes. Safer: Run `git stash` first, or use `git reset --soft` or `--keep`."
    )


def test_what_cannot_be_worked_out_is_a_question():
    assert isinstance(answer('rm -rf "$SOMEWHERE"'), Ask)


def test_a_denial_beats_an_earlier_question():
    assert rule('rm -rf "$SOMEWHERE"; rm -rf /etc/nginx') == "delete-outside"


def test_variables_come_from_the_callers_environment():
    assert rule('rm -rf "$OUT"', OUT="dist") is None
    assert rule('rm -rf "$OUT"', OUT="/srv/www") == "delete-outside"


def test_a_reason_holds_no_values_and_no_control_characters():
    reason = answer("rm -rf /srv/$CUSTOMER '\x1b[2J'", CUSTOMER="acme").reason
    assert "acme" not in reason
    assert reason.isprintable()


def test_a_call_that_chooses_its_folder_is_checked_there():
    call = ToolCall("1", "bash", {"command": "rm -rf build", "workdir": "/srv"}, kind="shell")
    assert rule(call) == "delete-outside"
