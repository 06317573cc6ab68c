"""Denies, or asks about, calls that destroy work or expose secrets.

A command is followed to the deeds that it would do (`_shell`), and each deed is held against the
rules (`_rules`). It is a guard rail against mistakes, not a sandbox.
"""

from pathlib import Path

from hookstead import Ask, Deny, Session, ToolCall, hookimpl

from ._judge import judge
from ._rules.scene import Scene
from ._settings import Settings

__all__ = ["Settings", "tool_execute_before"]


@hookimpl
def tool_execute_before(
    call: ToolCall, session: Session, settings: Settings, home: Path
) -> Deny | Ask | None:
    # Sync, so that a long command is read off the event loop.
    return judge(call, Scene(session.cwd, session.project, session.environ, home), settings)
