"""Putting calls before the plugins as any runtime would, while nothing runs and nothing is kept."""

import contextlib
import json
import os
import shlex
import tempfile
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from hookstead_launcher import CLIENTS

from .. import events
from .._runtime.core import HostRuntime
from .._runtime.live import LiveThread
from .._values.calls import ToolCall, ToolResult
from .._values.entries import OWN_RUNTIME
from .._values.events import Event
from .._values.ids import new_id
from .exchange import HookRequest, HookResponse, Moment, Payload
from .hearing import Hearing
from .rulings import Memo
from .sessions import ClientSessions
from .stand_ins import STAND_INS, Call

RUNTIMES = (OWN_RUNTIME, *CLIENTS)


class Rehearsal(Protocol):
    """One session. Each method returns what the runtime has understood."""

    id: str
    reply: Any
    """The last reply, in the runtime's own words."""

    def tool(self, kind: str, target: str, content: str = "") -> Call: ...

    async def before(self, name: str, args: Mapping[str, Any]) -> HookResponse: ...

    async def after(self, name: str, args: Mapping[str, Any], output: str) -> HookResponse: ...

    async def prompt(self, text: str) -> HookResponse: ...

    async def stop(self, text: str) -> HookResponse: ...


@contextlib.asynccontextmanager
async def dry_runtime(
    home: Path, config: Mapping[str, Any] | None = None, **options: Any
) -> AsyncIterator[HostRuntime]:
    """A host in memory, whose tools never run, and for which nobody is waited for."""
    config = {**(config or {}), "daemon": {"ask_timeout": 0}}
    runtime = HostRuntime(home=home, config=config, is_dry=True, **options)
    await runtime.start(":memory:")
    try:
        yield runtime
    finally:
        await runtime.close()


@contextlib.asynccontextmanager
async def rehearse(runtime: HostRuntime, name: str, cwd: str) -> AsyncIterator[Rehearsal]:
    if name == OWN_RUNTIME:
        yield _Own(await runtime.threads.open(new_id(), agent="default", cwd=cwd))
        return
    with tempfile.TemporaryDirectory() as folder:
        yield _Client(runtime, name, cwd, Path(folder))


class _Own:
    """Our own runtime, as a client that needs no dialect and can honour every answer."""

    def __init__(self, live: LiveThread) -> None:
        self._live, self.id, self._memo = live, live.id, Memo()
        self._calls, self._has_started, self._again = 0, False, False
        self.reply: Any = None

    def tool(self, kind: str, target: str, content: str = "") -> Call:
        if kind == "shell":
            return kind, {"command": target}
        return kind, {"path": target} | ({"content": content} if kind == "write" else {})

    async def _hear(self, moment: Moment, **fields: Any) -> HookResponse:
        cwd = self._live.session.cwd
        occasion = HookRequest(moment=moment, name=moment, session=(self.id,), cwd=cwd, **fields)
        async with self._live:
            return await Hearing(self._live, occasion, self._memo, None).hold()

    def _call(self, name: str, args: Mapping[str, Any]) -> ToolCall:
        call = ToolCall(f"call_{self._calls}", name, args)
        return self._live.runtime.agents.view(self._live, self._live.session, call)

    async def before(self, name: str, args: Mapping[str, Any]) -> HookResponse:
        self._calls += 1
        return await self._hear("call", call=self._call(name, args))

    async def after(self, name: str, args: Mapping[str, Any], output: str) -> HookResponse:
        result = ToolResult("success", output)
        return await self._hear("result", call=self._call(name, args), result=result)

    async def prompt(self, text: str) -> HookResponse:
        ruling = HookResponse() if self._has_started else await self._hear("start")
        self._has_started, self._again = True, False
        ruling.absorb(await self._hear("prompt", text=text))
        return ruling

    async def stop(self, text: str) -> HookResponse:
        ruling = await self._hear("stop", text=text, again=self._again)
        self._again = ruling.decision == "retry"
        return ruling


class _Client:
    """A client's real dialect, with a stand-in on its far side."""

    def __init__(self, runtime: HostRuntime, name: str, cwd: str, folder: Path) -> None:
        self._runtime, self._name, self._folder = runtime, name, folder
        self._sessions = ClientSessions(runtime, env_folder=folder)
        self.id = new_id()
        self._stand_in = STAND_INS[name](self.id, cwd)
        self._has_started = self._again = False
        self.reply: Any = None

    def tool(self, kind: str, target: str, content: str = "") -> Call:
        return self._stand_in.tool(kind, target, content)

    async def _send(self, payload: Payload) -> HookResponse:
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
            return HookResponse(decision="ask", reason=asked["prompt"], args=asked["args"])
        return understood

    async def before(self, name: str, args: Mapping[str, Any]) -> HookResponse:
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

    async def after(self, name: str, args: Mapping[str, Any], output: str) -> HookResponse:
        return await self._send(self._stand_in.after(name, args, output))

    async def prompt(self, text: str) -> HookResponse:
        ruling = HookResponse() if self._has_started else await self._send(self._stand_in.start())
        self._has_started, self._again = True, False
        ruling.absorb(await self._send(self._stand_in.prompt(text)))
        return ruling

    async def stop(self, text: str) -> HookResponse:
        ruling = await self._send(self._stand_in.stop(text, self._again))
        self._again = ruling.decision == "retry"
        return ruling
