"""`hookstead undo`."""

import os
import re
import sys
import termios
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from hookstead import HooksteadError, InvalidError

from ._display import Printer, count, describe, describe_step, folded, name, never_kept, title
from ._entries import Change
from ._history import Call, Turn, new_id
from ._plan import Plan, make_plan, plan_latest
from ._projects import path_in
from ._restore import check_contents, restore
from ._store import Store
from ._timeline import Timeline

_HOW_TO_CHOOSE = "`hookstead checkpoints` lists the turns, and `hookstead undo ID` takes one back."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="ID|PATH", help="a turn, call or undo; then files or folders"
    )
    parser.add_argument("--yes", action="store_true", help="do it without asking")
    parser.add_argument(
        "--force", action="store_true", help="also take back files that were changed again since"
    )


def run(store: Store, args: Namespace, out: Printer) -> int:
    with store.locked():
        store.snapshot()
        unfinished = store.history.unfinished_undo()
        plan = None if unfinished else _plan(store, args)
    if unfinished:
        return _finish(store, unfinished, args, out)
    if plan is None:
        where = f"those paths in {store.root}" if args.words else store.root
        out.line(f"There is nothing to undo in {where}. {_HOW_TO_CHOOSE}")
        return 1

    target = _target(plan, args)
    _show(plan, store, out, title(plan.calls, is_turn=target.startswith("turn")))
    if not plan.steps:
        out.line(f"Nothing was changed. {_HOW_TO_CHOOSE}")
        return 1
    if not _confirm(args, f"Undo {count(len(plan.steps), 'change')}?"):
        out.line("Nothing was changed.")
        return 1

    id = new_id()
    undo = Call(id=id, turn=Turn(id=id), text=target)
    with store.locked():  # Files may have changed while we asked, so plan again.
        store.snapshot()
        again = None if store.history.unfinished_undo() else _plan(store, args)
        if again is None or again.steps != plan.steps:
            raise HooksteadError("The files changed while you looked. Run the command again.")
        check_contents(store, plan.steps.values())
        for call in plan.calls:
            if not call.has_ended:
                store.history.abandon_calls(call.started + 1e-6, call.session)
        store.history.start_undo(undo, plan.steps.values())
        failures = _carry_out(store, undo)
    return _report(undo, len(plan.steps), failures, out, left=len(plan.left | plan.blocked))


def _plan(store: Store, args: Namespace) -> Plan | None:
    timeline, words = Timeline(store.history), args.words
    if _has_id(args):
        calls = timeline.find(words[0])
        return make_plan(store, timeline, calls, _paths(store, words[1:]), force=args.force)
    return plan_latest(store, timeline, _paths(store, words), force=args.force)


def _has_id(args: Namespace) -> bool:
    """Whether the first word is an id. A file with a name such as `cafe` is written `./cafe`."""
    return bool(args.words and re.fullmatch("[0-9a-f]{4,8}", args.words[0]))


def _paths(store: Store, words: Sequence[str]) -> list[bytes]:
    paths = []
    for word in words:
        typed = Path(os.path.abspath(word))  # noqa: PTH100 (a link is undone, not followed)
        if not typed.is_relative_to(store.root):
            typed = typed.parent.resolve() / typed.name
        if not (word and typed.is_relative_to(store.root)):
            raise InvalidError(f"{word!r} is not in {store.root}. Run this in its own project.")
        paths.append(path_in(store.root, typed))
    return paths


def _target(plan: Plan, args: Namespace) -> str:
    call = plan.calls[0]
    if call.is_undo:
        return f"undo {call.id}"
    is_call = _has_id(args) and call.id.startswith(args.words[0])
    return f"call {call.id}" if is_call else f"turn {call.turn.id}"


def _show(plan: Plan, store: Store, out: Printer, heading: str) -> None:
    out.line(heading)
    out.line(f"in {store.root}")
    out.section("To do", folded(plan.steps.values(), describe_step))
    for label, reasons in (("Left, unless you add --force", plan.left), ("Left", plan.blocked)):
        out.section(label, (f"{name(path)}: {why}" for path, why in reasons.items()))
    unrecorded = [f"all that call {call.id} did (not recorded)" for call in plan.unrecorded]
    out.section("Cannot be undone", [*unrecorded, *folded(plan.not_kept, describe)])
    out.section("Cannot be undone, from later turns", map(describe, plan.passed_over))
    out.section("Never kept here, so not checked", never_kept(store))
    out.line()


def _finish(store: Store, undo: Call, args: Namespace, out: Printer) -> int:
    with store.locked():
        steps = store.history.changes_of(undo)
        rest = [step for step in steps if store.files.get(step.path) != step.after]
    out.line(title([undo], is_turn=True))
    out.line("It was cut off, and has to be finished before another undo.")
    out.section("To do", folded(rest, describe_step))
    out.line()
    if not _confirm(args, "Finish it?"):
        out.line("Nothing was changed.")
        return 1
    with store.locked():
        if not store.history.unfinished_undo():
            raise HooksteadError("Another `hookstead undo` has finished it meanwhile.")
        failures = _carry_out(store, undo)
    return _report(undo, len(steps), failures, out)


def _carry_out(store: Store, undo: Call) -> list[str]:
    failed = restore(store, store.history.changes_of(undo))
    store.snapshot()
    removed = [step for step in failed if step.before and step.path not in store.files]
    store.history.end_undo(undo, failed, [Change(step.path, step.before, None) for step in removed])
    return sorted(f"{name(step.path)}: {why}" for step, why in failed.items())


def _report(undo: Call, steps: int, failures: Sequence[str], out: Printer, left: int = 0) -> int:
    rest = f", and left {left:,} as named above" if left else ""
    done = count(steps - len(failures), "change")
    out.line(f"Undid {done}{rest}. To take this back: hookstead undo {undo.id}")
    out.section("Could not be undone", failures)
    return 1 if failures else 0


def _confirm(args: Namespace, question: str) -> bool:
    if args.yes:
        return True
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise HooksteadError("Nothing was changed: there is no terminal to ask on. Add --yes.")
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed ahead is no answer.
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        return False
