"""Turns, calls and changes, in words that are safe on a terminal."""

import os
import stat
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from ._entries import Change, parents
from ._history import Call
from ._store import Store

Mask = Callable[[str], str]

_MAX_NAMES = 10
_MAX_LINES_FOR_FOLDER = 50


def escaped(text: str) -> str:
    """Show control characters, line breaks and undecodable bytes as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


class Printer:
    """Everything that the commands print goes through it, one line at a time."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask

    def line(self, text: str = "") -> None:
        try:
            print(escaped(self.mask(text)), flush=True)
        except BrokenPipeError:  # The reader, such as `head`, has exited. Go on without output.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def section(self, heading: str, lines: Iterable[str]) -> None:
        if lines := [f"  {line}" for line in lines]:
            for line in ("", heading, *lines):
                self.line(line)


def name(path: bytes, *, is_folder: bool = False) -> str:
    return os.fsdecode(path) + "/" * is_folder


def join_names(names: Sequence[str], limit: int = _MAX_NAMES) -> str:
    more = f", and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def title(calls: Sequence[Call], *, is_turn: bool) -> str:
    first = calls[0]
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(first.started))
    if first.is_undo:
        return f"undo {first.id}  {when}  of {first.text}"
    if is_turn:
        return f"turn {first.turn.id}  {when}  {first.turn.runtime}  {first.turn.prompt}".rstrip()
    return f"call {first.id}  {when}  {first.text}"


def describe(change: Change) -> str:
    """Say what a change did."""
    if change.before and not change.before.mode:  # No snapshot covers this path.
        verb = "used"
    elif not change.after:
        verb = "deleted"
    else:
        verb = "changed" if change.before else "created"
    note = f" (not kept: {change.not_kept})" if change.not_kept else _modes(change)
    return f"{verb:8} {name(change.path, is_folder=change.is_folder)}{note}"


def describe_step(step: Change) -> str:
    """Say what an undo does to a path."""
    verb = "delete"
    if step.after:
        verb = "revert" if step.before else "restore"
    return f"{verb:8} {name(step.path, is_folder=step.is_folder)}{_modes(step)}"


def folded(changes: Collection[Change], describe: Callable[[Change], str]) -> Iterator[str]:
    """Give a large folder that comes or goes one line, or it would bury the other changes."""
    whole = {each.path for each in changes if each.is_folder and not (each.before and each.after)}
    sizes = Counter(folder for each in changes for folder in parents(each.path) if folder in whole)
    large = {folder for folder, size in sizes.items() if size > _MAX_LINES_FOR_FOLDER}
    for change in changes:
        if large.isdisjoint(parents(change.path)):
            rest = f" and {sizes[change.path]:,} paths in it" if change.path in large else ""
            yield describe(change) + rest


def never_kept(store: Store) -> list[str]:
    """Name the paths that no undo can bring back, grouped by reason."""
    by_reason: dict[str, list[str]] = {}
    for path, entry in sorted(each for each in store.files.items() if each[1].not_kept):
        by_reason.setdefault(entry.not_kept, []).append(name(path, is_folder=entry.is_folder))
    return [f"{why}: {join_names(names)}" for why, names in by_reason.items()]


def _modes(change: Change) -> str:
    before, after = change.before, change.after
    if before and after and before.mode != after.mode:
        return f" ({stat.filemode(before.mode)} to {stat.filemode(after.mode)})"
    return ""
