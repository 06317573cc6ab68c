"""Deciding what an undo restores, and what it leaves. Nothing here touches a file."""

import functools
import itertools
import stat
from collections.abc import Callable, Sequence

from attrs import define, evolve, field

from ._entries import (
    IGNORED,
    OUTSIDE,
    Change,
    Entry,
    Fingerprint,
    is_kept_folder,
    is_within,
    parents,
    why_not_kept,
)
from ._history import Call
from ._store import Store
from ._timeline import Timeline

_HOLDS_FILES = "the folder holds files that stay"
_TAKES_PLACE = "a folder stands in its place, and holds files that stay"


@define
class Plan:
    """What an undo of some calls would do, and what it would leave."""

    calls: Sequence[Call]
    steps: dict[bytes, Change] = field(factory=dict)
    """For each path, from what is there to what should be."""
    left: dict[bytes, str] = field(factory=dict)
    """What `--force` would take back, and why it is left."""
    blocked: dict[bytes, str] = field(factory=dict)
    """What cannot be taken back without harm to something else, and why."""
    not_kept: list[Change] = field(factory=list)
    passed_over: list[Change] = field(factory=list)
    """What later turns did to paths that are not kept, if they did nothing else."""

    @property
    def unrecorded(self) -> list[Call]:
        return [call for call in self.calls if call.first is None]

    @property
    def has_loss(self) -> bool:
        """Whether work may be gone that this plan cannot bring back."""
        is_blocked = any(why != _HOLDS_FILES for why in self.blocked.values())
        return is_blocked or bool(self.unrecorded) or any(map(self._is_loss, self.not_kept))

    def _is_loss(self, change: Change) -> bool:
        if not change.before or change.not_kept == OUTSIDE:
            return False
        if change.not_kept == IGNORED and change.after:
            # Most likely a cache or a log, unless a write or an edit names it.
            return any(change.path in (call.paths or ()) for call in self.calls)
        return True


def plan_latest(
    store: Store, timeline: Timeline, only: Sequence[bytes], *, force: bool
) -> Plan | None:
    """Plan for the latest turn with something to take back, or with a loss to tell of."""
    later: list[Plan] = []
    for calls in reversed(timeline.turns.values()):
        if calls[0].is_undo:
            continue
        plan = make_plan(store, timeline, calls, only, force=False)
        changes = (each for found in timeline.changes(calls).values() for each in found)
        was_undone = any(each.id in timeline.undone for each in changes)
        if plan.steps or plan.left or (plan.has_loss and not was_undone):
            by_path = {each.path: each for turn in later for each in turn.not_kept if each.before}
            plan = make_plan(store, timeline, calls, only, force=True) if force else plan
            return evolve(plan, passed_over=[*by_path.values()])
        if not was_undone and any(each.before for each in plan.not_kept):
            later.append(plan)
    return later[0] if later else None


def make_plan(
    store: Store, timeline: Timeline, calls: Sequence[Call], only: Sequence[bytes], *, force: bool
) -> Plan:
    """Plan to take back these calls' changes: all, or `only` those within some paths."""
    plan, ids = Plan(calls), {call.id for call in calls}
    by_path = {
        path: changes
        for path, found in timeline.changes(calls).items()
        if not only or any(is_within(path, each) for each in only)
        if (changes := [each for each in found if each.id not in timeline.undone])
    }

    @functools.cache
    def copies() -> set[str]:
        """The contents that the project has besides these paths, or is to get back."""
        others = [entry for path, entry in store.files.items() if path not in by_path]
        earlier = [
            changes[0].before
            for path, changes in by_path.items()
            if store.files.get(path) == changes[-1].after
        ]
        return {entry.blob for entry in (*others, *earlier) if entry}

    def why_leave(change: Change, version: Entry | None) -> str:
        """Say why a path's version may be someone's work, which this change must not replace."""
        if force or version == change.before:
            return ""
        if version != change.after:
            return "it was changed again since"
        if version is None:  # To bring back a deleted file loses nothing, whoever deleted it.
            return ""
        if _is_older(change, calls[0]) and version.blob not in copies():
            return "it is older than the call, so it may be the only copy, moved here"
        return timeline.why_uncertain(change, ids)

    for path, changes in by_path.items():
        _add_path(plan, changes, store.entry_at(path), why_leave)
    _add_parents(plan, store, timeline)
    _keep_occupied_folders(plan, store)
    plan.steps = dict(sorted(plan.steps.items()))
    return plan


def _add_path(
    plan: Plan,
    changes: Sequence[Change],
    now: Entry | None,
    why_leave: Callable[[Change, Entry | None], str],
) -> None:
    """Go back change by change, and stop at the first version that may be someone else's work."""
    path, first = changes[0].path, changes[0].before
    is_unbroken = all(one.after == two.before for one, two in itertools.pairwise(changes))
    if is_unbroken and first == changes[-1].after and not why_not_kept(first):
        return

    wanted, reverts = now, 0
    for change in reversed(changes):
        if why_not_kept(change.before) or (why_not_kept(now) and change.not_kept and not first):
            plan.not_kept.append(evolve(change, before=first or change.before))
            break
        if why := why_not_kept(now):
            plan.blocked[path] = f"it is not kept now ({why}). Move it away, then add --force"
            break
        if why := why_leave(change, wanted):
            if wanted != first:
                plan.left[path] = why
            break
        wanted, reverts = change.before, change.id
    if wanted != now:
        plan.steps[path] = Change(path, now, wanted, reverts=reverts)


def _is_older(change: Change, call: Call) -> bool:
    """Whether a file has come to its path with content that was written before a call."""
    if call.is_undo or not (change.after and change.after.blob):
        return False
    fingerprint = Fingerprint(*change.after.fingerprint)
    if change.before and Fingerprint(*change.before.fingerprint).inode == fingerprint.inode:
        return False
    # Some file systems count in whole seconds.
    tick = 0.02 if fingerprint.modified_ns % 10**9 else 2
    return fingerprint.size > 0 and fingerprint.modified_ns / 1e9 + tick < call.started


def _add_parents(plan: Plan, store: Store, timeline: Timeline) -> None:
    """Make the folders that a file needs, unless something else has taken their place."""
    for path in [path for path, step in plan.steps.items() if step.after]:
        for folder in reversed([*parents(path)]):
            now, step = store.files.get(folder), plan.steps.get(folder)
            if is_kept_folder(step.after if step else now):
                continue
            if is_kept_folder(now) and step and not step.after:
                del plan.steps[folder]
            elif now is None and not step:
                mode = timeline.last_folder_mode(folder) or stat.S_IFDIR | 0o755
                plan.steps[folder] = Change(folder, None, Entry(mode))
            else:
                plan.blocked[path] = "a file or a link stands where its folder was"
                del plan.steps[path]
                break


def _keep_occupied_folders(plan: Plan, store: Store) -> None:
    """Remove no folder in which something stays."""
    for path in store.files if plan.steps else ():
        if path in plan.steps and not plan.steps[path].after:
            continue
        for folder in parents(path):
            if (step := plan.steps.get(folder)) and not is_kept_folder(step.after):
                plan.blocked[folder] = _TAKES_PLACE if step.after else _HOLDS_FILES
                del plan.steps[folder]
