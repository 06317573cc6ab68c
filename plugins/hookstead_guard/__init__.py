"""Denies, or asks about, calls that destroy work or expose secrets.

`hookstead.shell` turns a command into the operations that it would perform, and `_rules` checks
each one. The plugin is a guard rail against mistakes, not a sandbox.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hookstead import Ask, Deny, Patch, Session, ToolCall, hookimpl
from hookstead.adapters import ClientAdapter, bundled_clients

from ._evaluate import evaluate
from ._packs import PackRule, Packs
from ._rules.context import RuleContext
from ._settings import Settings

__all__ = ["PackRule", "Settings", "register_hookspecs", "session_start", "tool_execute_before"]

_START_KEY = "guard.began"
_MASKED = re.compile(r"\[(?:REDACTED|withheld):")
"""State that was read back from the journal may be masked, and then names no real folder."""


@hookimpl
def register_hookspecs(settings: Settings) -> list[Packs]:
    return [Packs(settings)]


@hookimpl
async def session_start(session: Session) -> Patch | None:
    """Remember the project, since Codex reports each call's own folder as the session's."""
    if session.runtime != "codex":
        return None
    projects = _projects(session)
    start = {"cwd": session.cwd, "project": next(iter(projects), None), "projects": projects}
    return Patch(state={_START_KEY: start})


@hookimpl
def tool_execute_before(
    call: ToolCall,
    session: Session,
    settings: Settings,
    home: Path,
    state: Mapping[str, Any],
    clients: Mapping[str, ClientAdapter] | None = None,
    hooks: Any = None,
) -> Deny | Ask | None:
    # Sync, so that a long command is analyzed off the event loop.
    if clients is None:  # A program calls the hook itself, without a host.
        clients = bundled_clients()
    # `hooks` is the one object of each load that a hook is given, and it leads to our `Packs`.
    pack_rules = hooks.guard_rules.spec.namespace.rules(hooks) if hooks else ()
    return evaluate(call, session, _context(session, home, state, clients), settings, pack_rules)


def _context(
    session: Session, home: Path, state: Mapping[str, Any], clients: Mapping[str, ClientAdapter]
) -> RuleContext:
    context, projects = None, _projects(session)
    if (start := state.get(_START_KEY)) and not _MASKED.search(str(start)):
        both = (*start.get("projects", ()), *projects)
        context = RuleContext(
            start["cwd"], start.get("project"), both, session.environ, home, clients
        )
    if context is None or not context.has_project:
        innermost = next(iter(projects), None)
        context = RuleContext(session.cwd, innermost, projects, session.environ, home, clients)
    return context


def _projects(session: Session) -> tuple[str, ...]:
    """A program that builds a `Session` itself may give only `project`."""
    return session.projects or ((session.project,) if session.project else ())
