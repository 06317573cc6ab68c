"""The stored format: the tables, their migrations, and entries as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from .._values import entries
from .._values.convert import compact
from .._values.data import well_formed
from .._values.entries import Entry
from .._values.errors import StoreError
from .._values.masking import Mask, masked, withhold

MIGRATIONS: Sequence[Sequence[str]] = [
    [
        # One row for each thread. All but `head` could be had from its entries.
        """CREATE TABLE threads (
            number {serial}, id {name} NOT NULL UNIQUE,
            agent TEXT NOT NULL, runtime TEXT NOT NULL, cwd TEXT NOT NULL, title TEXT NOT NULL,
            created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
            status TEXT NOT NULL, head BIGINT NOT NULL,
            messages BIGINT NOT NULL, silent BIGINT NOT NULL,
            approvals TEXT, due DOUBLE PRECISION)""",
        "CREATE INDEX threads_asking ON threads (number) WHERE approvals IS NOT NULL",
        # `shown` is 1 for a message, 0 for a silent one, and NULL for any other entry.
        """CREATE TABLE entries (
            cursor {serial}, thread BIGINT NOT NULL, seq BIGINT NOT NULL,
            time DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, shown SMALLINT,
            body TEXT NOT NULL)""",
        "CREATE UNIQUE INDEX entries_in_order ON entries (thread, seq)",
        # Entries from processes that do not hold a thread, until its writer moves them over.
        """CREATE TABLE inbox (
            number {serial}, thread {name} NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL)""",
        # Small records, such as tokens, remote executors' manifests and sessions' snapshots.
        """CREATE TABLE records (
            kind TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (kind, name))""",
    ],
    [
        # Entries name an image by its hash. It stays for as long as a thread has it.
        "CREATE TABLE images (id {name} PRIMARY KEY, data BYTEA NOT NULL)",
        """CREATE TABLE thread_images (
            thread {name} NOT NULL, image {name} NOT NULL, PRIMARY KEY (thread, image))""",
        "CREATE INDEX thread_images_by_image ON thread_images (image)",
    ],
]
FORMAT = len(MIGRATIONS)

KINDS: Mapping[type[Entry], str] = {
    entries.Created: "created",
    entries.TurnQueued: "turn.queued",
    entries.TurnStart: "turn.started",
    entries.Patched: "patched",
    entries.StateUpdated: "state.updated",
    entries.HooksRan: "judged",
    entries.ModelCalled: "model.called",
    entries.StepCompleted: "stepped",
    entries.MessageAdded: "said",
    entries.CallQueued: "call.queued",
    entries.CallDequeued: "call.dequeued",
    entries.Asked: "asked",
    entries.Answered: "answered",
    entries.CallStarted: "call.started",
    entries.CallEnded: "call.ended",
    entries.StopRequested: "stop.requested",
    entries.SideForced: "side.forced",
    entries.Resumed: "resumed",
    entries.TurnEnd: "turn.ended",
    entries.CompactionRequested: "compaction.requested",
    entries.Compacted: "compacted",
    entries.Emitted: "emitted",
    entries.EffectScheduled: "effect.scheduled",
    entries.EffectUpdate: "effect.updated",
}
"""The name under which each class of entry is stored. A class can be renamed; its kind cannot."""

_CLASSES = {kind: entry for entry, kind in KINDS.items()}


def check_format(version: int, where: str) -> None:
    if version > FORMAT:
        raise StoreError(
            f"{where} has format {version}, and this hookstead reads up to {FORMAT}. "
            "It was left untouched. Upgrade hookstead."
        )


def dump(value: object, mask: Mask | None = None) -> str:
    data = compact.unstructure(value)
    if mask:
        data = _masked_entry(value, data, mask)
    try:
        return orjson.dumps(data).decode()
    except orjson.JSONEncodeError:  # A huge number, or a lone surrogate, which needs an escape.
        return json.dumps(data, separators=(",", ":"))


def _masked_entry(value: object, data: Any, mask: Mask) -> Any:
    """Mask an entry, but for what a later process needs to go on with it."""
    data = masked(data, mask)
    match value:
        # The folder chooses the thread's plugins, and an own thread's tools run in it.
        case entries.Created() if value.runtime == entries.OWN_RUNTIME or mask is withhold:
            data["cwd"] = value.cwd
        case entries.EffectScheduled(effect):
            data["effect"]["name"] = effect.name
    return data


def load(kind: str, body: str, thread: str) -> Any:
    try:
        return compact.structure(json.loads(body), _CLASSES[kind])
    except Exception:
        raise damaged(thread, f"an entry of kind {kind!r} cannot be read") from None


def damaged(thread: str, cause: object) -> StoreError:
    return StoreError(
        f"The journal of thread {thread} is damaged: {cause}. Restore the journal from a backup, "
        f"or remove the thread with `hookstead threads delete {thread}`."
    )


def storable(text: str) -> str:
    """Return text that every database takes, for a column that is only shown."""
    return well_formed(text.replace("\0", " "))
