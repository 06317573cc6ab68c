"""Whatever a hook file, a matcher or a reply holds, there is a verdict or a fault, and no crash.

This goes to the readers directly: a turn for each case would be slow, and would run its command.
"""

import json
import math
from pathlib import Path

import pytest

from hookstead import HooksteadError, Rewrite, Session, ToolCall
from hookstead_native import _declared, _matchers, _patches, _replies
from hookstead_native._translation import translate
from support.fuzzing import cap as cap
from support.fuzzing import rounds, seeded
from support.native import write_json
from support.payloads import ADAPTERS

pytestmark = pytest.mark.usefixtures("cap")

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
    session = Session(id="s", agent="a", cwd="/p")
    [translated] = translate(call, session, "claude-code", ADAPTERS)
    return _matchers.MatchSubject(translated.names, Path("/p"), Path("/home"), session, translated)


def declared_in(folder):
    return _declared.load([folder / "settings.json"], [folder / "hooks.json"], None, ())


def bend(value, dice):
    if dice.random() < 0.06:
        return dice.choice(ODD)
    if isinstance(value, dict):
        return {key: bend(item, dice) for key, item in value.items() if dice.random() > 0.02}
    return [bend(item, dice) for item in value] if isinstance(value, list) else value


@pytest.mark.filterwarnings("ignore:Possible (nested )?set:FutureWarning")  # It still compiles.
def test_any_matcher_is_refused_or_gives_a_verdict():
    dice, subjects, verdicts = seeded(), [subject(call) for call in CALLS], set()
    for _ in rounds(1500):
        text = "".join(dice.choices(PIECES, k=dice.randint(1, 5)))
        matcher = dice.choice(["{}", "Bash({})", "Edit({})", "WebFetch(domain:{})"]).format(text)
        if _matchers.is_valid(matcher):
            verdicts.add(_matchers.matches(matcher, dice.choice(subjects)))
        else:
            verdicts.add("refused")
    assert verdicts == {True, False, "refused"}


@pytest.mark.parametrize(
    "rule", ["Bash(" + "*a " * 9, "Edit(" + "*a" * 9, "Edit(" + "**/a/" * 9, "Edit(" + "**a" * 9]
)
def test_a_rule_with_many_wildcards_ends_on_a_long_call(rule):
    path = "/p/" + "a/" * 500 + "a" * 500
    shell = ToolCall("1", "shell", {"command": "a " * 5000}, kind="shell")
    edit = ToolCall("2", "edit", {"path": path}, kind="edit", paths=(path,))

    assert not _matchers.matches(f"{rule}*b)", subject(shell if "Bash" in rule else edit))


def test_an_expression_that_backtracks_without_a_group_is_ended_too():
    matcher = ".*" * 30 + "!"
    with pytest.raises(HooksteadError, match="took over 1 s"):
        _matchers.matches(matcher, subject(ToolCall("1", "mcp__a__" + "b" * 50, kind="mcp")))


def test_any_output_of_a_hook_is_a_reply_that_the_host_can_take():
    dice, translated, rewrites = seeded(), subject(CALLS[0]).translated, 0
    specific = {
        "permissionDecision": "allow",
        "updatedInput": {"command": "ls", "timeout": 5},
        "updatedToolOutput": [{"content": {"stdout": "a", "stderr": "b"}}],
    }
    for _ in rounds(1000):
        output = json.dumps(bend({"reason": "a", "hookSpecificOutput": specific}, dice))
        depth = dice.choice([0, 0, 0, 300, 900, 100_000])
        output = output.replace('"ls"', "[" * depth + '"ls"' + "]" * depth)

        reply = _replies.from_output("hook", "PreToolUse", output, translated)

        rewrites += reply.args is not None and Rewrite(reply.args).args == reply.args
    assert rewrites > 100


def test_any_hook_files_give_handlers_that_can_run_or_say_why_not(tmp_path):
    plugin, dice, faults = tmp_path / "plugin", seeded(), 0
    files = {
        "settings.json": {"hooks": HOOKS, "env": {"A": "1"}, "enabledPlugins": {"p": True}},
        "hooks.json": {"hooks": HOOKS},
        "plugins/installed_plugins.json": {"plugins": {"p": [{"installPath": str(plugin)}]}},
        "plugin/.claude-plugin/plugin.json": {"hooks": ["more.json", "most.json", HOOKS]},
    }
    for _ in rounds(300):
        for name, data in files.items():
            path = write_json(tmp_path / name, bend(data, dice))
            if dice.random() < 0.05:
                path.write_bytes(path.read_bytes()[: dice.randrange(40)] + dice.randbytes(3))

        declared = declared_in(tmp_path)

        assert declared.is_current
        for handler in declared.handlers:
            assert handler.fault or (handler.target and 0 < float(handler.timeout) < math.inf)
        faults += bool(declared.faults)
    assert 0.1 < faults / len(rounds(300)) < 0.9


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "utf-16-be"])
def test_a_hook_file_is_read_in_any_encoding_of_json(tmp_path, encoding):
    (tmp_path / "hooks.json").write_text(json.dumps({"hooks": HOOKS}) + "\n", encoding)

    declared = declared_in(tmp_path)

    assert [handler.type for handler in declared.handlers] == ["command", "http"]


@pytest.mark.parametrize(("before", "after"), [("\r", " "), ("\f\xa0", " "), ("", "")])
def test_a_patch_names_its_files_with_any_spacing_that_a_client_takes(before, after):
    patch = f"{before}*** Update File:{after}a\n{before}*** Move to:{after}b\n-old\n+new\n"

    assert [input["path"] for _, input in _patches.split(patch)] == ["a", "b"]


def test_a_patch_that_moves_one_file_many_times_is_not_multiplied():
    patch = "*** Update File: a\n" + "*** Move to: b\n+new\n" * 10_000

    assert [input["path"] for _, input in _patches.split(patch)] == ["a", "b"]
