"""Records a project's files around each call that may change them, for `hookstead undo`.

- `.gitignore` and `.git/info/exclude` say what is ignored, unless git tracks the file. Your global
  git config and ignore file do not count. A changed rule applies to new files at once, and to the
  others from the next turn.
- Unreadable files, sockets and pipes are not kept. A change deep inside an ignored folder or a
  nested repository is not seen, so a plan can only name that folder.
- Without a repository, the project is the session's folder, unless a folder above it was recorded
  more recently.
- A call that never reports its end counts as running until its turn ends, or until the first
  snapshot after 15 minutes, which may be days later.
- An undo records the files first, so that it can be undone too. It does not start if that fails.
- Listings and diffs are masked, though the copies are not.
"""

import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from hookstead import CliCommand, Event, Patch, Session, ThreadState, ToolCall, hookimpl

from . import _git
from ._briefing import briefing
from ._commands import commands
from ._sessions import Sessions, last_turn
from ._settings import MAX_TIME_LIMIT, Settings

__all__ = ["Settings"]

HOOK_TIMEOUT = MAX_TIME_LIMIT + 30  # Above time_limit: a hook's timeout denies the call.

_DOCTOR_TEST_TOOL = "hookstead-doctor"


@hookimpl
@contextlib.asynccontextmanager
async def plugin_resource(home: Path, settings: Settings) -> AsyncIterator[Sessions]:
    sessions = Sessions(home, settings)
    async with contextlib.aclosing(sessions.recorder):
        yield sessions


@hookimpl
def plugin_check() -> list[str]:
    return [] if shutil.which("git") else [f"checkpoint cannot record files. {_git.MISSING}"]


@hookimpl
def register_cli_commands(home: Path, settings: Settings) -> list[CliCommand]:
    return commands(home, settings)


@hookimpl
async def session_start(session: Session, resource: Sessions) -> None:
    if _is_main(session):
        resource.prepare(session)


@hookimpl
async def turn_before(
    input: str, session: Session, thread: ThreadState, home: Path, resource: Sessions
) -> Patch | None:
    if not _is_main(session):
        return None
    last = last_turn(thread.state)
    await resource.start_turn(session, thread, input)
    text = await asyncio.to_thread(briefing, home, session.cwd, last.started if last else None)
    resource.prepare(session)
    return Patch(instructions=[session.mask(text)]) if text else None


# Record before and after all other plugins, so that what they do to files is undone too.
@hookimpl(tryfirst=True)
async def tool_execute_starting(
    call: ToolCall,
    session: Session,
    thread: ThreadState,
    clients: Mapping[str, object],
    resource: Sessions,
) -> None:
    if _may_change_files(call):
        await resource.start_call(call, session, thread, is_in_client=session.runtime in clients)


@hookimpl(trylast=True)
async def tool_execute_after(
    call: ToolCall, session: Session, thread: ThreadState, resource: Sessions
) -> None:
    if session.is_local and _may_change_files(call):
        await resource.end_call(call, session, thread)


@hookimpl
async def event(event: Event, session: Session, resource: Sessions) -> None:
    await resource.observe(event, session)


def _is_main(session: Session) -> bool:
    """A sub-agent's calls are part of its parent's turn."""
    return session.is_local and not session.parent


def _may_change_files(call: ToolCall) -> bool:
    return call.kind not in ("read", "search", "fetch") and call.name != _DOCTOR_TEST_TOOL
