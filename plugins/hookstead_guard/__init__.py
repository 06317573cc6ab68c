"""Denies, or asks about, calls that destroy work or expose secrets.

`hookstead.shell` turns a command into the operations that it would perform, and the rules check
each one. The plugin is a guard rail against mistakes, not a sandbox.

- Secret files are `.env` and its variants, private keys, `credentials.json`, `secrets.yaml`,
  Terraform state, shell history, hookstead's tokens, and the logins that tools keep in any user's
  home. Templates such as `.env.example`, public keys and certificates are not secret.
- After a command loads a `.env` file, every upper-case variable counts as secret, except plain
  names such as `PORT`. `print-secret` lets a secret be piped to another program.
- Protected files are hookstead's home, `/etc/hookstead`, its installed packages, a project's
  `hookstead.toml` and `.hookstead`, and the files that each client's adapter names. The history and
  the protected files of the projects around this one are protected too.
- The temporary folders are `/tmp`, `/var/tmp`, `/dev/shm`, `/var/folders` and `TMPDIR`. If the
  project or the home is in one, the top folder that holds it is not temporary.
- Paths are followed through symbolic links. In a folder that ignores case, they match in any case
  and any Unicode normal form.
- Rules about files apply even with `--dry-run`, except to `rsync`.
- If a Codex session started outside any project, or before guard was on, each call's own folder
  decides what the project is.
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
from ._rules.rule import Rule
from ._settings import Settings

__all__ = ["PackRule", "Settings", "register_hookspecs", "session_start", "tool_execute_before"]

_START_KEY = "guard.began"
_MASKED = re.compile(r"\[(?:REDACTED|withheld):")
"""Finds a mask in state that was read back from the journal. A masked path names no real folder."""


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
    context = _context(session, home, state, clients)
    return evaluate(call, session, context, settings, _pack_rules(hooks) if hooks else ())


def _pack_rules(hooks: Any) -> list[Rule]:
    # Pluggy keeps the `Packs` that `register_hookspecs` returned as the namespace of its spec.
    packs: Packs = hooks.guard_rules.spec.namespace
    return packs.rules(hooks)


def _context(
    session: Session, home: Path, state: Mapping[str, Any], clients: Mapping[str, ClientAdapter]
) -> RuleContext:
    """Prefer the project in which the session started, if `session_start` has stored one."""
    projects = _projects(session)
    if (start := state.get(_START_KEY)) and not _MASKED.search(str(start)):
        both = (*start.get("projects", ()), *projects)
        context = RuleContext(
            start["cwd"], start.get("project"), both, session.environ, home, clients
        )
        if context.has_project:
            return context

    innermost = next(iter(projects), None)
    return RuleContext(session.cwd, innermost, projects, session.environ, home, clients)


def _projects(session: Session) -> tuple[str, ...]:
    """A program that builds a `Session` itself may give only `project`."""
    return session.projects or ((session.project,) if session.project else ())
