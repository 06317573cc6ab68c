"""The journal's reads and writes, in SQL that both databases understand."""

import asyncio
import json
import math
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from time import time as now
from typing import Any

from attrs import astuple, define, evolve

from .._values.calls import Approval
from .._values.convert import compact, structure
from .._values.data import EMPTY, parse_json
from .._values.entries import (
    OWN_RUNTIME,
    Created,
    Entry,
    Record,
    ThreadSummary,
    TurnStart,
    images_of,
    message_of,
)
from .._values.errors import InvalidError, NotFoundError, StoreError
from .._values.ids import CHILD_MARK
from .._values.images import Image
from .._values.masking import Mask
from .._values.messages import MessagePage
from .._values.operations import GetMessages
from . import call_index, images
from .call_rows import searchable
from .database import FAMILY, SELECT_ENTRIES, Database, Row, family_of, in_list
from .schema import KINDS, damaged, dump, load, storable
from .sqlite import SQLite
from .worker import Worker

DEADLINE = "deadline"
"""A kind of record: when a client stops waiting for an approval."""

_SNAPSHOT = "snapshot"
_PAGE = 1000
_STREAM_PAGE = 200
_ROW_BYTES = 60
_SUMMARY = ("id", "agent", "runtime", "cwd", "title", "status", "created", "updated", "messages")
_OF_FAMILY = FAMILY.replace("id", "thread")
_PUT_RECORD = (
    "INSERT INTO records VALUES (?, ?, ?) "
    "ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body"
)


class ConflictError(StoreError):
    """Another writer has moved the thread on. Nothing of this batch was stored."""


@define
class JournalEnd:
    """Where a journal ends. The times tell it from another journal of the same id and length."""

    head: int = 0
    created: float = 0.0
    updated: float = 0.0


@define
class Batch:
    """Entries to append to a thread whose journal ends at `after`, and how they leave it."""

    thread: str
    after: JournalEnd
    entries: Sequence[tuple[float, Entry]]
    status: str = "idle"
    approvals: tuple[Approval, ...] = ()
    due: float | None = None
    mask: Mask | None = None
    from_inbox: Sequence[int] = ()

    @property
    def end(self) -> JournalEnd:
        created = self.after.created if self.after.head else self.entries[0][0]
        return JournalEnd(self.after.head + len(self.entries), created, self.entries[-1][0])


@define
class Updates:
    """What a thread's journal and inbox hold that a reader has not seen."""

    end: JournalEnd
    entries: Sequence[Entry]
    inbox: Sequence[tuple[int, Entry]]


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def open_database(location: str | None, home: Path) -> Database:
    if location is None:
        return SQLite(home / "journal.db")
    if location == ":memory:":
        return SQLite(None)
    if is_postgres(location):
        from .postgres import PostgreSQL

        return PostgreSQL(location)
    if "://" in location or "=" in location:
        raise InvalidError("`store` must be a postgresql:// URL, or the path of a SQLite file.")
    return SQLite(home / Path(os.path.expanduser(location)))


class Store:
    """The journal. All the SQL that reads or writes it is here, or behind `CallLog`."""

    def __init__(self, database: Database) -> None:
        self.database, self.where = database, database.where
        self.is_private, self.is_server = database.is_private, database.is_server
        self._worker = Worker(database)
        self.submit = self._worker.submit

    @classmethod
    async def open(cls, database: Database) -> "Store":
        store = cls(database)
        try:
            await store.submit(database.connect)
        except BaseException:
            await store.close()
            raise
        return store

    @property
    def failure(self) -> str | None:
        """Why the journal could not be used, until it has been written again."""
        return self._worker.failure

    @property
    def inodes(self) -> Mapping[str, int]:
        return self.database.inodes

    async def close(self) -> None:
        closed = self.submit(self.database.close)
        self._worker.close()
        await closed

    async def _rows(self, sql: str, *parameters: Any) -> list[Row]:
        return await self.submit(lambda: self.database.execute(sql, parameters))

    async def _change(self, sql: str, *parameters: Any) -> list[Row]:
        return await self.submit(lambda: self.database.execute(sql, parameters), writes=True)

    async def lock(self, thread: str) -> bool:
        if self.database.is_server:
            return await self.submit(lambda: self.database.lock(thread))
        return self.database.lock(thread)

    async def unlock(self, thread: str) -> None:
        if self.database.is_server:
            await self.submit(lambda: self.database.unlock(thread))
        else:
            self.database.unlock(thread)

    def keep_locks_for(self, seconds: float) -> None:
        """Set how long a silent process keeps its threads, where locks can expire."""
        self.database.lease = seconds

    async def listen(self, notify: Callable[[str], None]) -> None:
        """Until cancelled, pass on what other processes broadcast, and "" for their commits."""
        await self.database.listen(notify)

    def broadcast(self, text: str) -> None:
        """Send something that is not stored to the other nodes, as far as that works."""
        sent = self.submit(lambda: self.database.broadcast(text))
        sent.add_done_callback(asyncio.Future.exception)

    async def size(self) -> int:
        """Return the bytes in use."""
        return await self.submit(self.database.size)

    # Writing

    def append(
        self, batch: Batch, *, is_alone: bool = False, can_wait: bool = True
    ) -> asyncio.Future[None]:
        """Batches are stored in the order of these calls, each whole or not at all."""
        return self.submit(
            lambda: self._append(batch), writes=True, is_alone=is_alone, can_wait=can_wait
        )

    def _append(self, batch: Batch) -> None:
        rows, title, counts = [], "", [0, 0]
        for seq, (time, entry) in enumerate(batch.entries, batch.after.head + 1):
            shown = None
            if message := message_of(entry):
                shown = int(not message.silent)
                counts[shown] += 1
                if not title and shown and message.role == "user":
                    text = batch.mask(message.content[:4000]) if batch.mask else message.content
                    title = storable(" ".join(text[:400].split())[:100])
            rows.append((seq, time, KINDS[type(entry)], shown, dump(entry, batch.mask)))
            if its_images := images_of(entry):
                images.put(self.database, batch.thread, its_images)

        number = self._advance(batch, title, silent=counts[0], messages=counts[1])
        self.database.insert(
            "entries (thread, seq, time, kind, shown, body)", [(number, *row) for row in rows]
        )
        if batch.from_inbox:
            self.database.execute(f"DELETE FROM inbox WHERE number IN {in_list(batch.from_inbox)}")

    def _advance(self, batch: Batch, title: str, *, silent: int, messages: int) -> int:
        """Move the thread's head, unless another writer has. This check is the fence."""
        first, end = batch.entries[0][1], batch.end
        approvals = dump(batch.approvals, batch.mask) if batch.approvals else None
        status, due = batch.status, batch.due
        changes = (title, end.updated, status, end.head, messages, silent, approvals, due)
        if isinstance(first, Created):
            cwd = storable(json.loads(dump(first, batch.mask))["cwd"] if batch.mask else first.cwd)
            fixed = (batch.thread, first.agent, first.runtime, cwd, end.created)
            number = self.database.write_thread(
                "INSERT INTO threads (title, updated, status, head, messages, silent, approvals, "
                "due, id, agent, runtime, cwd, created) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?) "
                "ON CONFLICT DO NOTHING",
                (*changes, *fixed),
                batch.thread,
            )
        else:
            number = self.database.write_thread(
                "UPDATE threads SET title = CASE WHEN title = '' THEN ? ELSE title END, "
                "updated = ?, status = ?, head = ?, messages = messages + ?, silent = silent + ?, "
                "approvals = ?, due = ? WHERE id = ? AND head = ? AND updated = ?",
                (*changes, batch.thread, batch.after.head, batch.after.updated),
                batch.thread,
            )
        if number is None:
            raise ConflictError(f"Another process has changed thread {batch.thread}. Try again.")
        return number

    def post(
        self, thread: str, entries: Sequence[Entry], mask: Mask | None
    ) -> asyncio.Future[None]:
        """Leave entries for the process that holds a thread."""
        rows = [(thread, KINDS[type(entry)], dump(entry, mask)) for entry in entries]

        def post() -> None:
            self.database.insert("inbox (thread, kind, body)", rows)
            for entry in entries:
                images.put(self.database, thread, images_of(entry))

        return self.submit(post, writes=True)

    async def put_image(self, thread: str, image: Image) -> None:
        """Store an image that a message is yet to name. It goes when the thread does."""
        await self.submit(lambda: images.put(self.database, thread, [image]), writes=True)

    async def put_snapshot(self, thread: str, text: str) -> None:
        """Cache a thread's state, until the thread is deleted."""
        row = (_SNAPSHOT, thread, text)
        await self.submit(
            lambda: self.database.execute(_PUT_RECORD, row), writes=True, can_wait=False
        )

    async def delete(self, thread: str) -> None:
        """Remove a thread, with its sub-agents' threads."""

        def delete() -> None:
            family, execute = family_of(thread), self.database.execute
            numbers = f"SELECT number FROM threads WHERE {FAMILY}"
            call_index.forget(self.database, numbers, family)
            execute(f"DELETE FROM entries WHERE thread IN ({numbers})", family)
            execute(f"DELETE FROM inbox WHERE {_OF_FAMILY}", family)
            images.forget(self.database, _OF_FAMILY, family)
            # One by one: `FAMILY` needs byte order, which a record's name lacks on PostgreSQL.
            for (id,) in execute(f"DELETE FROM threads WHERE {FAMILY} RETURNING id", family):
                execute("DELETE FROM records WHERE kind = ? AND name = ?", (_SNAPSHOT, id))

        await self.submit(delete, writes=True)

    # Reading

    async def updates(self, thread: str, head: int, page: int = _PAGE) -> Updates:
        """Return a page of a thread's entries after `head`, and its inbox."""

        def read() -> tuple[JournalEnd, list[Row], list[Row]]:
            execute = self.database.execute
            # The inbox first: an entry that is being moved is then seen twice, not missed.
            inbox = execute(
                "SELECT number, kind, body FROM inbox WHERE thread = ? ORDER BY number", (thread,)
            )
            sql = "SELECT number, head, created, updated FROM threads WHERE id = ?"
            number, *last = next(iter(execute(sql, (thread,))), (0,))
            end = JournalEnd(*last)
            sql = "SELECT kind, body FROM entries WHERE thread = ? AND seq BETWEEN ? AND ?"
            span = (number, head + 1, min(end.head, head + page))
            return end, execute(f"{sql} ORDER BY seq", span) if end.head > head else [], inbox

        end, rows, inbox = await self.submit(read)
        if len(rows) < min(end.head - head, page):
            raise damaged(thread, "some of its entries are missing")
        entries = [load(kind, body, thread) for kind, body in rows]
        posted = [(number, load(kind, body, thread)) for number, kind, body in inbox]
        await self.load_images(thread, (i for _, entry in posted for i in images_of(entry)))
        return Updates(end, entries, posted)

    async def snapshot(self, thread: str) -> str | None:
        """Return the cached state of a thread, if it has one."""
        sql = "SELECT body FROM records WHERE kind = ? AND name = ?"
        return next((body for (body,) in await self._rows(sql, _SNAPSHOT, thread)), None)

    async def load_images(self, thread: str, wanted: Iterable[Image]) -> None:
        """Give their bytes to images that were read with a thread's entries."""
        lacking = [image for image in wanted if not image._is_loaded]
        if lacking and not await self.submit(lambda: images.load(self.database, lacking)):
            raise damaged(thread, "one of its images is missing")

    async def image(self, thread: str, id: str) -> Image:
        data = await self.submit(lambda: images.get(self.database, storable(thread), storable(id)))
        if data is None:
            raise NotFoundError(f"The thread {thread!r:.140} has no image {id!r:.70}.")
        return Image.from_bytes(data)

    async def latest_info(self, thread: str) -> Mapping[str, Any]:
        """Return the `info` of a thread's latest turn."""
        sql = f"{SELECT_ENTRIES} WHERE id = ? AND kind = ? ORDER BY seq DESC LIMIT 1"
        rows = await self._rows(sql, thread, KINDS[TurnStart])
        return next((load(kind, body, thread).request.info for *_, kind, body in rows), EMPTY)

    async def records(
        self, after: int = 0, thread: str | None = None, kinds: Sequence[type[Entry]] = ()
    ) -> AsyncIterator[Record]:
        """Yield the stored entries after a cursor, in order, in flat memory."""
        where, parameters = "", [KINDS[kind] for kind in kinds]
        if kinds:
            where += f" AND kind IN ({', '.join('?' * len(kinds))})"
        if thread is not None:
            where += " AND id = ?"
            parameters.append(thread)
        order = "seq" if thread else "cursor"
        sql = f"{SELECT_ENTRIES} WHERE cursor > ?{where} ORDER BY {order} LIMIT {_STREAM_PAGE}"
        while True:
            rows = await self._rows(sql, after, *parameters)
            for after, id, time, kind, body in rows:
                yield Record(after, id, time, load(kind, body, id))
            if len(rows) < _STREAM_PAGE:
                return

    async def cursor(self) -> int:
        return int((await self._rows("SELECT coalesce(max(cursor), 0) FROM entries"))[0][0])

    async def cursor_before(self, thread: str | None, count: int) -> int:
        """Return the cursor that the last `count` entries, of one thread or of all, come after."""
        sql = "SELECT cursor FROM entries ORDER BY cursor"
        if thread is not None:
            of_thread = "JOIN threads ON thread = number WHERE id = ?"
            sql = f"SELECT cursor FROM entries {of_thread} ORDER BY seq"
        rows = await self._rows(f"{sql} DESC LIMIT 1 OFFSET ?", *filter(None, [thread]), count)
        return int(rows[0][0]) if rows else 0

    async def messages(self, thread: str, query: GetMessages) -> MessagePage:
        limit, offset, order, include_silent, max_depth = astuple(query)

        def read() -> tuple[int, list[Row]]:
            execute = self.database.execute
            sql = "SELECT number, id, messages, silent FROM threads WHERE "
            found = execute(sql + FAMILY, family_of(thread)) if max_depth else None
            found = found or execute(sql + "id = ?", (thread,))
            family = [row for row in found if depth_of(row[1]) <= max_depth]
            numbers = in_list(row[0] for row in family)
            page = execute(
                f"{SELECT_ENTRIES} WHERE thread IN {numbers} AND shown >= ? "
                f"ORDER BY {'cursor' if len(family) > 1 else 'seq'} "
                f"{'ASC' if order == 'asc' else 'DESC'} LIMIT ? OFFSET ?",
                (int(not include_silent), limit, offset),
            )
            return sum(row[2] + row[3] * include_silent for row in family), page

        def depth_of(id: str) -> int:
            return id.count(CHILD_MARK) - thread.count(CHILD_MARK)

        total, rows = await self.submit(read)
        messages = []
        for _, id, _, kind, body in rows:
            message = load(kind, body, id).message
            messages.append(message if id == thread else evolve(message, depth=depth_of(id)))
        return MessagePage(tuple(messages), total, offset + len(messages) < total)

    async def threads(
        self,
        search: str = "",
        runtime: str | None = None,
        status: str | None = None,
        *,
        agent: str | None = None,
        limit: int = 2**31,
        offset: int = 0,
    ) -> list[ThreadSummary]:
        """Return threads, the latest active first. `search` looks in ids, titles and folders."""
        conditions = {
            "runtime = ?": runtime and storable(runtime),
            "status = ?": status,
            "agent = ?": agent and storable(agent),
        }
        given = {sql: value for sql, value in conditions.items() if value}
        where = " AND ".join(given) or "TRUE"
        if not (words := searchable(search).split()):
            return await self._threads(where, *given.values(), limit=limit, offset=offset)

        def fits(thread: ThreadSummary) -> bool:  # The databases fold only ASCII's case.
            text = searchable(f"{thread.id} {thread.title} {thread.cwd}")
            return all(word in text for word in words)

        return [*filter(fits, await self._threads(where, *given.values()))][offset : offset + limit]

    async def unfinished(self) -> list[ThreadSummary]:
        """Return our own threads whose turn runs, or waits for something other than a person."""
        where = "runtime = ? AND (status = 'running' OR (status = 'waiting' AND approvals IS NULL))"
        return await self._threads(where, OWN_RUNTIME)

    async def stalled(self, since: float) -> list[ThreadSummary]:
        """Return our own running threads that have had no write since a time."""
        return await self._threads(
            "runtime = ? AND status = 'running' AND updated < ?", OWN_RUNTIME, since
        )

    async def by_age(self, abandoned_before: float) -> list[Row]:
        """Return each top thread's id, its last write and whether it is at rest, the oldest first.

        Another runtime can die unnoticed, so its thread is at rest after a long silence.
        """
        return await self._rows(
            "SELECT id, updated, due IS NULL "
            "AND (status = 'idle' OR (runtime <> ? AND updated < ?)) "
            "FROM threads WHERE id NOT LIKE ? ORDER BY updated",
            *(OWN_RUNTIME, abandoned_before, f"%{CHILD_MARK}%"),
        )

    async def weight(self, thread: str) -> int:
        """Return about how many bytes a thread takes, with its sub-agents' threads."""
        sql = f"SELECT sum(length(body) + {_ROW_BYTES}) FROM entries WHERE thread IN "
        family = family_of(thread)
        rows = await self._rows(f"{sql}(SELECT number FROM threads WHERE {FAMILY})", *family)
        of_images = await self.submit(lambda: images.weight(self.database, _OF_FAMILY, family))
        return int(rows[0][0] or 0) + of_images

    async def _threads(
        self, where: str, *parameters: Any, limit: int = 2**31, offset: int = 0
    ) -> list[ThreadSummary]:
        sql = f"SELECT {', '.join(_SUMMARY)} FROM threads WHERE {where} ORDER BY updated DESC"
        rows = await self._rows(f"{sql} LIMIT ? OFFSET ?", *parameters, limit, offset)
        return [ThreadSummary(**dict(zip(_SUMMARY, row, strict=True))) for row in rows]

    async def thread(self, id: str) -> ThreadSummary | None:
        return next(iter(await self._threads("id = ?", storable(id))), None)

    async def threads_starting_with(self, prefix: str, limit: int) -> list[ThreadSummary]:
        """A sub-agent's id starts with its parent's, so it counts only if the prefix reaches it."""
        prefix = storable(prefix)
        where, bounds = "id >= ? AND id < ? AND id NOT LIKE ?", (prefix, prefix + "\x7f")
        deeper = f"%{CHILD_MARK}" * (prefix.count(CHILD_MARK) + 1) + "%"
        return await self._threads(where, *bounds, deeper, limit=limit)

    async def family(self, thread: str) -> list[ThreadSummary]:
        return await self._threads(FAMILY, *family_of(thread))

    async def approvals(self, *, with_expired: bool = False) -> list[Approval]:
        rows = await self._rows(
            "SELECT id, approvals FROM threads WHERE approvals IS NOT NULL ORDER BY number"
        )
        found = []
        for thread, text in rows:
            try:
                found += structure(parse_json(text), list[Approval], compact)
            except InvalidError:
                raise damaged(thread, "its approvals cannot be read") from None
        deadlines = await self.get_records(DEADLINE) if found and not with_expired else {}
        return [each for each in found if deadlines.get(each.id, math.inf) > now()]

    async def with_inbox(self) -> list[str]:
        return [thread for thread, _ in await self.inbox_after(0)]

    async def inbox_after(self, number: int) -> list[Row]:
        """Return the threads with inbox entries after `number`, each with its newest number."""
        sql = "SELECT thread, max(number) FROM inbox WHERE number > ? GROUP BY thread"
        return await self._rows(sql, number)

    async def with_effects(self) -> list[Row]:
        return await self._rows("SELECT id, due FROM threads WHERE due IS NOT NULL")

    # Records that belong to no thread

    async def put_record(self, kind: str, name: str, data: Any) -> None:
        await self._change(_PUT_RECORD, kind, name, json.dumps(data))

    async def add_record(self, kind: str, name: str, data: Any) -> bool:
        """Return false, and change nothing, if there is one of that name."""
        sql = "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING name"
        return bool(await self._change(sql, kind, name, json.dumps(data)))

    async def get_records(self, kind: str) -> dict[str, Any]:
        rows = await self._rows("SELECT name, body FROM records WHERE kind = ? ORDER BY name", kind)
        return {name: json.loads(body) for name, body in rows}

    async def delete_record(self, kind: str, name: str) -> bool:
        sql = "DELETE FROM records WHERE kind = ? AND name = ? RETURNING name"
        return bool(await self._change(sql, kind, storable(name)))
