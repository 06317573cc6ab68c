"""Putting calls before the plugins as any runtime would, while nothing runs and nothing is kept."""

import contextlib
import json
import os
import shlex
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from hookstead_launcher import CLIENTS

from .. import events
from .._engine import calls
from .._engine.actions import BlockedError, Scene, Script
from .._engine.compaction import start_session
from .._engine.hooks import consult, patches_at
from .._runtime.core import Runtime
from .._runtime.live import LiveThread
from .._runtime.ports import new_id
from .._values.calls import ToolCall, ToolResult
from .._values.entries import OWN_RUNTIME, CallEnded, CallStarted
from .._values.events import Event
from .._values.outcomes import SignedPatch
from .exchange import Payload, Ruling
from .sessions import ClientSessions
from .stand_ins import STAND_INS, Call

RUNTIMES = (OWN_RUNTIME, *CLIENTS)


class Rehearsal(Protocol):
    """One session. Each method returns what the runtime has understood."""

    id: str
    reply: Any
    """The last reply, in the runtime's own words."""

    def tool(self, kind: str, target: str, content: str = "") -> Call: ...

    async def before(self, name: str, args: Mapping[str, Any]) -> Ruling: ...

    async def after(self, name: str, args: Mapping[str, Any], output: str) -> Ruling: ...

    async def prompt(self, text: str) -> Ruling: ...

    async def stop(self, text: str) -> Ruling: ...


@contextlib.asynccontextmanager
async def dry_runtime(
    home: Path, config: Mapping[str, Any] | None = None, **options: Any
) -> AsyncIterator[Runtime]:
    """A host in memory, whose tools never run, and for which nobody is waited for."""
    config = {**(config or {}), "daemon": {"ask_timeout": 0}}
    runtime = Runtime(home=home, config=config, is_dry=True, **options)
    await runtime.start(":memory:")
    try:
        yield runtime
    finally:
        await runtime.close()


@contextlib.asynccontextmanager
async def rehearse(runtime: Runtime, name: str, cwd: str) -> AsyncIterator[Rehearsal]:
    if name == OWN_RUNTIME:
        yield _Own(await runtime.threads.open(new_id(), agent="default", cwd=cwd))
        return
    with tempfile.TemporaryDirectory() as folder:
        yield _Client(runtime, name, cwd, Path(folder))


class _Own:
    """Our own engine's scripts for each point, without a turn around them."""

    def __init__(self, live: LiveThread) -> None:
        self._live, self.id = live, live.id
        self._calls, self._attempt, self._has_started = 0, 0, False
        self.reply: Any = None

    def tool(self, kind: str, target: str, content: str = "") -> Call:
        if kind == "shell":
            return kind, {"command": target}
        return kind, {"path": target} | ({"content": content} if kind == "write" else {})

    async def _run(self, script: Callable[..., Script[Ruling]], *args: Any) -> Ruling:
        async with self._live:
            runner = self._live.runtime.runner(self._live)
            return await runner.run(script(runner.scene, *args))

    def _call(self, name: str, args: Mapping[str, Any]) -> ToolCall:
        call = ToolCall(f"call_{self._calls}", name, args)
        return self._live.runtime.agents.view(self._live, self._live.session, call)

    async def before(self, name: str, args: Mapping[str, Any]) -> Ruling:
        self._calls += 1
        return await self._run(self._before, self._call(name, args))

    def _before(self, scene: Scene, call: ToolCall) -> Script[Ruling]:
        verdict = yield from calls.judge(scene, call)
        ruling = Ruling(decision=verdict.decision, reason=verdict.reason)
        if call.kind == "shell" and verdict.decision != "deny":
            outcome = yield from consult(
                scene, "shell.env", call.id, {"cwd": self._live.session.cwd}
            )
            ruling.env = outcome.merged
            if outcome.failure:
                ruling = Ruling(decision="deny", reason=outcome.failure)
        if ruling.decision == "deny":
            yield CallEnded(call.id, call.name, "denied", None, calls.denied(ruling.reason))
            return ruling
        ruling.args = None if verdict.call.args == call.args else verdict.call.args
        if ruling.decision != "ask":
            yield CallStarted(verdict.call)
        return ruling

    async def after(self, name: str, args: Mapping[str, Any], output: str) -> Ruling:
        return await self._run(self._after, self._call(name, args), ToolResult("success", output))

    def _after(self, scene: Scene, call: ToolCall, result: ToolResult) -> Script[Ruling]:
        result = calls.amended(result, (yield from calls.review(scene, call, result)))
        yield CallEnded(call.id, call.name, "success", None, result, calls.changed_by(call, result))
        return Ruling(text=result.text)

    async def prompt(self, text: str) -> Ruling:
        return await self._run(self._prompt, text)

    def _prompt(self, scene: Scene, text: str) -> Script[Ruling]:
        self._attempt = 0
        patches: tuple[SignedPatch, ...] = ()
        try:
            if not self._has_started:
                yield from start_session(scene, "startup")
                self._has_started, patches = True, scene.thread.patches
            patches += yield from patches_at(scene, "turn.before", new_id(), {"input": text})
        except BlockedError as reason:
            return Ruling(decision="deny", reason=str(reason))
        return Ruling(
            context=tuple(line for signed in patches for line in signed.patch.instructions)
        )

    async def stop(self, text: str) -> Ruling:
        return await self._run(self._stop, text)

    def _stop(self, scene: Scene, text: str) -> Script[Ruling]:
        args = {"text": text, "output": None, "attempt": self._attempt}
        review = (yield from consult(scene, "turn.after", new_id(), args)).merged
        is_retry = bool(review and review.retry and not review.block)
        self._attempt = self._attempt + 1 if is_retry else 0
        if review and review.block:
            return Ruling(decision="deny", reason=review.block)
        if is_retry:
            return Ruling(decision="retry", reason=review.retry.reason)
        return Ruling(text=review and review.text)


class _Client:
    """A client's real dialect, with a stand-in on its far side."""

    def __init__(self, runtime: Runtime, name: str, cwd: str, folder: Path) -> None:
        self._runtime, self._name, self._folder = runtime, name, folder
        self._sessions = ClientSessions(runtime, env_folder=folder)
        self.id = new_id()
        self._stand_in = STAND_INS[name](self.id, cwd)
        self._has_started = self._again = False
        self.reply: Any = None

    def tool(self, kind: str, target: str, content: str = "") -> Call:
        return self._stand_in.tool(kind, target, content)

    async def _send(self, payload: Payload) -> Ruling:
        questions: list[events.PermissionAsked] = []

        def listen(event: Event) -> None:
            if asked := event.read(events.PERMISSION_ASKED):
                questions.append(asked)

        self._runtime.bus.listeners.append(listen)
        try:
            answer = await self._sessions.answer(
                self._name, json.dumps(payload).encode(), os.environ
            )
            await self._runtime.threads.live(self.id).flush()
        finally:
            self._runtime.bus.listeners.remove(listen)
        self.reply = json.loads(answer)
        understood = self._stand_in.understand(payload, self.reply)
        for asked in questions:
            return Ruling(decision="ask", reason=asked["prompt"], args=asked["args"])
        return understood

    async def before(self, name: str, args: Mapping[str, Any]) -> Ruling:
        ruling = await self._send(self._stand_in.before(name, args))
        if ruling.decision == "deny" or name.lower() != "bash":
            return ruling
        if payload := self._stand_in.env():
            reply = self.reply
            ruling.absorb(await self._send(payload))
            self.reply = reply
        for file in self._folder.iterdir():
            pairs = [word.partition("=") for word in shlex.split(file.read_text())[1::2]]
            ruling.env = {name: value for name, _, value in pairs}
        return ruling

    async def after(self, name: str, args: Mapping[str, Any], output: str) -> Ruling:
        return await self._send(self._stand_in.after(name, args, output))

    async def prompt(self, text: str) -> Ruling:
        ruling = Ruling() if self._has_started else await self._send(self._stand_in.start())
        self._has_started, self._again = True, False
        ruling.absorb(await self._send(self._stand_in.prompt(text)))
        return ruling

    async def stop(self, text: str) -> Ruling:
        ruling = await self._send(self._stand_in.stop(text, self._again))
        self._again = ruling.decision == "retry"
        return ruling
