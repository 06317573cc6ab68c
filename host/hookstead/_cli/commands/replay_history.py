"""`hookstead replay --history`."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from attrs import asdict, define, evolve, field

from ..._clients.history import HistoryReader, Skipped
from ..._clients.history_judge import HistoryJudge, StoppedCall
from ..._clients.replayed_call import POINT, RuleAnswer
from ..._runtime.core import HostRuntime
from ..._values.masking import Mask, masked, masked_whole
from ..console import Console
from ..display import NOT_ENFORCED, call_text, clipped

_EXAMPLES = 3
_WIDTH = 110
_NO_PLUGIN = (
    "No plugin that judges calls is on, so nothing would be stopped. "
    "Run `hookstead plugins enable guard`, and try again."
)


async def replay_history(runtime: HostRuntime, console: Console, *, as_json: bool) -> None:
    """Show what today's plugins would have stopped in the clients' own past sessions."""

    def show_progress(done: int, total: int) -> None:
        if done // 1000 < total // 1000:
            console.progress("kB of history read", done // 1000, total // 1000)

    plugins = await runtime.plugins.get(None)
    reader = HistoryReader(plugins.clients.values(), show_progress)
    judge, summary = HistoryJudge(runtime), _Summary()

    def report() -> None:
        if not as_json:
            summary.print_rules(console)
        _warn_of(reader.damaged, "damaged line", console, runtime.plugins.mask)
        _warn_of(reader.unreadable, "unreadable file", console, runtime.plugins.mask)
        _warn_of(judge.unjudged, "call", console, runtime.plugins.mask)
        if summary.calls:
            summary.print_totals(console, judge.unjudged.count)

    try:
        async with contextlib.aclosing(reader.calls()) as calls:
            async for past in calls:
                if stopped := await judge.stopped(past):
                    summary.add(stopped)
                    if as_json:
                        console.json(_as_json(stopped))
                summary.calls[past.transcript.client.title] += 1
                if console.is_unread:
                    return
    except asyncio.CancelledError:
        report()
        console.note("Interrupted. This covers only the calls that were read so far.", "yellow")
        raise

    report()
    if not summary.calls:
        console.note(_no_history(reader))
    if not (judge.has_hooks or plugins.policy(POINT)):
        console.note(_NO_PLUGIN)


@define
class _Group:
    """The calls that one rule stops."""

    count: int = 0
    examples: list[str] = field(factory=list)


class _Summary:
    """Counts and a few examples for each rule, so that its size does not grow with the calls."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()
        """By the client's title."""
        self._outcomes: Counter[str | None] = Counter()
        self._groups: defaultdict[RuleAnswer, _Group] = defaultdict(_Group)

    def add(self, stopped: StoppedCall) -> None:
        strictest, example = stopped.objections[0], _example(stopped)
        self._outcomes[strictest.decision if strictest.enforced else "shadow"] += 1
        for each in stopped.objections:
            rule = each.rule and stopped.mask(each.rule)
            group = self._groups[evolve(each, rule=rule, reason="")]
            group.count += 1
            # The shortest show best what the rule is about.
            group.examples = sorted(dict.fromkeys([*group.examples, example]), key=len)[:_EXAMPLES]

    def print_rules(self, console: Console) -> None:
        ranked = sorted(self._groups.items(), key=lambda item: -item[1].count)
        for enforced, title in (
            (True, "Would have been stopped"),
            (False, f"In shadow mode {NOT_ENFORCED}"),
        ):
            if groups := [(key, group) for key, group in ranked if key.enforced == enforced]:
                console.print(f"{title}:", "bold")
                for key, group in groups:
                    rule = "(its hook failed)" if key.failed else _one_line(key.rule)
                    label = f"{group.count:>7,}  {key.decision:<4}  {key.plugin} {rule}"
                    console.print(label.rstrip(), "red" if key.decision == "deny" else "yellow")
                    for example in group.examples:
                        console.print(f"{'':17}{example}")
                console.print()

    def print_totals(self, console: Console, unjudged: int) -> None:
        denied, asked, shadow = (self._outcomes[key] for key in ("deny", "ask", "shadow"))
        clients = ", ".join(f"{count:,} of {title}" for title, count in sorted(self.calls.items()))
        judged = _counted(self.calls.total() - unjudged, "call")
        split = f": {denied:,} denied, {asked:,} asked about" if denied or asked else ""
        console.note(f"Read {_counted(self.calls.total(), 'past call')}: {clients}.")
        console.note(f"{denied + asked:,} of {judged} would have been stopped{split}.")
        if shadow:
            console.note(f"Plugins and rules in shadow mode would stop {shadow:,} more.")


def _example(stopped: StoppedCall) -> str:
    """Mask before cutting, since no mask would know half of a token."""
    call = stopped.request.call
    assert call
    if call.command or call.paths:
        text = stopped.mask(call.command or f"{call.name} {' '.join(call.paths)}")
    else:
        text = call_text(stopped.mask(call.name), masked_whole(call.args, stopped.mask))
    return _one_line(text)


def _one_line(text: str) -> str:
    line = " ".join(text.strip().replace("\n", " ↵ ").split())
    return line if len(line) <= _WIDTH else f"{line[:_WIDTH]}…"


def _as_json(stopped: StoppedCall) -> Mapping[str, Any]:
    past, request, call = stopped.past, stopped.request, stopped.request.call
    assert call
    first, *others = map(asdict, stopped.objections)
    found = {
        "runtime": past.transcript.client.name,
        "callId": call.id,
        "name": call.name,
        "kind": call.kind,
        "command": call.command,
        "args": call.args,
        "paths": call.paths,
        "cwd": request.cwd,
        **first,
        "others": others,
    }
    place = {"session": request.session[0], "file": str(past.transcript.path), "line": past.line}
    return {**masked(found, stopped.mask), **place}


def _warn_of(skipped: Skipped, what: str, console: Console, mask: Mask) -> None:
    if skipped.count:
        first = clipped(mask(skipped.first), 1, 500)
        console.warn(f"Skipped {_counted(skipped.count, what)}. The first is in {first}")


def _no_history(reader: HistoryReader) -> str:
    if reader.transcripts:
        found = f"No call was found in {_counted(len(reader.transcripts), 'file')} of history."
        return f"{found} Try again after a session in which a client has used a tool."
    if not reader.folders:
        return "No client that is on keeps a history. `hookstead plugins` lists the adapters."
    return (
        f"No history was found in {', '.join(map(str, reader.folders))}. Try again after a "
        "session with a client. If a variable moves a client's folder, set it in this shell too."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
