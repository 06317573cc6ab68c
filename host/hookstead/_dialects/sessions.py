"""Clients' sessions as threads: each hook call is ruled on by the plugins, and recorded."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path

from attrs import evolve

from hookstead_launcher import CLIENT_TIMEOUT
from hookstead_launcher.fallback import answer_without_decision

from .._engine import calls
from .._hooks.files import write_atomically
from .._runtime.core import Runtime
from .._runtime.functions import call_command
from .._runtime.live import LiveThread
from .._runtime.ports import digest, new_id
from .._runtime.runner import Runner
from .._runtime.threads import THREAD_ID
from .._values import entries
from .._values.calls import ToolCall
from .._values.data import freeze_object, parse_json
from .._values.entries import CHILD_MARK
from .._values.errors import HooksteadError, InvalidError, describe
from .._values.events import Event
from .._values.outcomes import Objection, Verdict
from . import DIALECTS, rulings
from .abilities import can, shortfall
from .claude_code import WORKTREE_COMMAND
from .exchange import Occasion, Payload, Ruling, text_at
from .rulings import Memo, Visit

Central = Callable[[str, Occasion], Awaitable[Ruling | None]]
Environ = Mapping[str, str]

_DEADLINE = CLIENT_TIMEOUT - 30


class ClientSessions:
    def __init__(
        self, runtime: Runtime, central: Central | None = None, env_folder: Path | None = None
    ) -> None:
        self._runtime, self._central = runtime, central
        self._env_folder = env_folder or runtime.home / "run" / "env"
        self._memos: weakref.WeakKeyDictionary[LiveThread, Memo] = weakref.WeakKeyDictionary()
        runtime.agents.views.update({name: dialect.view for name, dialect in DIALECTS.items()})

    async def answer(self, client: str, raw: bytes, environ: Environ) -> str:
        """Return the client's reply to a payload. This never raises, and is never late."""
        try:
            async with asyncio.timeout(_DEADLINE):
                payload = parse_json(raw)
                if not isinstance(payload, dict):
                    raise InvalidError("The payload is not a JSON object.")
                if client == "opencode" and isinstance(payload.get("batch"), list):
                    await self._observe_all(client, payload["batch"], environ)
                    return "{}"
                return await self._answer(client, payload, environ)
        except TimeoutError:
            cause = f"the plugins took over {_DEADLINE} s. Lower their `timeout` in config."
        except Exception as error:
            cause = describe(error)
            if not isinstance(error, HooksteadError):
                self._runtime.log.exception("a client's hook call crashed", client=client)
        self._runtime.log.warning(f"No decision for {client}: {cause}")
        return answer_without_decision(client, raw, cause)

    async def _observe_all(self, client: str, payloads: list[Payload], environ: Environ) -> None:
        for payload in payloads:
            with contextlib.suppress(
                InvalidError
            ):  # One event past a limit must not lose the rest.
                await self._answer(client, payload, environ)

    async def _answer(self, client: str, payload: Payload, environ: Environ) -> str:
        dialect = DIALECTS[client]
        occasion = dialect.read(payload)
        ruling = await self.rule(client, occasion, environ)
        if client == "claude-code":
            self._pass_variables(occasion, ruling, environ)
        reply = dialect.reply(occasion, ruling, payload)
        return reply if isinstance(reply, str) else json.dumps(reply)

    async def rule(
        self, client: str, occasion: Occasion, environ: Environ, *, remote: str | None = None
    ) -> Ruling:
        """Put an occasion before the plugins.

        `remote` names another machine's daemon, whose folders are not ours.
        """
        async with self._hold(client, occasion, remote) as live:
            live.session = session = evolve(live.session, cwd=occasion.cwd, environ=environ)
            runner = Runner(live, self._runtime.agents.executor(live), session)
            visit = Visit(
                runner.scene, occasion, client, self._memos.setdefault(live, Memo()), new_id()
            )
            if occasion.moment == "call" and occasion.call:
                await self._call(live, runner, visit, occasion.call)
            else:
                await self._other(live, runner, visit)
        # Context is added after a redactor has seen the result, and no create hook can reach it.
        visit.ruling.context = tuple(map(live.plugins.mask, visit.ruling.context))
        for warning in visit.ruling.warnings:
            self._runtime.log.warning(warning, session=live.id)
        return visit.ruling

    async def _other(self, live: LiveThread, runner: Runner, visit: Visit) -> None:
        occasion = visit.occasion
        match occasion.moment:
            case "start":
                await runner.run(rulings.start(visit))
                if visit.runtime == "claude-code":
                    await runner.run(rulings.env(visit))
                    visit.ruling.decision = None  # A failure counts at each command instead.
            case "result" if occasion.call and occasion.result:
                seen = await runner.run(rulings.result(visit, occasion.call, occasion.result))
                await self._consult_central(visit, evolve(occasion, result=seen))
                await runner.run(rulings.record_result(visit, occasion.call, occasion.result))
                return
            case "stop":
                await runner.run(rulings.stop(visit))
                await self._consult_central(visit, occasion)
                await runner.run(rulings.record_stop(visit))
                return
            case "end":
                await runner.run(rulings.end(visit))
                self._runtime.bus.observe(live, "session.end", {"source": occasion.text})
            case "prompt" | "env" | "compact":
                await runner.run(getattr(rulings, occasion.moment)(visit))
            case _:
                entry = rulings.client_event(
                    evolve(occasion, payload=freeze_object(occasion.payload))
                )
                if occasion.is_passing:
                    live.announce(
                        Event(entry.type, entry.data, thread=live.id, timestamp=time.time())
                    )
                    return
                live.append(entry)
                if occasion.name == "WorktreeCreate" and WORKTREE_COMMAND in live.plugins.commands:
                    made = await call_command(
                        live, WORKTREE_COMMAND, text_at(occasion.payload, "name")
                    )
                    visit.ruling.text = made.text if made.status == "success" else None
        await self._consult_central(visit, occasion)

    async def _consult_central(self, visit: Visit, occasion: Occasion) -> Ruling | None:
        theirs = await self._central(visit.runtime, occasion) if self._central else None
        if theirs:
            visit.ruling.absorb(theirs)
        return theirs

    async def _call(self, live: LiveThread, runner: Runner, visit: Visit, call: ToolCall) -> None:
        ruling, occasion = visit.ruling, visit.occasion
        verdict = Verdict(call, "deny", occasion.refusal) if occasion.refusal else None
        verdict = verdict or await runner.run(rulings.judge(visit, call))

        refusal = verdict.reason if verdict.decision == "deny" else None
        theirs = await self._consult_central(
            visit, evolve(occasion, call=verdict.call, refusal=refusal)
        )
        if theirs and theirs.args is not None and not refusal:  # What runs is what was judged.
            final = DIALECTS[visit.runtime].view(evolve(call, args=theirs.args), occasion.cwd)
            again = await runner.run(rulings.judge(visit, final, recheck=True))
            verdict = (
                evolve(verdict, call=final)
                if verdict.decision == "ask" and again.decision != "deny"
                else again
            )

        call = verdict.call
        rewritten = occasion.call is not None and call.args != occasion.call.args
        if rewritten and occasion.is_fixed and not can(visit.runtime, "rewrite-any"):
            verdict = Verdict(
                call,
                "deny",
                f"A hook rewrote this call, but {shortfall(visit.runtime, 'rewrite-any')}",
            )
        if (
            verdict.decision == "ask"
            and ruling.decision != "deny"
            and not can(visit.runtime, "ask")
        ):
            verdict = await self._ask(live, runner, visit, verdict)
        ruling.args = call.args if rewritten else None
        ruling.absorb(Ruling(decision=verdict.decision, reason=verdict.reason))

        # OpenCode has a hook of its own for a shell's variables.
        if call.kind == "shell" and ruling.decision != "deny" and visit.runtime != "opencode":
            central_env = ruling.env
            await runner.run(rulings.env(visit))
            ruling.absorb(Ruling(env=central_env))
        if ruling.decision == "deny":
            ruling.args = None
            live.append(
                entries.CallEnded(call.id, call.name, "denied", None, calls.denied(ruling.reason))
            )
        else:
            live.append(entries.CallStarted(call))

    async def _ask(
        self, live: LiveThread, runner: Runner, visit: Visit, verdict: Verdict
    ) -> Verdict:
        """Wait for a person, where the client cannot ask one."""
        call, seconds = verdict.call, live.plugins.options.daemon.ask_timeout
        asked = calls.asked(live.id, call, Objection(verdict.reason, verdict.plugins))
        live.state.replies.pop(call.id, None)
        live.append(asked)
        try:
            await live.flush()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while call.id not in live.state.replies:
                        await self._news(live)
        finally:
            reply = live.state.replies.pop(call.id, None)
            if reply is None:
                live.append(
                    entries.Answered(asked.approval.id, False, "hookstead", "No answer came.")
                )

        if reply is None:
            advice = "Ask the user to watch `hookstead approvals` or the dashboard, then try again."
            return Verdict(
                call, "deny", f"{verdict.reason}\nNobody approved it in {seconds:g} s. {advice}"
            )
        if not reply.approved:
            return Verdict(call, "deny", calls.refusal_by(reply.by, reply.reason))
        again = await runner.run(rulings.judge(visit, call, recheck=True))
        return again if again.decision == "deny" else Verdict(call)

    async def _news(self, live: LiveThread) -> None:
        if live.owned:
            await live.changed()
        else:
            await asyncio.sleep(0.1)
            async with live:
                pass  # Holding it again reads what the other node has written.

    @contextlib.asynccontextmanager
    async def _hold(
        self, client: str, occasion: Occasion, remote: str | None
    ) -> AsyncIterator[LiveThread]:
        runtime, session = self._runtime, occasion.session
        names = [name if re.fullmatch(THREAD_ID, name) else digest(name) for name in session[:6]]
        if remote:  # One member of a team cannot write into another's session.
            names[0] = f"{re.sub(r'[^A-Za-z0-9_.-]', '-', remote)}:{names[0]}"
        live = runtime.threads.live(CHILD_MARK.join(names))
        while True:
            async with live.held_lazily():
                if live.state.head and live.state.created.runtime != client:
                    live = runtime.threads.live(
                        f"{client}:{digest(live.id)}"
                    )  # Another runtime has that id.
                    continue
                live.plugins = await runtime.scopes.plugins(None if remote else occasion.cwd)
                if not (live.plugins.project or remote) and live.state.turn:
                    # An agent does not leave its project's rules behind by changing folder.
                    live.plugins = await runtime.scopes.plugins(live.state.created.cwd)
                if not live.state.head and live.owned and not occasion.is_passing:
                    live.append(entries.Created(occasion.agent[:100], occasion.cwd, client))
                if live.state.head or occasion.is_passing:
                    if not live.state.head:
                        live.state.created = entries.Created(occasion.agent, occasion.cwd, client)
                    runtime.threads.seat(live, occasion.cwd)
                    yield live
                    return
            await asyncio.sleep(0.01)  # Another node is creating it.

    def _pass_variables(self, occasion: Occasion, ruling: Ruling, environ: Environ) -> None:
        """Claude Code caches its env file, so that only sources ours, which is kept current."""
        ours = self._env_folder / digest(occasion.session[0])
        if occasion.moment == "end":
            ours.unlink(missing_ok=True)
        if occasion.name == "SessionStart" and (theirs := environ.get("CLAUDE_ENV_FILE")):
            line = "if [ -f {0} ]; then . {0}; fi\n".format(shlex.quote(str(ours)))
            with contextlib.suppress(OSError), Path(theirs).open("a+") as file:
                file.seek(0)
                file.write("" if line in file.read() else line)
        if ruling.env:
            usable = {k: v for k, v in ruling.env.items() if k.isascii() and k.isidentifier()}
            write_atomically(
                ours, "".join(f"export {k}={shlex.quote(v)}\n" for k, v in usable.items())
            )
        elif ruling.env is not None and os.path.exists(ours):  # noqa: PTH110
            ours.unlink(missing_ok=True)
