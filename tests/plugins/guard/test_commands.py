"""Which shell commands are stopped. The cases are model-labelled, and none is ever run."""

import json
import random
from pathlib import Path

import pytest

from hookstead import Ask, Deny, ToolCall
from support.guard import answer, rule

FILES = sorted(Path(__file__).parent.glob("*.jsonl"))


def cases(expect, files=FILES):
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    found = [line["command"] for line in lines if line["expect"] == expect]
    assert found
    return found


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


def test_a_call_that_chooses_its_folder_is_judged_there():
    call = ToolCall("1", "bash", {"command": "rm -rf build", "workdir": "/srv"}, kind="shell")
    assert rule(call) == "delete-outside"


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "$(" * 3000 + "rm -rf ~" + ")" * 3000,
        "( " * 3000 + "rm -rf ~" + " )" * 3000,
        "if a; then " * 1000 + "rm -rf ~" + "; fi" * 1000,
        'echo "${a:-' * 1000 + "$(rm -rf ~)" + '}"' * 1000,
        "sudo " * 1000 + "rm -rf ~",
        "eval " * 1000 + "rm -rf ~",
        "".join(f"cat <<E{n}\n$(" for n in range(500)) + "rm -rf ~",
        "a=b; " + "a=$a$a; " * 100 + "rm -rf ~",
        "rm -rf " + "{a,b}" * 100 + " ~",
    ],
    ids=lambda command: command[:12],
)
def test_nesting_or_growth_without_end_is_a_question(command):
    assert rule(command) == "too-complex"


@pytest.mark.parametrize("joint", [" && ", " | ", "; ", "\n", " > f || "])
def test_the_end_of_a_long_chain_is_still_judged(joint):
    assert rule(joint.join(["ls"] * 1500 + ["rm -rf ~"])) == "delete-everything"


def test_ordinary_lines_around_a_dangerous_one_never_hide_it():
    chance = random.Random(1)
    plain = [c for c in cases("pass") if not any(w in c for w in ("cd ", "pushd", '"unt', "exit"))]
    for _ in range(200):
        before, after = chance.sample(plain, 2)
        script = f"{before}\nrm -rf /etc/nginx 2>&1 && ls\n{after}"
        assert rule(script) == "delete-outside", script


def test_mangled_commands_always_get_an_answer():
    chance = random.Random(2)
    commands = cases("stop") + cases("pass")
    pieces = [*"'\"`$(){}[]<>|&;\\\n#*~=- \0\ud800\ue000é", "$(", "${", "<<E\n", "((", " -- "]
    for _ in range(800):
        text = chance.choice(commands)
        for _ in range(chance.randint(1, 4)):
            start = chance.randint(0, len(text))
            piece = chance.choice([chance.choice(pieces), "", chance.choice(commands)])
            text = text[:start] + piece + text[start + chance.choice([0, 1, 5, 99]) :]
        assert isinstance(answer(text), Deny | Ask | None)
