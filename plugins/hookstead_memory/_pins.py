"""Pinned notes. They live in the thread's state, so they last as long as the thread does."""

import re
from collections.abc import Iterator

from hookstead import ThreadState, ToolError, tool

from ._settings import Settings

_KEY = "memory.pins"
_DIRECTIVE = re.compile(r"(PIN|UNPIN):(.*)")
_FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,})")
_USAGE = (
    "To keep a short note through compaction and resume, give it a line of its own in your final "
    "answer, as `PIN: the note`. `UNPIN: the note` drops it."
)


@tool(idempotent=True, parallel=False)
async def pin(note: str, *, thread: ThreadState, settings: Settings) -> str:
    """Keep a short note, word for word, through compaction and resume."""
    await thread.update_state({_KEY: _add(_pinned(thread), note, settings)})
    return "Pinned."


@tool(parallel=False)
async def unpin(note: str, *, thread: ThreadState) -> str:
    """Drop a pinned note. Give its whole text."""
    await thread.update_state({_KEY: _remove(_pinned(thread), note)})
    return "Unpinned."


def instructions(thread: ThreadState) -> list[str]:
    if not (notes := _pinned(thread)):
        return [_USAGE]
    heading = "Notes that you or the user pinned earlier in this conversation:"
    return [_USAGE, "\n- ".join([heading, *notes])]


async def apply_directives(text: str, thread: ThreadState, settings: Settings) -> None:
    """Act on a text's `PIN:` and `UNPIN:` lines."""
    notes = _pinned(thread)
    for directive, note in _directives(text):
        try:
            notes = _add(notes, note, settings) if directive == "PIN" else _remove(notes, note)
        except ToolError as error:
            thread.notify(f"memory: {error}")
    if notes != _pinned(thread):
        await thread.update_state({_KEY: notes})


def _directives(text: str) -> Iterator[tuple[str, str]]:
    fence = ""  # Skip code fences: they hold pasted text, not the writer's directives.
    for line in text.splitlines():
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif match := _DIRECTIVE.match(line):
            yield match[1], match[2]


def _pinned(thread: ThreadState) -> list[str]:
    return list(thread.state.get(_KEY) or ())


def _add(notes: list[str], note: str, settings: Settings) -> list[str]:
    note = note.strip()
    if note in notes:
        return notes
    if not 0 < len(note) <= settings.max_pin_chars:
        raise ToolError(f"Not pinned: give a note of 1 to {settings.max_pin_chars:,} characters.")
    if len(notes) >= settings.max_pins:
        raise ToolError(f"Not pinned: the limit is {settings.max_pins} notes. Unpin one first.")
    return [*notes, note]


def _remove(notes: list[str], note: str) -> list[str]:
    if note.strip() not in notes:
        raise ToolError("Not unpinned: no note has that text. Give all of it, word for word.")
    return [each for each in notes if each != note.strip()]
