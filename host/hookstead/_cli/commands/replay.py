"""`hookstead replay`."""

from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from attrs import asdict, evolve, frozen

from ..._clients.dry_run import dry_runtime
from ..._clients.replayed_call import POINT, VERDICTS, ReplayedCall, replay_call
from ..._hooks.hook import Hook
from ..._plugins.config import default_home
from ..._plugins.loading import Loader
from ..._runtime.core import HostRuntime
from ..._runtime.live import LiveThread
from ..._stores.store import Store
from ..._values.bounded import BoundedDict
from ..._values.calls import Approval, ToolCall
from ..._values.data import EMPTY
from ..._values.entries import (
    Asked,
    CallStarted,
    Created,
    HooksRan,
    ThreadSummary,
    TurnRequest,
    TurnStart,
)
from ..._values.permits import Opinion, Permit, strictest
from ..arguments import Commands, add_command
from ..console import Console
from ..display import NOT_ENFORCED, call_text, clipped, indented
from ..ids import find_thread
from ..journal import open_store
from ..logs import hide_repeats
from .replay_history import replay_history

_CACHE_SIZE = 5000


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "replay", replay)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--thread", metavar="ID", help="only this thread's calls")
    source.add_argument(
        "--history",
        action="store_true",
        help="read the coding clients' own past sessions, and show what would have been stopped",
    )
    parser.add_argument("--json", action="store_true", help="print one change or call a line")


async def replay(args: Namespace, console: Console) -> None:
    """List the recorded calls that today's plugins would decide differently.

    No tool runs, no observer is called, and nothing is written. The decisions do not affect the
    exit status.

    --history also judges a call that the client refused before its hook. It skips a line of over
    8 MB. The earliest Codex sessions name no folder, so they are judged in /unknown/folder.
    """
    hide_repeats()
    loader = Loader(home=default_home())
    if args.history:
        async with dry_runtime(loader) as runtime:
            await replay_history(runtime, console, as_json=args.json)
        return

    count = 0
    changed: Counter[bool] = Counter()
    async with open_store(create=False) as store, dry_runtime(loader) as runtime:
        if args.thread:
            args.thread = (await find_thread(store, args.thread)).id
        replayer, end = _Replayer(runtime, store), await store.cursor()
        async for cursor, recorded in _calls(store, args.thread):
            count += 1
            if cursor < end:
                console.progress("entries replayed", cursor, end)
            async for difference in replayer.differences(recorded):
                changed[difference.enforced] += 1
                _show(console, recorded, difference, as_json=args.json)

    console.note(f"{changed[True]:,} of {count:,} calls would be decided otherwise.")
    if changed[False]:
        console.note(f"Plugins in shadow mode would change {changed[False]:,}, if enforced.")


@frozen
class _Decision:
    decision: str | None = None
    args: Mapping[str, Any] | None = None
    """The new arguments, if the call was rewritten."""

    def __str__(self) -> str:
        parts = [self.decision] if self.decision else []
        if self.args is not None:
            parts.append(clipped(call_text("rewrite", self.args), 1))
        return ", ".join(parts) or "no opinion"


@frozen
class _RecordedCall:
    """A call as it was proposed, and what was decided then."""

    thread: str
    call: ToolCall
    info: Mapping[str, Any]
    decision: _Decision


@frozen
class _Difference:
    before: _Decision
    now: _Decision
    permit: Permit
    enforced: bool


def _show(
    console: Console, recorded: _RecordedCall, difference: _Difference, *, as_json: bool
) -> None:
    call, permit = recorded.call, difference.permit
    if as_json:
        console.json(
            {
                "thread": recorded.thread,
                "callId": call.id,
                "name": call.name,
                "args": call.args,
                "before": asdict(difference.before, recurse=False),
                "now": asdict(difference.now, recurse=False),
                "reason": permit.reason,
                "plugins": permit.plugins,
                "enforced": difference.enforced,
            }
        )
        return
    now = difference.now if difference.enforced else f"{NOT_ENFORCED} {difference.now}"
    why = f" [{', '.join(permit.plugins)}] {permit.reason}" if permit.reason else ""
    console.print(f"{recorded.thread}  {clipped(call_text(call.name, call.args), 1)}", "bold")
    console.print(indented(f"  {difference.before} -> {now}{why}"))


def _decision_on(call: ToolCall, permit: Permit) -> _Decision:
    is_rewritten = permit.decision != "deny" and permit.call.args != call.args
    return _Decision(permit.decision, permit.call.args if is_rewritten else None)


def _decision_in(entry: HooksRan) -> _Decision:
    given = [answer for answer in entry.answers if answer.enforced]
    opinions = [Opinion(VERDICTS.get(answer.answer)) for answer in given]
    opinions += [Opinion("allow") for answer in given[-1:] if answer.answer == "allow"]
    rewrites = [answer.detail["args"] for answer in given if answer.answer == "rewrite"]
    decision = strictest(opinions).decision
    return _Decision(decision, rewrites[-1] if rewrites and decision != "deny" else None)


async def _calls(store: Store, thread: str | None) -> AsyncIterator[tuple[int, _RecordedCall]]:
    """Yield each call once, with its cursor."""
    seen: BoundedDict[tuple[str, str], None] = BoundedDict(_CACHE_SIZE)
    infos: BoundedDict[str, Mapping[str, Any]] = BoundedDict(_CACHE_SIZE)
    async for record in store.records(0, thread, (TurnStart, HooksRan, Asked, CallStarted)):
        match record.entry:
            case TurnStart(request):
                infos[record.thread] = request.info
                continue
            case HooksRan(point="tool.execute.before", call=ToolCall() as call) as entry:
                before = _decision_in(entry)
            case Asked(Approval(call=call)) | CallStarted(call):
                before = _Decision()
            case _:
                continue
        if (record.thread, call.id) not in seen:
            seen[record.thread, call.id] = None
            info = infos.get(record.thread, EMPTY)
            yield record.cursor, _RecordedCall(record.thread, call, info, before)


class _Replayer:
    """Judges recorded calls with today's plugins, on a thread in memory that is thrown away."""

    def __init__(self, runtime: HostRuntime, store: Store) -> None:
        self._threads, self._runners, self._store = runtime.threads, runtime.runners, store
        self._plugins = runtime.plugins
        self._agents = runtime.agents
        self._scratch: LiveThread | None = None
        self._summaries: BoundedDict[str, ThreadSummary | None] = BoundedDict(_CACHE_SIZE)

    async def differences(self, recorded: _RecordedCall) -> AsyncIterator[_Difference]:
        """Yield what differs today, and then what plugins and rules in shadow mode would add."""
        id, before = recorded.thread, recorded.decision
        if id not in self._summaries:
            self._summaries[id] = await self._store.thread(id)
        if (thread := self._summaries[id]) is None:  # It has just been deleted.
            return
        async with await self._scratch_for(thread, recorded.info) as live:
            hooks = self._agents.chains(live).get(POINT, ())
            today = trial = await self._judge(live, hooks, recorded.call)
            if any(hook.shadow for hook in hooks):  # Their rewrites can change the others' answers.
                enforcing = [evolve(hook, shadow=False) for hook in hooks]
                trial = await self._judge(live, enforcing, recorded.call)
        for enforced, permit in ((True, today.permit), (False, trial.permit_if_enforced)):
            if (now := _decision_on(recorded.call, permit)) != before:
                yield _Difference(before, now, permit, enforced)
            before = now

    async def _judge(self, live: LiveThread, hooks: Sequence[Hook], call: ToolCall) -> ReplayedCall:
        runner = self._runners.create(live, chains={POINT: hooks})
        return await runner.run(replay_call(runner.context, call))

    async def _scratch_for(self, thread: ThreadSummary, info: Mapping[str, Any]) -> LiveThread:
        """Return a thread like the recorded one. The last is reused if no hook wrote to it."""
        if live := self._scratch:
            state = live.state
            is_same = live.id == thread.id and state.turn and state.turn.info == info
            if is_same and not state.written and state.head < _CACHE_SIZE:
                return live
            await self._threads.delete(live.id)
        async with self._threads.live(thread.id) as live:
            created = Created(thread.agent, thread.cwd, thread.runtime)
            self._threads.create(live, created, await self._plugins.get(thread.cwd))
            live.append(TurnStart(TurnRequest(id="replay", info=info)))
        self._scratch = live
        return live
