"""A saved state of another runtime's session, so that a restart does not read its whole journal.

It is only a cache: without one, the journal gives the same state. It is made from stored entries,
never from the state in memory, so it holds nothing that a mask has kept out of the journal.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

from attrs import frozen

from hookstead_launcher import VERSION

from .._engine.state import EFFECT_ACTION, Question, State, Turn
from .._stores.schema import KINDS, dump, load
from .._stores.store import JournalEnd, Store
from .._values import entries
from .._values.calls import Approval, ToolCall
from .._values.convert import compact, structure
from .._values.data import parse_json, read_only
from .._values.errors import HooksteadError
from .._values.outcomes import PluginPatch
from .._values.sessions import Effect

EVERY = 100
"""Entries between two snapshots, and so about the most that a restart reads."""

_PAGE = 10
"""Entries that a renewal reads at once. Each may hold a large result, and nobody waits for it."""

_KEPT_WRITES = 200
"""A hook that runs again does so at once, so it looks only for the latest keyed writes."""


@frozen(kw_only=True)
class _Snapshot:
    """What of a `State` matters for another runtime. `version` and `began` say if it still fits."""

    version: str
    began: float
    head: int
    created: entries.Created
    place: tuple[str, str | None]
    values: Mapping[str, Any]
    patches: tuple[PluginPatch, ...]
    turn: Turn | None
    last_request: entries.TurnRequest | None
    approvals: dict[str, Approval]
    questions: dict[str, Question]
    notices: list[str]
    left_to_client: list[str]
    awaited: list[ToolCall]
    written: list[tuple[str, str]]
    """Each entry's kind and body, as in the journal."""
    effects: list[Effect]
    started_effects: list[str]


async def restore(store: Store, state: State) -> JournalEnd:
    """Move an empty state on to its snapshot, if it has one. Return where that leaves it."""
    text = await store.snapshot(state.id)
    with contextlib.suppress(HooksteadError):
        saved = text and structure(parse_json(text), _Snapshot, compact)
        if saved and saved.version == VERSION:
            _fill(state, saved)
            return JournalEnd(saved.head, saved.began)
    return JournalEnd()


async def renew(store: Store, id: str) -> None:
    """Bring a thread's snapshot up to the end of its journal. The caller holds the thread."""
    state = State(id)
    end = await restore(store, state)
    while True:
        updates = await store.updates(id, state.head, _PAGE)
        if state.head and updates.end.created != end.created:
            state = State(id)
            continue
        end = updates.end
        for entry in updates.entries:
            state.apply(entry)
        if state.head >= end.head:
            break
    await store.put_snapshot(id, dump(_take(state, end.created)))


def _take(state: State, began: float) -> _Snapshot:
    latest = {*[*state.written][-_KEPT_WRITES:]}
    return _Snapshot(
        version=VERSION,
        began=began,
        head=state.head,
        created=state.created,
        place=state.place,
        values=state.values,
        patches=state.patches,
        turn=state.turn,
        last_request=state.last_request,
        approvals=state.approvals,
        questions=state.questions,
        notices=[*state.notices],
        left_to_client=[*state.left_to_client],
        awaited=[*state.awaited.values()],
        written=[
            (KINDS[type(entry)], dump(entry))
            for key, entry in state.written.items()
            if key in latest or key.startswith(EFFECT_ACTION)
        ],
        effects=[*state.effects.values()],
        started_effects=[*state.started_effects],
    )


def _fill(state: State, saved: _Snapshot) -> None:
    written = [load(kind, body, state.id) for kind, body in saved.written]  # Only this can fail.
    for effect in saved.effects:
        state.apply(entries.EffectScheduled(effect))
    state.set_created(saved.created)
    state.head, state.place = saved.head, saved.place
    state.values, state.patches = read_only(saved.values), saved.patches
    state.turn, state.last_request = saved.turn, saved.last_request
    if state.turn:
        state.turn.info = read_only(state.turn.info)
    state.approvals, state.questions = saved.approvals, saved.questions
    state.notices.update(saved.notices)
    state.left_to_client.update(dict.fromkeys(saved.left_to_client))
    state.awaited.update((call.id, call) for call in saved.awaited)
    state.written = {entry.key: entry for entry in written}
    state.started_effects.update(saved.started_effects)
