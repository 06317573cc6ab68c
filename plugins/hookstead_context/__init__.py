"""Add the branch, the status and chosen files to each turn."""

import asyncio

from attrs import field, frozen
from attrs.validators import ge, le

from hookstead import HooksteadError, Patch, Session, ThreadState, hookimpl
from hookstead.process import missing_program

from ._errors import AbsentError
from ._files import describe_file
from ._git import describe_repository

__all__ = ["Settings", "turn_before"]


@frozen(kw_only=True)
class Settings:
    git: bool = True
    """Add the branch and the short status. They are left out if git takes over 5 seconds.

    Git runs without content filters, so a Git LFS file that was only touched may show as modified.
    Changes inside a submodule show only once they are committed there.
    """
    files: tuple[str, ...] = ()
    """UTF-8 text files to add.

    A relative name starts at the root of the project that sets `files`. In your own config, it
    starts at the innermost trusted project, or else at the working folder. Outside a trusted
    project, a relative name that leads through a symbolic link is left out.
    """
    root: str | None = field(default=None, metadata={"hookstead": "root", "of": "files"})
    """The project that set `files`. The host fills it in."""
    max_changes: int = field(default=40, validator=[ge(0), le(1_000)])
    """How many lines of the status to add."""
    max_file_chars: int = field(default=8_000, validator=[ge(1), le(1_000_000)])
    """How many characters to add from the start of each file."""


@hookimpl
def plugin_check(session: Session, settings: Settings) -> list[str]:
    if not (settings.git or settings.files):
        return ["context has nothing to add. Set git or files in [plugins.context]."]
    problems = []
    if settings.git and missing_program(["git"], cwd=session.cwd, env=session.environ):
        advice = "Install it, or set git = false in [plugins.context]."
        problems.append(f"context cannot find 'git'. {advice}")
    for name in settings.files:
        try:
            describe_file(name, _project(session, settings), session.cwd, settings.max_file_chars)
        except AbsentError:
            pass  # Not every project has each file.
        except HooksteadError as error:
            problems.append(f"context: {error}")
    return problems


@hookimpl
async def turn_before(session: Session, thread: ThreadState, settings: Settings) -> Patch | None:
    project = _project(session, settings)
    parts = [describe_repository(session, settings.max_changes)] if settings.git else []
    parts += [
        asyncio.to_thread(describe_file, name, project, session.cwd, settings.max_file_chars)
        for name in settings.files
    ]

    instructions = []
    for part in await asyncio.gather(*parts, return_exceptions=True):
        if isinstance(part, HooksteadError):
            thread.notify(f"context: {part}", problem=not isinstance(part, AbsentError))
        elif isinstance(part, BaseException):
            raise part
        else:
            instructions.append(part)
    return Patch(instructions=instructions) if instructions else None


def _project(session: Session, settings: Settings) -> str | None:
    return settings.root or next(iter(session.projects), None)
