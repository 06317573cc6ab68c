"""Which call made each change, judged by the calls that were running when it was seen."""

import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from hookstead import NotFoundError

from ._entries import Change, is_within
from ._history import Call, History, group_by_turn

_NAMED, _ANY, _OTHERS = 3, 2, 1
"""The strength of a call's claim to a change, by the files that the call said it would change."""


class Timeline:
    """A project's turns and their changes, as read at one moment."""

    def __init__(self, history: History) -> None:
        calls, by_undo = history.calls(), history.changes()
        self.turns = group_by_turn(calls)
        self._seen = by_undo.pop(None, [])
        """The changes that snapshots found, as opposed to those that undos made."""
        everything = [*self._seen, *(change for each in by_undo.values() for change in each)]
        self.undone = _undone(everything)

        running = defaultdict[int, list[Call]](list)
        for call in calls:
            for change in by_undo[call.id] if call.is_undo else self._seen_during(call):
                running[change.id].append(call)

        self._owners: defaultdict[int, list[Call]] = defaultdict(list)
        """By the id of a change, the calls with the strongest claim to it."""
        self._changes: defaultdict[str, list[Change]] = defaultdict(list)
        """By the id of a call, the changes that it is an owner of."""
        for change in everything:
            claims = [(_claim(call, change), call) for call in running[change.id]]
            strongest = max((claim for claim, _ in claims), default=None)
            for claim, call in claims:
                if claim == strongest:
                    self._owners[change.id].append(call)
                    self._changes[call.id].append(change)

    def find(self, prefix: str) -> list[Call]:
        """Return the calls of the turn with this id, or else the call with it."""
        found = {call.id: [call] for calls in self.turns.values() for call in calls} | self.turns
        match [calls for id, calls in found.items() if prefix and id.startswith(prefix)]:
            case [calls]:
                return calls
            case []:
                problem = f"There is no turn or call {prefix!r} here."
            case _:
                problem = f"Several ids start with {prefix!r}."
        raise NotFoundError(f"{problem} `hookstead checkpoints` lists them.")

    def changes(self, calls: Collection[Call]) -> dict[bytes, list[Change]]:
        """Return the changes that may be these calls', by path, the oldest first."""
        found = {change.id: change for call in calls for change in self._changes[call.id]}
        by_path = defaultdict[bytes, list[Change]](list)
        for id in sorted(found):
            by_path[found[id].path].append(found[id])
        return dict(sorted(by_path.items()))

    def net_changes(self, calls: Collection[Call]) -> Iterator[Change]:
        """Yield one change for each path, from before these calls to after them."""
        for path, changes in self.changes(calls).items():
            before, after = changes[0].before, changes[-1].after
            if before != after or (before and before.not_kept):
                yield Change(path, before, after, changes[-1].id)

    def why_uncertain(self, change: Change, ids: Collection[str]) -> str:
        """Say why a change may not be the work of the calls with these ids, if it may not."""
        ours = [call for call in self._owners[change.id] if call.id in ids]
        if not any(call.has_ended for call in ours):
            return f"call {ours[0].id} never reported its end, so this may be your change"
        if _claim(ours[0], change) == _OTHERS:
            return f"call {ours[0].id} did not name it, so this may be your change"
        turns = {call.turn.id for call in ours}
        for call in self._owners[change.id]:
            if call.id not in ids and (call.has_ended or call.turn.id not in turns):
                whose = "this turn" if call.turn.id in turns else f"a {call.turn.runtime} session"
                return f"call {call.id} of {whose} was running too, and may have changed it"
        return ""

    def last_folder_mode(self, path: bytes) -> int | None:
        for change in reversed(self._seen):
            if change.path == path and change.before and change.before.is_folder:
                return change.before.mode
        return None

    def _seen_during(self, call: Call) -> list[Change]:
        def after(id: int) -> int:
            return bisect.bisect(self._seen, id, key=lambda change: change.id)

        if call.first is None:
            return []
        return self._seen[after(call.first) : None if call.last is None else after(call.last)]


def _undone(changes: Iterable[Change]) -> set[int]:
    """Return the ids of the changes that an undo has taken back, unless that was undone in turn."""
    undone = set()
    back_to: dict[bytes, int] = {}
    for change in sorted(changes, key=lambda each: -each.id):
        if change.path in back_to and change.id >= back_to[change.path]:
            undone.add(change.id)
        elif change.reverts:
            back_to[change.path] = change.reverts
    return undone


def _claim(call: Call, change: Change) -> int:
    if call.paths is None:
        return _ANY
    is_new_folder = change.before is None and change.is_folder
    if change.path in call.paths or (
        is_new_folder and any(is_within(path, change.path) for path in call.paths)
    ):
        return _NAMED if call.has_ended else _ANY  # It may have been refused.
    return _OTHERS
