"""Add the branch, the status and chosen files to each turn."""

import asyncio

from attrs import field, frozen
from attrs.validators import ge, le

from hookstead import HooksteadError, Logger, Patch, Session, hookimpl

from ._files import describe_file
from ._git import describe_repository

__all__ = ["Settings", "turn_before"]


@frozen(kw_only=True)
class Settings:
    git: bool = True
    files: tuple[str, ...] = ()
    max_changes: int = field(default=40, validator=[ge(0), le(1_000)])
    max_file_chars: int = field(default=8_000, validator=[ge(1), le(1_000_000)])


@hookimpl
async def turn_before(session: Session, settings: Settings, log: Logger) -> Patch | None:
    parts = [describe_repository(session, settings.max_changes)] if settings.git else []
    parts += [
        asyncio.to_thread(describe_file, name, session, settings.max_file_chars)
        for name in settings.files
    ]

    instructions = []
    for part in await asyncio.gather(*parts, return_exceptions=True):
        if isinstance(part, HooksteadError):
            log.warn_once(f"context: {part}")
        elif isinstance(part, BaseException):
            raise part
        else:
            instructions.append(part)
    return Patch(instructions=instructions) if instructions else None
