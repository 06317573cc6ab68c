"""Denies, or asks about, calls that destroy work or expose secrets.

A command is followed to the deeds that it would do (`_shell`), and each deed is held against the
rules (`_rules`). It is a guard rail against mistakes, not a sandbox.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hookstead import Ask, Deny, Patch, Session, ToolCall, hookimpl

from ._evaluate import judge
from ._rules.context import Scene
from ._settings import Settings

__all__ = ["Settings", "session_start", "tool_execute_before"]

_BEGAN = "guard.began"


@hookimpl
async def session_start(session: Session) -> Patch | None:
    """Remember the project, since Codex reports each call's own folder as the session's."""
    if session.runtime != "codex":
        return None
    return Patch(state={_BEGAN: {"cwd": session.cwd, "project": session.project}})


@hookimpl
def tool_execute_before(
    call: ToolCall, session: Session, settings: Settings, home: Path, state: Mapping[str, Any]
) -> Deny | Ask | None:
    # Sync, so that a long command is read off the event loop.
    return judge(call, session.cwd, _scene(session, home, state), settings)


def _scene(session: Session, home: Path, state: Mapping[str, Any]) -> Scene:
    if began := state.get(_BEGAN):
        scene = Scene(began["cwd"], began.get("project"), session.environ, home)
        if scene.has_project:
            return scene
    return Scene(session.cwd, session.project, session.environ, home)
