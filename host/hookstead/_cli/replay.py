"""`hookstead replay`."""

from argparse import Namespace
from collections.abc import AsyncIterator, Mapping
from typing import Any

from attrs import asdict, evolve, frozen

from .._dialects.rehearsal import dry_runtime
from .._dialects.sessions import ClientSessions
from .._hooks.config import default_home
from .._hooks.dispatch import dispatch
from .._hooks.points import POINTS
from .._runtime.core import Runtime
from .._runtime.live import LiveThread
from .._runtime.ports import Action
from .._stores.store import Store
from .._values.calls import ToolCall
from .._values.data import EMPTY
from .._values.entries import CallStarted, Created, Judged, ThreadSummary, TurnStarted, parent_of
from .._values.errors import no_thread
from .._values.outcomes import Verdict
from .console import Console
from .display import call_text, clipped, indented
from .threads import open_store

_POINT = "tool.execute.before"
_REMEMBERED = 5000


@frozen
class _Decision:
    decision: str | None = None
    args: Mapping[str, Any] | None = None
    """The rewritten ones."""

    def __str__(self) -> str:
        rewrite = [] if self.args is None else [clipped(call_text("rewrite", self.args), 1)]
        return ", ".join([*filter(None, [self.decision]), *rewrite]) or "no opinion"


def _recorded(entry: Judged) -> _Decision:
    given = [answer for answer in entry.answers if answer.enforced]
    kinds = [answer.answer for answer in given]
    if {"deny", "failure"} & {*kinds}:
        return _Decision("deny")
    rewrites = [answer.detail["args"] for answer in given if answer.answer == "rewrite"]
    decision = "ask" if "ask" in kinds else "allow" if kinds[-1:] == ["allow"] else None
    return _Decision(decision, rewrites[-1] if rewrites else None)


def _remember(recent: dict[Any, Any], key: object, value: object) -> None:
    recent[key] = value
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]


async def _calls(
    store: Store, thread: str | None
) -> AsyncIterator[tuple[int, str, ToolCall, Mapping[str, Any], _Decision]]:
    """Yield each call once, as it was proposed, with its turn's `info` and the decision on it."""
    seen: dict[tuple[str, str], None] = {}
    infos: dict[str, Mapping[str, Any]] = {}
    async for record in store.records(0, thread, (TurnStarted, Judged, CallStarted)):
        match record.entry:
            case TurnStarted(request):
                _remember(infos, record.thread, request.info)
                continue
            case Judged(point="tool.execute.before", call=ToolCall() as call) as entry:
                before = _recorded(entry)
            case CallStarted(call):
                before = _Decision()
            case _:
                continue
        if (record.thread, call.id) not in seen:
            _remember(seen, (record.thread, call.id), None)
            yield record.cursor, record.thread, call, infos.get(record.thread, EMPTY), before


class _Judge:
    """Today's plugins. What their hooks write goes to a thread in memory, and is thrown away."""

    def __init__(self, runtime: Runtime, store: Store) -> None:
        self._runtime, self._store = runtime, store
        self._threads: dict[str, ThreadSummary | None] = {}
        self._scratch: LiveThread | None = None
        ClientSessions(runtime)  # It teaches the runtime to read the clients' calls.

    async def _stand_in(self, thread: ThreadSummary) -> LiveThread:
        live, created = self._scratch, Created(thread.agent, thread.cwd, thread.runtime)
        if live and (live.state.created != created or live.state.head > 1):
            await self._runtime.threads.delete(live.id)
            live = None
        if live is None:
            async with self._runtime.threads.new(None) as live:
                live.append(created)
                await self._runtime.threads.settle_in(live)
        self._scratch = live
        return live

    async def verdict(self, id: str, call: ToolCall, info: Mapping[str, Any]) -> Verdict:
        if id not in self._threads:
            _remember(self._threads, id, await self._store.thread(id))
        if (thread := self._threads[id]) is None:
            return Verdict(call)
        live = await self._stand_in(thread)
        session = evolve(live.session, id=id, parent=parent_of(id))
        args = {
            "call": call,
            "info": info,
            "state": EMPTY,
            "session": session,
            "home": self._runtime.home,
        }
        hooks = self._runtime.agents.chains(live).get(_POINT, ())
        outcome = await dispatch(POINTS[_POINT], hooks, args, Action(live, session, None))
        return outcome.merged or Verdict(call)


async def replay(args: Namespace, console: Console) -> None:
    """Put the recorded calls of every runtime before today's plugins, and list what would change.

    No tool runs, no observer is called, and nothing is written.
    """
    count = changed = 0
    async with (
        open_store(create=False) as store,
        dry_runtime(default_home(), observers=False) as runtime,
    ):
        if args.thread and not await store.thread(args.thread):
            raise no_thread(args.thread)
        judge, end = _Judge(runtime, store), await store.cursor()
        async for cursor, thread, call, info, before in _calls(store, args.thread):
            verdict = await judge.verdict(thread, call, info)
            is_rewritten = verdict.decision != "deny" and verdict.call.args != call.args
            now = _Decision(verdict.decision, verdict.call.args if is_rewritten else None)
            count += 1
            console.progress("entries replayed", min(cursor, end - 1), end)
            if now != before:
                changed += 1
                _show(console, args, thread, call, before, now, verdict)
        console.progress("entries replayed", end, end)
    console.note(f"{changed:,} of {count:,} calls would be decided otherwise.")


def _show(
    console: Console,
    args: Namespace,
    thread: str,
    call: ToolCall,
    before: _Decision,
    now: _Decision,
    verdict: Verdict,
) -> None:
    if args.json:
        change = {"thread": thread, "callId": call.id, "name": call.name, "args": call.args}
        change |= {"before": asdict(before, recurse=False), "now": asdict(now, recurse=False)}
        console.json(change | {"reason": verdict.reason, "plugins": verdict.plugins})
        return
    why = f" [{', '.join(verdict.plugins)}] {verdict.reason}" if verdict.reason else ""
    console.print(f"{thread}  {clipped(call_text(call.name, call.args), 1)}", "bold")
    console.print(indented(f"  {before} -> {now}{why}", ""))
