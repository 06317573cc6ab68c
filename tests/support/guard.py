"""Asking the guard about a call. Commands are only ever data here: nothing runs them."""

import re
from pathlib import Path

from hookstead import Session, ToolCall
from hookstead_guard import Settings, tool_execute_before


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
