"""Add the branch, the status and chosen files to each turn."""

import asyncio

from attrs import field, frozen
from attrs.validators import ge, le

from hookstead import HooksteadError, Patch, Session, ThreadState, hookimpl

from ._errors import AbsentError
from ._files import describe_file
from ._git import describe_repository

__all__ = ["Settings", "turn_before"]


@frozen(kw_only=True)
class Settings:
    git: bool = True
    files: tuple[str, ...] = ()
    root: str | None = field(default=None, metadata={"hookstead": "root", "of": "files"})
    """The project that set `files`. The host fills it in."""
    max_changes: int = field(default=40, validator=[ge(0), le(1_000)])
    max_file_chars: int = field(default=8_000, validator=[ge(1), le(1_000_000)])


@hookimpl
async def turn_before(session: Session, thread: ThreadState, settings: Settings) -> Patch | None:
    project = settings.root or next(iter(session.projects), None)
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
