"""`hookstead checkpoints`."""

import difflib
import itertools
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence

from ._display import Mask, Printer, count, describe, name, never_kept, title
from ._entries import Change, Entry
from ._errors import cause_of
from ._history import Call
from ._store import Store
from ._timeline import Timeline

_MAX_CHANGES = 8
_MAX_DIFF_BYTES = 300_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the turn or call to show as a diff")
    parser.add_argument("--limit", type=int, default=10, metavar="N", help="how many turns to list")


def run(store: Store, args: Namespace, out: Printer) -> None:
    with store.locked():
        try:
            store.snapshot()  # A call that has not ended may have changed files since the last.
        except Exception as error:
            out.line(f"The files cannot be recorded as they are now. {cause_of(error)}")
        timeline = Timeline(store.history)
        if args.id:
            lines = [*_diffs(store, timeline, timeline.find(args.id), out.mask)]
        else:
            turns = (_turn(timeline, calls) for calls in reversed(timeline.turns.values()))
            latest = itertools.islice(filter(None, turns), max(args.limit, 0))
            lines = [line for turn in latest for line in turn]

    del lines[-1:]  # Each turn or diff ends with a blank line.
    # The lock is free by now, so a pager holds up no agent.
    for line in lines or [f"No recorded call has changed files in {store.root}."]:
        out.line(line)
    if not args.id:
        out.section("Never kept here", never_kept(store))


def _turn(timeline: Timeline, calls: Sequence[Call]) -> list[str]:
    lines = []
    for call in calls:
        changes = [*timeline.net_changes([call])]
        if not (changes or call.first is None):
            continue
        if not call.is_undo:
            lines.append(f"  call {call.id}  {call.text}")
        if note := _note(call):
            lines.append(f"    {note}")
        lines += [f"    {_change_line(timeline, each, call)}" for each in changes[:_MAX_CHANGES]]
        if len(changes) > _MAX_CHANGES:
            rest = count(len(changes) - _MAX_CHANGES, "more change")
            lines.append(f"    {rest}: hookstead checkpoints {call.id}")
    return [title(calls, is_turn=True), *lines, ""] if lines else []


def _note(call: Call) -> str:
    if call.first is None:
        return "The files could not be recorded before it, so its changes are not known."
    if call.has_ended:
        return ""
    if call.is_undo:
        return "It was cut off. `hookstead undo` finishes it."
    return "It has not reported its end, so these changes may be someone else's."


def _change_line(timeline: Timeline, change: Change, call: Call) -> str:
    if change.id in timeline.undone:
        return f"{describe(change)} (undone)"
    why = timeline.why_uncertain(change, [call.id]) if call.has_ended else ""
    return f"{describe(change)} ({why})" if why else describe(change)


def _diffs(store: Store, timeline: Timeline, calls: Sequence[Call], mask: Mask) -> Iterator[str]:
    yield title(calls, is_turn=len(calls) > 1)
    yield from (f"call {call.id}: {note}" for call in calls if (note := _note(call)))
    yield ""
    with store.blobs.reading() as read_blob:
        for change in timeline.net_changes(calls):
            yield describe(change)
            if not change.not_kept:
                yield from _diff(change, read_blob, mask)
            yield ""


def _diff(change: Change, read_blob: Callable[[str], bytes], mask: Mask) -> Iterator[str]:
    def content(entry: Entry | None) -> bytes:
        return read_blob(entry.blob) if entry and entry.blob else b""

    both = content(change.before), content(change.after)
    if both[0] == both[1]:
        return
    if any(b"\0" in each or len(each) > _MAX_DIFF_BYTES for each in both):
        yield f"It is binary or long: {len(both[0]):,} bytes before, and {len(both[1]):,} after."
        return
    # Whole files are masked, since a hunk may hold only a part of a secret.
    old, new = (_lines(mask(each.decode(errors="surrogateescape"))) for each in both)
    if old == new:
        yield "Only masked text differs."
    path = name(change.path)
    for line in difflib.unified_diff(old, new, f"a/{path}", f"b/{path}"):
        yield line.removesuffix("\n")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)
