"""One rule in shadow mode. No command is run."""

import pytest

from hookstead import Ask, Deny
from hookstead_guard import Settings
from hookstead_guard._settings import UserRule
from support.guard import answer

SETTINGS = Settings(
    shadow=("git-clean", "git-drop-work", "delete-outside"),
    rules=(UserRule(name="any-git", command="git reset|restore", mode="shadow"),),
)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git clean -f", (Deny, "git-clean", True)),
        ("git stash drop", (Ask, "git-drop-work", True)),
        ("git reset", (Deny, "any-git", True)),
        ("git stash drop; git clean -f", (Deny, "git-clean", True)),
        ("git reset --hard", (Deny, "git-reset-hard", False)),
        ("git restore a.py", (Ask, "git-discard", False)),
        ("git clean -f; reboot", (Ask, "system", False)),
        ("reboot; git clean -f", (Ask, "system", False)),
        ("rm -r ~/.claude", (Deny, "protect-settings", False)),
    ],
)
def test_a_shadowed_rule_answers_only_if_no_enforced_one_does(command, expected):
    found = answer(command, settings=SETTINGS)
    assert (type(found), found.rule, found.shadow) == expected


def test_the_call_runs_and_the_answer_is_recorded(every_kit):
    kit = every_kit.load("guard", shadow=["git-clean"])
    assert kit.shell("git clean -f").decision is None
    answers = [each for event in kit.events() for each in event.data.get("answers", ())]
    assert [(a["plugin"], a["enforced"]) for a in answers if a["answer"] == "deny"] == [
        ("guard", False)
    ]
