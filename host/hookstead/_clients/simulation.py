"""Simulating a session of a client, or of our own engine, to see what it makes of the answers."""

import contextlib
import json
import os
import tempfile
import typing
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, Protocol, cast

from attrs import evolve

from .. import events
from .._authoring.clients import ClientAdapter
from .._authoring.tool_maps import ToolMap
from .._engine.model_input import instructions_of
from .._runtime.core import HostRuntime
from .._runtime.external_session import ExternalSession
from .._values.allowances import HOST
from .._values.calls import Kind, ToolCall, ToolResult
from .._values.entries import OWN_RUNTIME, Created
from .._values.events import Event
from .._values.ids import new_id
from .._values.manifests import ToolManifest
from .._values.requests import HookRequest, HookResponse, Moment, merged
from .._values.sessions import Review
from .bundled import bundled_clients
from .dry_run import parse_reply
from .handler import RequestHandler


class SimulatedSession(Protocol):
    """One session. Each method returns what the runtime has understood of the plugins' answers."""

    reply: Any
    """The last reply to a call, in the runtime's own words."""

    def call(self, kind: str, target: str, content: str = "") -> ToolCall:
        """Return the runtime's own call to `shell`, `read` or `write`."""

    def edit(self, path: str, old: str, new: str) -> ToolCall:
        """Return the runtime's own call to replace a piece of a file."""

    def call_by_name(self, name: str, args: Mapping[str, Any]) -> ToolCall:
        """Return the runtime's own call to a tool, to a kind, or to `mcp__SERVER__TOOL`."""

    async def before(self, call: ToolCall) -> HookResponse: ...

    async def after(self, call: ToolCall, output: str) -> str:
        """Return what the model would read."""

    async def prompt(self, text: str) -> HookResponse:
        """The first prompt's context also has the session's."""

    async def stop(self, text: str) -> HookResponse: ...


@contextlib.asynccontextmanager
async def simulate_session(
    runtime: HostRuntime, client: ClientAdapter | None, cwd: str
) -> AsyncIterator[SimulatedSession]:
    """Start a session of a client, or else of our own engine."""
    if client is None:
        created = Created("default", cwd, OWN_RUNTIME)
        async with ExternalSession(runtime.threads, runtime.runners, new_id(), created) as session:
            live = runtime.threads.live(session.id)
            tools = runtime.agents.executor(live).resolved.manifest.tools
            yield _EngineSession(session, instructions_of(live.state.patches), tools, cwd)
    else:
        with tempfile.TemporaryDirectory() as folder:
            simulated = _ClientSession(runtime, client, cwd, Path(folder))
            await simulated.start()
            yield simulated


class _EngineSession:
    """Our own engine: each call and each answer comes from a model call, with its step hooks."""

    reply = None

    def __init__(
        self,
        session: ExternalSession,
        standing: tuple[str, ...],
        tools: Mapping[str, ToolManifest],
        cwd: str,
    ) -> None:
        self._session, self._standing, self._tools, self._cwd = session, standing, tools, cwd
        self._calls = self._prompts = 0

    def call(self, kind: str, target: str, content: str = "") -> ToolCall:
        args = {"command" if kind == "shell" else "path": target}
        args |= {"content": content} if kind == "write" else {}
        return self._numbered(kind, args, cast(Kind, kind))

    def edit(self, path: str, old: str, new: str) -> ToolCall:
        return self._numbered("edit", {"path": path, "old": old, "new": new}, "edit")

    def call_by_name(self, name: str, args: Mapping[str, Any]) -> ToolCall:
        tool = self._tools.get(name) or _usual_map(name)
        return tool.normalize(self._numbered(name, args, tool.kind), self._cwd)

    def _numbered(self, name: str, args: Mapping[str, Any], kind: Kind) -> ToolCall:
        self._calls += 1
        return ToolCall(f"call_{self._calls}", name, args, kind=kind)

    async def _step(self, text: str, *calls: ToolCall) -> Review:
        review = await self._session.before_step()
        return await self._session.after_step(text, calls) if review.allowed else review

    async def before(self, call: ToolCall) -> HookResponse:
        if (review := await self._step("", call)).decision == "deny":
            return HookResponse(decision="deny", reason=review.reason)
        permit = await self._session.before_tool(call)
        is_rewritten = permit.decision != "deny" and permit.call.args != call.args
        args = permit.call.args if is_rewritten else None
        return HookResponse(
            decision=permit.decision, reason=permit.reason, args=args, env=permit.env
        )

    async def after(self, call: ToolCall, output: str) -> str:
        return (await self._session.after_tool(call, ToolResult("success", output))).text

    async def prompt(self, text: str) -> HookResponse:
        review = await self._session.before_turn(text)
        self._prompts += 1
        # The session's own instructions are returned only with the first prompt.
        added = review.instructions[len(self._standing) if self._prompts > 1 else 0 :]
        return HookResponse(decision=review.decision, reason=review.reason, context=added)

    async def stop(self, text: str) -> HookResponse:
        if (review := await self._step(text)).allowed:
            review = await self._session.after_turn(review.text)
        edited = None if review.decision == "deny" else review.text
        return HookResponse(decision=review.decision, reason=review.reason, text=edited)


def _usual_map(name: str) -> ToolMap:
    """Return the map of a tool that no plugin has, as its name suggests it."""
    if name.startswith("mcp__"):
        return ToolMap("mcp")
    known = (each.tools[name] for each in bundled_clients().values() if name in each.tools)
    return next(known, ToolMap(cast(Kind, name) if name in typing.get_args(Kind) else "other"))


class _ClientSession:
    """A client's real adapter, with the adapter's fake in place of the client."""

    def __init__(self, runtime: HostRuntime, client: ClientAdapter, cwd: str, folder: Path) -> None:
        self._threads, self._listeners = runtime.threads, runtime.bus.listeners
        self._handler = RequestHandler(runtime.threads, runtime.runners, folder)
        self._client, self._fake = client, client.protocol.fake()
        self._cwd, self._folder = cwd, folder
        self._id, self._calls, self._again = new_id(), 0, False
        self._started = HookResponse()
        self.reply: Any = None

    def call(self, kind: str, target: str, content: str = "") -> ToolCall:
        return self._numbered(*self._fake.call(self._client.tools, kind, target, content))

    def edit(self, path: str, old: str, new: str) -> ToolCall:
        return self._numbered(*self._fake.edit(self._client.tools, path, old, new))

    def call_by_name(self, name: str, args: Mapping[str, Any]) -> ToolCall:
        return self._numbered(*self._fake.call_by_name(self._client.tools, name, args))

    def _numbered(self, name: str, args: Mapping[str, Any]) -> ToolCall:
        self._calls += 1
        return ToolCall(f"call_{self._calls}", name, args)

    async def start(self) -> None:
        self._started = HookResponse(context=(await self._send("start", text="startup")).context)

    async def before(self, call: ToolCall) -> HookResponse:
        asked: list[events.PermissionAsked] = []
        stopped: list[events.ToolStopped] = []

        def listen(event: Event) -> None:
            if question := event.read(events.PERMISSION_ASKED):
                asked.append(question)
            elif stop := event.read(events.TOOL_STOPPED):
                stopped.append(stop)

        self._listeners.append(listen)
        try:
            response = await self._send("call", call=call)
        finally:
            self._listeners.remove(listen)
        tool = self._client.tool(call.name)
        if asked:  # The call waited for a person, and a dry run has none.
            args = tool.client_args(asked[0]["args"])
            return HookResponse(decision="ask", reason=asked[0]["prompt"], args=args)
        rules = stopped[0]["rules"] if stopped else ()
        if any((rule["plugin"], rule["rule"]) == (HOST, "rewrite") for rule in rules):
            # The client cannot rewrite, so the model is told to make this call in its place.
            return evolve(response, args=tool.client_args(stopped[0]["args"]))
        if response.decision == "deny" or tool.kind != "shell":
            return response
        response = merged(response, await self._send("env", call=call))
        return merged(response, HookResponse(env=self._fake.delivered_env(self._folder)))

    async def after(self, call: ToolCall, output: str) -> str:
        response = await self._send("result", call=call, result=ToolResult("success", output))
        parts = [output if response.text is None else response.text, *response.context]
        return "\n\n".join(filter(None, parts))

    async def prompt(self, text: str) -> HookResponse:
        started, self._started, self._again = self._started, HookResponse(), False
        return merged(started, await self._send("prompt", text=text))

    async def stop(self, text: str) -> HookResponse:
        response = await self._send("stop", text=text, again=self._again)
        self._again = response.decision == "retry"
        return response

    async def _send(self, moment: Moment, **fields: Any) -> HookResponse:
        event = self._client.protocol._event_for(moment)
        if event is None:
            return HookResponse()
        request = HookRequest(
            moment=moment, name=event, session=(self._id,), cwd=self._cwd, **fields
        )
        payload = json.dumps(self._fake.payload(request)).encode()
        reply = parse_reply(await self._handler.answer(self._client, payload, os.environ))
        await self._threads.live(self._id).flush()
        if moment == "call":
            self.reply = reply
        return self._fake.read_reply(request, reply)


def final_args(call: ToolCall, response: HookResponse) -> Mapping[str, Any]:
    return call.args if response.args is None else response.args
