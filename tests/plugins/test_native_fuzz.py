"""Whatever a hook file or a matcher holds, the user gets a verdict or a fault, and no crash.

This goes to the readers directly: a turn for each case would be slow, and would run its command.
"""

import json
import math
import random
from pathlib import Path

import pytest

from hookstead import Session, ToolCall
from hookstead_native import _matchers, _sources
from hookstead_native._views import views
from support.native import write_json

PIECES = [
    *("Bash", "Edit", "WebFetch", "Agent", "mcp__", "domain:", "git ", "src", "é", "\ud800", "\0"),
    *("*", "**", "**/", ":*", "?", ".", "/", "//", "~/", "|", ",", " ", "\n", "\\", "^", "$", "+"),
    *("(", ")", "[", "]", "[[", "--", "&&", "(?<a>", "(?<=", "(?i)", "(?au)", "(?a)", "(?u)"),
    *("{2}", "{99999999999}", "(" * 600),
]
CALLS = [
    ToolCall("1", "shell", {"command": "A=1 git push && ls"}, kind="shell"),
    ToolCall("2", "shell", {"command": None}, kind="shell"),
    ToolCall("3", "edit", {"path": "src/a.py"}, kind="edit", paths=("/p/src/a.py",)),
    ToolCall("4", "get", {"url": "https://u@example.com:1/"}, kind="fetch"),
    ToolCall("5", "task", {}, kind="agent"),
    ToolCall("6", "mcp__a__b", {}, kind="mcp"),
]
ODD = [None, True, -1, 0, 1e999, math.nan, 10**400, "", "\0", "\ud800", "x" * 5000, [], [{}], {}]
ENTRIES = [
    {"type": "command", "command": "true", "args": ["a"], "timeout": 5, "if": "Bash(git *)"},
    {"type": "http", "url": "http://127.0.0.1/", "timeout": 5},
]
HOOKS = {"PreToolUse": [{"matcher": "Edit|Write", "hooks": ENTRIES}]}


def subject(call):
    [view] = views(call, Session(id="s", agent="a", cwd="/p"), "claude-code")
    return _matchers.Subject(view.names, Path("/p"), Path("/home"), view)


def bend(value, dice):
    if dice.random() < 0.06:
        return dice.choice(ODD)
    if isinstance(value, dict):
        return {key: bend(item, dice) for key, item in value.items() if dice.random() > 0.02}
    return [bend(item, dice) for item in value] if isinstance(value, list) else value


@pytest.mark.filterwarnings("ignore:Possible (nested )?set:FutureWarning")  # It still compiles.
def test_any_matcher_is_refused_or_gives_a_verdict():
    dice, subjects, verdicts = random.Random(0), [subject(call) for call in CALLS], set()
    for _ in range(1500):
        text = "".join(dice.choices(PIECES, k=dice.randint(1, 5)))
        matcher = dice.choice(["{}", "Bash({})", "Edit({})", "WebFetch(domain:{})"]).format(text)
        if _matchers.is_valid(matcher):
            verdicts |= {_matchers.matches(matcher, each) for each in subjects}
        else:
            verdicts.add("refused")
    assert verdicts == {True, False, "refused"}


def test_a_rule_with_many_wildcards_ends_on_a_long_command():
    call = ToolCall("1", "shell", {"command": "a " * 5000}, kind="shell")

    assert not _matchers.matches("Bash(*a *a *a *a *a *b)", subject(call))


def test_any_hook_files_give_handlers_that_can_run_or_say_why_not(tmp_path):
    plugin, dice, faults = tmp_path / "plugin", random.Random(0), 0
    files = {
        "settings.json": {"hooks": HOOKS, "env": {"A": "1"}, "enabledPlugins": {"p": True}},
        "hooks.json": {"hooks": HOOKS},
        "plugins/installed_plugins.json": {"plugins": {"p": [{"installPath": str(plugin)}]}},
        "plugin/.claude-plugin/plugin.json": {"hooks": ["more.json", "most.json", HOOKS]},
    }
    for _ in range(300):
        for name, data in files.items():
            path = write_json(tmp_path / name, bend(data, dice))
            if dice.random() < 0.05:
                path.write_bytes(path.read_bytes()[: dice.randrange(40)] + dice.randbytes(3))

        declared = _sources.load(tmp_path, tmp_path, None, ())

        assert declared.is_current
        for handler in declared.handlers:
            assert handler.fault or (handler.target and 0 < float(handler.timeout) < math.inf)
        faults += bool(declared.faults)
    assert 30 < faults < 270


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "utf-16-be"])
def test_a_hook_file_is_read_in_any_encoding_of_json(tmp_path, encoding):
    (tmp_path / "hooks.json").write_text(json.dumps({"hooks": HOOKS}) + "\n", encoding)

    declared = _sources.load(tmp_path, tmp_path, None, ())

    assert [handler.type for handler in declared.handlers] == ["command", "http"]
