"""One hook call from a client, put before the local plugins, a central daemon and a person."""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from attrs import evolve

from .._engine import calls
from .._runtime.functions import call_command
from .._runtime.live import LiveThread
from .._values import entries
from .._values.calls import ToolCall
from .._values.data import well_formed
from .._values.events import Event
from .._values.ids import new_id
from .._values.outcomes import Permit, Reason
from . import DIALECTS, rulings
from .abilities import can
from .claude_code import WORKTREE_COMMAND
from .exchange import HookRequest, HookResponse, text_at
from .rulings import Memo, Visit

Central = Callable[[str, HookRequest], Awaitable[HookResponse | None]]


class Hearing:
    def __init__(
        self, live: LiveThread, occasion: HookRequest, memo: Memo, central: Central | None
    ) -> None:
        self._live, self._occasion, self._central = live, occasion, central
        self._client = live.session.runtime
        runner = live.runtime.runner(live)
        self._run = runner.run
        self._visit = Visit(runner.context, occasion, self._client, memo, new_id())
        self._ruling = self._visit.ruling

    async def hold(self) -> HookResponse:
        occasion, visit = self._occasion, self._visit
        match occasion.moment:
            case "call" if occasion.call:
                await self._call(occasion.call)
            case "result" if occasion.call and occasion.result:
                seen = await self._run(rulings.result(visit, occasion.call, occasion.result))
                await self._consult_central(result=seen)
                await self._run(rulings.record_result(visit, occasion.call, occasion.result))
            case "stop":
                await self._run(rulings.stop(visit))
                await self._consult_central()
                await self._run(rulings.record_stop(visit))
            case "event" if occasion.is_passing:
                entry = rulings.client_event(occasion)
                event = Event(entry.type, entry.data, thread=self._live.id, timestamp=time.time())
                self._live.announce(event)
            case _:
                await self._other()
                await self._consult_central()
        return self._ruling

    async def _other(self) -> None:
        live, occasion, visit = self._live, self._occasion, self._visit
        match occasion.moment:
            case "start":
                await self._run(rulings.start(visit))
                if self._client == "claude-code":
                    await self._run(rulings.env(visit))
                    self._ruling.decision = None  # A failure counts at each command instead.
            case "end":
                await self._run(rulings.end(visit))
                live.runtime.bus.observe(live, "session.end", {"source": occasion.text})
            case "interrupt" | "failure":
                await self._run(rulings.cut_short(visit))
            case "prompt":
                await self._run(rulings.prompt(visit))
            case "env":
                await self._run(rulings.env(visit))
            case "compact":
                await self._run(rulings.compact(visit))
            case _:
                live.append(rulings.client_event(occasion))
                if occasion.name == "WorktreeCreate" and WORKTREE_COMMAND in live.plugins.commands:
                    name = text_at(occasion.payload, "name")
                    made = await call_command(live, WORKTREE_COMMAND, name)
                    self._ruling.text = made.text if made.status == "success" else None

    async def _consult_central(self, **changes: Any) -> HookResponse | None:
        if not (self._central and self._live.plugins.options.central):
            return None
        if theirs := await self._central(self._client, evolve(self._occasion, **changes)):
            self._ruling.absorb(theirs)
        return theirs

    async def _call(self, proposed: ToolCall) -> None:
        ruling, verdict = self._ruling, await self._judge(proposed)
        call = verdict.call
        is_rewritten = call.args != proposed.args
        if is_rewritten and (cause := self._obstacle_to_rewrite(call)):
            verdict = Permit(call, "deny", f"A hook rewrote this call, but {cause}")
        if verdict.decision == "ask" and ruling.decision != "deny" and not can(self._client, "ask"):
            verdict = await self._ask(verdict)
        ruling.absorb(HookResponse(decision=verdict.decision, reason=verdict.reason))

        # OpenCode has a hook of its own for a shell's variables.
        if call.kind == "shell" and ruling.decision != "deny" and self._client != "opencode":
            central_env = ruling.env
            await self._run(rulings.env(self._visit))
            ruling.absorb(HookResponse(env=central_env))

        if ruling.decision == "deny":
            ruling.args, denial = None, calls.denied(ruling.reason)
            self._live.append(entries.CallEnded(call.id, call.name, "denied", None, denial))
        else:
            ruling.args = call.args if is_rewritten else None
            # A client does not say how its own question was answered, so this is the only record.
            if ruling.decision != "ask" or not self._live.state.is_own:
                self._live.append(entries.CallStarted(call))

    def _obstacle_to_rewrite(self, call: ToolCall) -> str | None:
        if self._occasion.is_fixed:
            return f"{self._client} cannot rewrite it at {self._occasion.name}."
        text = json.dumps(call.args, ensure_ascii=False)
        if well_formed(text) != text:
            return "its new arguments are not valid Unicode."
        return None

    async def _judge(self, call: ToolCall) -> Permit:
        """Return the local plugins' verdict on the form of the call that would run."""
        if refusal := self._occasion.refusal:
            # The member's own plugins have decided, but the team's trail needs the call too.
            answer = entries.StoredAnswer("(local)", "deny", {"reason": refusal}, 0.0)
            self._live.append(entries.HooksRan("tool.execute.before", (answer,), 0, 0.0, call))
            return Permit(call, "deny", refusal)

        verdict = await self._run(rulings.judge(self._visit, call))
        refusal = verdict.reason if verdict.decision == "deny" else None
        theirs = await self._consult_central(call=verdict.call, refusal=refusal)
        if refusal or theirs is None or theirs.args is None:
            return verdict

        final = DIALECTS[self._client].view(evolve(call, args=theirs.args), self._occasion.cwd)
        again = await self._run(rulings.judge(self._visit, final, recheck=True))
        still_asks = verdict.decision == "ask" and again.decision != "deny"
        return evolve(verdict, call=final) if still_asks else again

    async def _ask(self, verdict: Permit) -> Permit:
        """Wait for a person, where the client cannot ask one."""
        live, call = self._live, verdict.call
        seconds = live.plugins.options.daemon.ask_timeout
        asked = calls.asked(live.id, call, Reason(verdict.reason, verdict.plugins))
        live.state.replies.pop(call.id, None)
        live.append(asked)
        try:
            await live.flush()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._until_answered(call), seconds)
        finally:
            reply = live.state.replies.pop(call.id, None)
            if reply is None:
                live.append(
                    entries.Answered(asked.approval.id, False, "hookstead", "No answer came.")
                )

        if reply is None:
            advice = "Ask the user to watch `hookstead approvals` or the dashboard, then try again."
            reason = f"{verdict.reason}\nNobody approved it in {seconds:g} s. {advice}"
            return Permit(call, "deny", reason)
        if not reply.approved:
            return Permit(call, "deny", calls.refusal_by(reply.by, reply.reason))
        again = await self._run(rulings.judge(self._visit, call, recheck=True))
        return again if again.decision == "deny" else Permit(call)

    async def _until_answered(self, call: ToolCall) -> None:
        live = self._live
        while call.id not in live.state.replies:
            if live.owned:
                await live.changed()
            else:
                await asyncio.sleep(0.1)
                async with live:
                    pass  # Holding it again reads what the other node has written.
