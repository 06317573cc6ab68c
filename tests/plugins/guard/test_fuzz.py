"""Any command gets an answer, in bounded time and memory. None of them is ever run."""

import pytest

from hookstead import Ask, Deny
from hookstead_guard import Settings
from hookstead_guard._settings import UserRule
from support.fuzzing import cap as cap
from support.fuzzing import rounds, seeded
from support.guard import answer, cases, rule

pytestmark = pytest.mark.usefixtures("cap")

PIECES = [*"'\"`$(){}[]<>|&;\\\n#*~=- \0\ud800\ue000é9", "$(", "${", "<<E\n", "((", " -- "]
PIECES += ["{a,b}", "a=$a$a;", "${a[99999999999]}", "{1..99999999999}", "for a in 1 2; do "]

LONG, MANY, NUMBERS = "x" * 10_000, "x " * 5000, " ".join(map(str, range(1000)))
MULTIPLYING = {
    "an index": f"a=({MANY});" + ": ${a[99999999]:+x};" * 1000,
    "the arguments": f"set -- {MANY};" + ": ${@:+x};" * 1000,
    "a loop over the arguments": f"set -- {MANY};" + "for a; do :; done;" * 1000,
    "a trimmed value": f"a={LONG}/;" + ": ${a##*/};" * 1000,
    "an alias": f"alias a='{' ' * 10_000}x';" + "a;" * 1000,
    "input that is passed on": f"echo {LONG} | {{ {'2>f; ' * 1000} }}",
    "empty words": f"printf '%s\\n' {NUMBERS} | xargs -I@ x" + " ''" * 5000,
    "a definition in a loop": f"for a in {NUMBERS}; do f() {{ {LONG}; }}; done",
    "a long name in a loop": f"for a in {NUMBERS}; do {LONG}=1; done",
    "a long name in a function": f"f() {{ {LONG}=1; }};" + "f;" * 1000,
    "a trap that sets itself": 'a=\'trap "$a" 0\'; trap "$a" 0',
    "sheer length": "ls;" * 1_300_000,
}


@pytest.mark.parametrize("kind", MULTIPLYING)
def test_work_that_multiplies_is_a_question(kind):
    assert rule(MULTIPLYING[kind]) == "too-complex"


def test_a_long_ordinary_loop_is_followed_to_its_end():
    script = f'for n in {NUMBERS} ../../other; do rm -rf "build/$n" && mkdir "build/$n"; done'
    assert rule(script) == "delete-outside"


def test_a_users_pattern_with_many_wildcards_ends_on_a_long_word():
    glob, word = "*a" * 30 + "*b", "a" * 900
    rules = (UserRule(name="make", command=f"make ... {glob}"), UserRule(name="file", path=glob))
    settings = Settings(rules=rules)

    assert rule(f"make {word}; cat {word}", settings=settings) is None
    assert rule(f"make {word}b", settings=settings) == "make"
    assert rule(f"cat {word}b", settings=settings) == "file"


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


@pytest.mark.parametrize("operator", [" && ", " | ", "; ", "\n", " > f || "])
def test_the_end_of_a_long_chain_is_still_checked(operator):
    assert rule(operator.join(["ls"] * 1500 + ["rm -rf ~"])) == "delete-everything"


def test_ordinary_lines_around_a_dangerous_one_never_hide_it():
    rng = seeded()
    plain = [c for c in cases("pass") if not any(w in c for w in ("cd ", "pushd", '"unt', "exit"))]
    for _ in rounds(200):
        before, after = rng.sample(plain, 2)
        script = f"{before}\nrm -rf /etc/nginx 2>&1 && ls\n{after}"
        assert rule(script) == "delete-outside", script


def test_mangled_commands_always_get_an_answer():
    rng = seeded()
    commands = cases("stop") + cases("pass")
    for _ in rounds(800):
        text = rng.choice(commands)
        for _ in range(rng.randint(1, 4)):
            start = rng.randint(0, len(text))
            piece = rng.choice([rng.choice(PIECES), "", rng.choice(commands)])
            text = text[:start] + piece + text[start + rng.choice([0, 1, 5, 99]) :]
        assert isinstance(answer(text), Deny | Ask | None)


def test_a_part_of_a_command_repeated_many_times_gets_an_answer():
    rng, commands = seeded(), cases("stop") + cases("pass")
    for _ in rounds(10):
        text = rng.choice(commands)
        start = rng.randint(0, len(text))
        piece = rng.choice([rng.choice(PIECES), text[start : start + rng.randint(1, 12)] or "x"])
        text = text[:start] + piece * (5000 // len(piece)) + text[start:]
        assert isinstance(answer(text), Deny | Ask | None)
