"""`hookstead replay`."""

from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from typing import Any

from attrs import asdict, evolve, frozen

from ..._dialects.rehearsal import dry_runtime
from ..._dialects.sessions import ClientSessions
from ..._hooks.dispatch import dispatch
from ..._hooks.points import POINTS
from ..._plugins.config import default_home
from ..._runtime.core import HostRuntime
from ..._runtime.live import LiveThread
from ..._runtime.ports import Invocation
from ..._stores.store import Store
from ..._values.calls import ToolCall
from ..._values.data import EMPTY
from ..._values.entries import CallStarted, Created, HooksRan, ThreadSummary, TurnStart
from ..._values.ids import parent_of
from ..._values.outcomes import Outcome, Permit
from ..arguments import Commands, add_command
from ..console import Console
from ..display import NOT_ENFORCED, call_text, clipped, indented
from ..home import find_thread, open_store
from ..logs import drop_repeats

_POINT = "tool.execute.before"
_REMEMBERED = 5000


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "replay", replay)
    parser.add_argument("--thread", metavar="ID", help="only this thread's calls")
    parser.add_argument("--json", action="store_true", help="print one change a line")


async def replay(args: Namespace, console: Console) -> None:
    """Put the recorded calls of every runtime before today's plugins, and list what would change.

    No tool runs, no observer is called, and nothing is written.
    """
    drop_repeats()
    count = 0
    changed: Counter[bool] = Counter()
    async with (
        open_store(create=False) as store,
        dry_runtime(default_home(), observers=False) as runtime,
    ):
        if args.thread:
            await find_thread(store, args.thread)
        judge, end = _Judge(runtime, store), await store.cursor()
        async for cursor, recorded in _calls(store, args.thread):
            count += 1
            if cursor < end:
                console.progress("entries replayed", cursor, end)
            async for change in judge.changes(recorded):
                changed[change.enforced] += 1
                _show(console, recorded, change, as_json=args.json)

    console.note(f"{changed[True]:,} of {count:,} calls would be decided otherwise.")
    if changed[False]:
        console.note(f"Plugins in shadow mode would change {changed[False]:,}, if enforced.")


@frozen
class _Decision:
    decision: str | None = None
    args: Mapping[str, Any] | None = None
    """The rewritten ones."""

    def __str__(self) -> str:
        rewrite = [] if self.args is None else [clipped(call_text("rewrite", self.args), 1)]
        return ", ".join([*filter(None, [self.decision]), *rewrite]) or "no opinion"


@frozen
class _Recorded:
    """A call as it was proposed, and what was decided then."""

    thread: str
    call: ToolCall
    info: Mapping[str, Any]
    decision: _Decision


@frozen
class _Change:
    before: _Decision
    now: _Decision
    verdict: Permit
    enforced: bool


def _show(console: Console, recorded: _Recorded, change: _Change, *, as_json: bool) -> None:
    call, verdict = recorded.call, change.verdict
    if as_json:
        console.json(
            {
                "thread": recorded.thread,
                "callId": call.id,
                "name": call.name,
                "args": call.args,
                "before": asdict(change.before, recurse=False),
                "now": asdict(change.now, recurse=False),
                "reason": verdict.reason,
                "plugins": verdict.plugins,
                "enforced": change.enforced,
            }
        )
        return
    now = change.now if change.enforced else f"{NOT_ENFORCED} {change.now}"
    why = f" [{', '.join(verdict.plugins)}] {verdict.reason}" if verdict.reason else ""
    console.print(f"{recorded.thread}  {clipped(call_text(call.name, call.args), 1)}", "bold")
    console.print(indented(f"  {change.before} -> {now}{why}"))


def _decision_on(call: ToolCall, verdict: Permit) -> _Decision:
    is_rewritten = verdict.decision != "deny" and verdict.call.args != call.args
    return _Decision(verdict.decision, verdict.call.args if is_rewritten else None)


def _decision_in(entry: HooksRan) -> _Decision:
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


async def _calls(store: Store, thread: str | None) -> AsyncIterator[tuple[int, _Recorded]]:
    """Yield each call once, with its cursor."""
    seen: dict[tuple[str, str], None] = {}
    infos: dict[str, Mapping[str, Any]] = {}
    async for record in store.records(0, thread, (TurnStart, HooksRan, CallStarted)):
        match record.entry:
            case TurnStart(request):
                _remember(infos, record.thread, request.info)
                continue
            case HooksRan(point="tool.execute.before", call=ToolCall() as call) as entry:
                before = _decision_in(entry)
            case CallStarted(call):
                before = _Decision()
            case _:
                continue
        if (record.thread, call.id) not in seen:
            _remember(seen, (record.thread, call.id), None)
            info = infos.get(record.thread, EMPTY)
            yield record.cursor, _Recorded(record.thread, call, info, before)


class _Judge:
    """Today's plugins. What their hooks write goes to a thread in memory, and is thrown away."""

    def __init__(self, runtime: HostRuntime, store: Store) -> None:
        self._runtime, self._store = runtime, store
        self._threads: dict[str, ThreadSummary | None] = {}
        self._scratch: LiveThread | None = None
        ClientSessions(runtime)  # It teaches the runtime to read the clients' calls.

    async def changes(self, recorded: _Recorded) -> AsyncIterator[_Change]:
        """Yield what differs today, and then what the plugins in shadow mode would add to that."""
        id, call = recorded.thread, recorded.call
        if id not in self._threads:
            _remember(self._threads, id, await self._store.thread(id))
        if (thread := self._threads[id]) is None:  # It has just been deleted.
            return

        before = recorded.decision
        for enforced in (True, False):
            outcome = await self._ask(thread, recorded, obey_shadows=not enforced)
            verdict = outcome.merged or Permit(call)
            if (now := _decision_on(call, verdict)) != before:
                yield _Change(before, now, verdict, enforced)
            if all(answer.enforced for answer in outcome.answers):
                return
            before = now

    async def _ask(
        self, thread: ThreadSummary, recorded: _Recorded, *, obey_shadows: bool
    ) -> Outcome:
        live = await self._stand_in(thread)
        session = evolve(live.session, id=thread.id, parent=parent_of(thread.id))
        args = {
            "call": recorded.call,
            "info": recorded.info,
            "state": EMPTY,
            "session": session,
            "home": self._runtime.home,
        }
        hooks = self._runtime.agents.chains(live).get(_POINT, ())
        if obey_shadows:
            hooks = tuple(evolve(hook, shadow=False) for hook in hooks)
        return await dispatch(POINTS[_POINT], hooks, args, Invocation(live, session, None))

    async def _stand_in(self, thread: ThreadSummary) -> LiveThread:
        live, created = self._scratch, Created(thread.agent, thread.cwd, thread.runtime)
        if live and (live.state.created != created or live.state.head > 1):
            await self._runtime.threads.delete(live.id)
            live = None
        if live is None:
            async with self._runtime.threads.new(None) as live:
                live.append(created)
                await self._runtime.threads.bind(live)
        self._scratch = live
        return live
