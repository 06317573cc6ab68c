"""Asking the guard about a call. Commands are only ever data here: nothing runs them."""

import json
import re
from pathlib import Path

from hookstead import Session, ToolCall
from hookstead_guard import Settings, tool_execute_before

FILES = sorted(Path(__file__).parents[1].glob("plugins/guard/*.jsonl"))


def cases(expect, files=FILES):
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    found = [line["command"] for line in lines if line["expect"] == expect]
    assert found
    return found


def answer(call, *, cwd="/home/u/proj", user="/home/u", home=None, settings=None, **environ):
    """The guard's answer to a `ToolCall`, or to a shell command."""
    if isinstance(call, str):
        call = ToolCall("1", "shell", {"command": call}, kind="shell")
    session = Session(id="s", agent="a", cwd=str(cwd), environ={"HOME": str(user), **environ})
    home = Path(home or f"{user}/.local/share/hookstead")
    return tool_execute_before(call, session, settings or Settings(), home, {})


def rule(call, **where):
    """The name of the rule that stops a call, or `None`."""
    found = answer(call, **where)
    return found and re.match(r"The guard rule '(.+?)'", found.reason)[1]
