"""`hookstead log`."""

import asyncio
import math
import shutil
import time
from argparse import Namespace
from collections.abc import AsyncIterator
from pathlib import Path

from attrs import evolve

from ..._stores.call_log import CallLog
from ..._stores.store import Store
from ..._values.call_log import DECISIONS, CallQuery, LoggedCall, parse_query
from ..._values.calls import call_summary
from ..._values.convert import wire
from ..._values.errors import InvalidError, suggest
from ..arguments import Commands, add_command, count
from ..console import Console
from ..display import clipped, local_time
from ..ids import find_thread
from ..journal import index_calls, open_store

_PAGE_SIZE = 500
_DEFAULT_LIMIT = 50
_FOLLOW_LIMIT = 10
"""How many earlier calls `--follow` prints first."""
_SHORTEST_ID = 6
_POLL_SECONDS = 0.3
_WRITE_DELAY_SECONDS = 15
"""A call's entries may be stored this long after the time that they carry."""
_STYLES = {"deny": "red", "ask": "yellow", "allow": ""}


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "log", log)
    add = parser.add_argument
    add("text", nargs="*", help="words in a call's arguments, rule or reason; or its id")
    add("--decision", action="append", default=[], help=f"any of {','.join(DECISIONS)}")
    add("--plugin", help="a plugin that answered about the call or its result")
    add("--rule", help="a rule that stopped the call, or would have; - for an unnamed one")
    add("--runtime", help="such as claude-code, codex or hookstead")
    add("--project", metavar="FOLDER", help="a path such as ., or a folder's name")
    add("--member", help="on a central daemon, the name of a team member's token")
    add("--thread", metavar="ID", help="a session, with its sub-agents")
    add("--since", default="", metavar="TIME", help="such as 2h, today or 2026-03-01 (local time)")
    add("--until", default="", metavar="TIME", help="only calls before this time")
    add("--limit", type=count, help=f"how many (default: {_DEFAULT_LIMIT}, or all with --json)")
    add("--json", action="store_true", help="print one call a line")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--follow", action="store_true", help="print new calls as they come, until Ctrl-C")
    mode("--summary", action="store_true", help="count the calls by rule")


async def log(args: Namespace, console: Console) -> None:
    """Search the tool calls of all clients and agents, newest first.

    A call must fit every filter. With --rule, --plugin and --decision are about that rule. A call
    that version 0.1 recorded shows its session's first folder, and no member.
    """
    query = parse_query(
        text=" ".join(args.text),
        decision=",".join(args.decision),
        project=_project(args.project),
        plugin=args.plugin,
        rule=args.rule,
        runtime=args.runtime,
        member=args.member,
        since=args.since,
        until=args.until,
    )
    async with open_store(create=args.follow) as store:
        if args.thread is not None:
            query = evolve(query, thread=(await find_thread(store, args.thread)).id)
        await index_calls(store, console)
        if args.summary:
            await _summarise(store, query, console, as_json=args.json)
        elif args.follow:
            await _follow(store, query, args, console)
        else:
            await _list(store, query, args, console)


def _project(given: str | None) -> str | None:
    """A bare name is any folder of that name, even one that is gone or on a member's machine."""
    if given and ("/" in given or given in (".", "..", "~")):
        try:
            return str(Path(given).expanduser().resolve())
        except RuntimeError as error:
            raise InvalidError(f"--project: {error}") from None
    return given


async def _calls(store: Store, query: CallQuery, limit: float) -> AsyncIterator[LoggedCall]:
    before = None
    while limit > 0:
        page = await CallLog(store).page(query, int(min(limit, _PAGE_SIZE)), before)
        for call in page.calls:
            yield call
        limit, before = limit - len(page.calls), page.next
        if before is None:
            return


async def _list(store: Store, query: CallQuery, args: Namespace, console: Console) -> None:
    default = math.inf if args.json else _DEFAULT_LIMIT
    limit = default if args.limit is None else args.limit
    shown = 0
    async for call in _calls(store, query, limit):
        _show(console, call, as_json=args.json)
        shown += 1
        if console.is_unread:
            return
    may_be_id = len(query.text) >= _SHORTEST_ID and query == CallQuery(text=query.text)
    if may_be_id and not shown:
        for call in await CallLog(store).starting_with(query.text, int(min(limit, _PAGE_SIZE))):
            _show(console, call, as_json=args.json)
            shown += 1
    if not (shown or args.json) and limit:
        console.note(await _why_none(store, query))
    elif shown == limit and args.limit is None:
        console.note(f"These are the newest {shown}. --limit shows more.", "dim")


async def _why_none(store: Store, query: CallQuery) -> str:
    if query == CallQuery():
        return "No call has been recorded yet."
    found = await CallLog(store).filters()
    for key, known in {
        "plugin": found.plugins,
        "rule": found.rules,
        "runtime": found.runtimes,
        "member": found.members,
    }.items():
        if (given := getattr(query, key)) and given not in known:
            return f"No call fits: none has the {key} {given!r:.60}. {suggest(given, known)}"
    return "No call fits."


async def _follow(store: Store, query: CallQuery, args: Namespace, console: Console) -> None:
    """Print the oldest first. A call is printed again only if its decision changes."""
    cursor, since = -1, time.time()

    async def recent_calls() -> list[LoggedCall]:
        recent = evolve(query, since=max(since - _WRITE_DELAY_SECONDS, query.since or 0))
        # A call with no status is still being judged.
        return [call async for call in _calls(store, recent, math.inf) if call.status]

    seen = {*map(_identity, await recent_calls())}
    limit = _FOLLOW_LIMIT if args.limit is None else args.limit
    for call in reversed([call async for call in _calls(store, query, limit)]):
        seen.add(_identity(call))
        _show(console, call, as_json=args.json)

    while not console.is_unread:
        await asyncio.sleep(_POLL_SECONDS)
        latest = await store.cursor()
        if latest == cursor:
            continue
        cursor, now = latest, time.time()
        await index_calls(store, console)
        calls = await recent_calls()
        for call in reversed(calls):
            if _identity(call) not in seen:
                _show(console, call, as_json=args.json)
        seen, since = {*map(_identity, calls)}, now


def _identity(call: LoggedCall) -> tuple[object, ...]:
    return call.thread, call.call_id, call.time, call.decision


def _show(console: Console, call: LoggedCall, *, as_json: bool) -> None:
    if as_json:
        console.json({k: v for k, v in wire.unstructure(call).items() if k != "events"})
        return
    who = f"{call.member}:{call.runtime}" if call.member else call.runtime
    project = Path(call.cwd).name
    head = f"{call.id[:8]}  {local_time(call.time)}  {call.decision:5}  {who:11}  {project}  "
    width = shutil.get_terminal_size().columns if console.out.isatty() else 10_000
    summary = " ".join(call_summary(call.name, call.kind, call.args, call.paths)[:10_000].split())
    line = head.replace("\n", " ") + summary
    console.print(clipped(line, 1, max(width - 1, len(head) + 20)), _STYLES[call.decision])
    if call.rules:
        console.print(clipped(" " * 10 + " ".join(_outcome(call).split()), 1, width - 1), "dim")


def _outcome(call: LoggedCall) -> str:
    """Return the rules that objected to a call, who answered them, and the reason."""
    rules = []
    for each in call.rules:
        waived = f"({each.outcome})" if each.outcome in ("shadow", "overridden") else ""
        rules.append(f"{each.plugin} {each.rule} {waived}".strip())
    text = ", ".join(rules)
    if answer := _answered_by(call):
        text += f"; {answer}"
    return f"{text}: {call.reason}" if call.reason else text


def _answered_by(call: LoggedCall) -> str | None:
    if call.by == "hookstead":
        return "nobody answered"
    if call.decision == "allow" and any(each.outcome == "overridden" for each in call.rules):
        return f"allowed by {call.by}"
    if not call.by:
        return None
    is_refused = call.decision == "ask" and call.status == "denied"
    return f"{'refused' if is_refused else 'approved'} by {call.by}"


async def _summarise(store: Store, query: CallQuery, console: Console, *, as_json: bool) -> None:
    summary = await CallLog(store).summary(query)
    if as_json:
        console.json(wire.unstructure(summary))
        return
    if summary.rules:
        console.table(
            ("PLUGIN", "RULE", "DENIED", "ASKED", "SHADOW", "OVERRIDDEN"),
            [
                (r.plugin, r.rule or "-", r.deny, r.ask, r.shadow, r.overridden)
                for r in summary.rules
            ],
        )
    objected = "" if summary.rules else " No rule objected to any."
    console.print(f"Calls in all: {summary.calls:,}.{objected}")
