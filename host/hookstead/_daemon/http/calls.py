"""The routes that search the record: calls, a thread's timeline, notices and the overview."""

import contextlib
from typing import Annotated

from attrs import evolve

from ..._runtime.threads import Threads
from ..._stores.call_log import CallLog
from ..._stores.store import Store
from ..._values.call_log import CallFilters, CallPage, LoggedCall, parse_query
from ..._values.errors import StoreError
from ..._values.operations import MAX_PAGE
from ..._values.timeline import NoticePage, TimelinePage
from ..overview import Overview, Span, overview
from .api import Cursor, Limit
from .routing import route

Entries = Annotated[int, range(1, MAX_PAGE + 1)]


async def current_log(store: Store, threads: Threads) -> CallLog:
    """Return the log, with all that has happened so far in it."""
    with contextlib.suppress(StoreError):  # The status reports that. Search what is there.
        await threads.flush()
    log = CallLog(store)
    await log.catch_up()
    return log


@route("GET", "/calls", "read")
async def list_calls(
    store: Store,
    threads: Threads,
    text: str = "",
    decision: str = "",
    plugin: str | None = None,
    rule: str | None = None,
    runtime: str | None = None,
    project: str | None = None,
    root: str | None = None,
    member: str | None = None,
    thread: str | None = None,
    since: str = "",
    until: str = "",
    changed_after: Cursor | None = None,
    limit: Limit = 100,
    before: str | None = None,
    summary: bool = False,
    events: bool = False,
) -> CallPage:
    """Search the calls of the whole journal, the newest first. The filters are `hookstead log`'s.

    `root` must equal a call's `project`, and a time may also be in seconds since the epoch. Pass a
    page's `next` as `before` for the next page. `changedAfter` takes an earlier page's `cursor`,
    and finds the calls that are new or changed. With `summary`, all the calls that fit are counted
    too, by rule. With `events`, each call has its events. Their strings are cut at 4,000
    characters, and such an event has `cut: true`.
    """
    query = parse_query(
        text=text,
        decision=decision,
        plugin=plugin,
        rule=rule,
        runtime=runtime,
        project=project,
        root=root,
        member=member,
        thread=thread,
        since=since,
        until=until,
        changed_after=changed_after,
    )
    log = await current_log(store, threads)
    page = await log.page(query, limit, before, events=events)
    return evolve(page, summary=await log.summary(query)) if summary else page


@route("GET", "/calls/{key}", "read")
async def get_call(store: Store, threads: Threads, key: str) -> LoggedCall:
    """Return one call, with its events uncut.

    A key names one call, even if a runtime gives its `callId` to another while it waits for
    approval.
    """
    return await (await current_log(store, threads)).get(key)


@route("GET", "/call-filters", "read", internal=True)
async def get_call_filters(store: Store, threads: Threads) -> CallFilters:
    """List the values that calls can be filtered by."""
    return await (await current_log(store, threads)).filters()


@route("GET", "/threads/{id}/timeline", "read", internal=True)
async def get_timeline(
    store: Store,
    threads: Threads,
    id: str,
    limit: Entries = 300,
    before: Cursor | None = None,
    after: Cursor | None = None,
    around: str | None = None,
    changed_after: Cursor | None = None,
) -> TimelinePage:
    """Return a page of a thread's history, with each call as one item. By default it is the last.

    Items come oldest first. Each is one event, or one call with its events, placed where the call
    began. `limit` counts the journal's entries. Pass a page's `before` or `after` back for its
    neighbour, a call's key as `around`, or a page's `cursor` as `changedAfter`. Long strings are
    cut as in `/calls`.
    """
    log = await current_log(store, threads)
    return await log.timeline(
        id, limit, before=before, after=after, around=around, changed_after=changed_after
    )


@route("GET", "/notices", "read", internal=True)
async def list_notices(
    store: Store, threads: Threads, limit: Limit = 100, before: Cursor | None = None
) -> NoticePage:
    """List the notices of all threads, the newest first. Pass `next` as `before` for more."""
    return await (await current_log(store, threads)).notices(limit, before)


@route("GET", "/overview", "read", internal=True)
async def get_overview(store: Store, threads: Threads, span: Span = "day") -> Overview:
    """Count the calls of the last day or week. Each figure has the query that lists its calls."""
    return await overview(await current_log(store, threads), span)
