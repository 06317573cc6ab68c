"""Save each conversation, and carry pinned notes through compaction and resume."""

from pathlib import Path

from hookstead import (
    Capability,
    Event,
    Message,
    Patch,
    Session,
    ThreadState,
    capability,
    events,
    hookimpl,
)

from . import _pins, _transcripts
from ._settings import Settings

__all__ = [
    "Settings",
    "after_create_message",
    "event",
    "register_capabilities",
    "session_start",
    "turn_after",
    "turn_before",
]


@hookimpl
def register_capabilities() -> list[Capability]:
    return [capability("memory", tools=[_pins.pin, _pins.unpin])]


@hookimpl
async def session_start(thread: ThreadState) -> Patch:
    # This hook fires again after a compaction and on a resume, in every runtime.
    return Patch(instructions=_pins.instructions(thread))


@hookimpl
async def turn_before(input: str, thread: ThreadState, settings: Settings) -> None:
    await _pins.apply_directives(input, thread, settings)


@hookimpl
async def turn_after(text: str, thread: ThreadState, settings: Settings) -> None:
    await _pins.apply_directives(text, thread, settings)


@hookimpl
def after_create_message(
    message: Message, session: Session, thread: ThreadState, settings: Settings, home: Path
) -> None:
    if not settings.transcripts:
        return
    path = _transcripts.path_of(session, home)
    try:
        _transcripts.append(path, message)
    except OSError as error:
        advice = "Fix that, or set transcripts = false in [plugins.memory]."
        thread.notify(
            f"memory cannot save in {path.parent}: {error.strerror}. {advice}", problem=True
        )


@hookimpl
async def event(event: Event, session: Session, home: Path) -> None:
    if event.type == events.SESSION_DELETED:
        _transcripts.path_of(session, home).unlink(missing_ok=True)
