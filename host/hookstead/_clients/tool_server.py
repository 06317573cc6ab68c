"""The daemon's half of `hookstead mcp`: listing and running the plugins' tools for a client.

A client with our hook shows each call to that hook first, which judges it in the client's session.
The call then runs and is reviewed in that session, so it is asked about and recorded once. Any
other call is judged here, in a session of the MCP server's own. No call passes for its name alone,
since another server can take ours.
"""

import asyncio
import json
import weakref
from collections import deque
from collections.abc import Mapping
from typing import Any, Literal

from attrs import define, evolve, frozen

from .._engine import app_sessions, external
from .._engine.actions import Flow, TurnContext
from .._engine.model_input import additions
from .._engine.pipeline import finish
from .._plugins.plugin_set import DEFAULT_AGENT
from .._runtime.live import LiveThread
from .._runtime.runner import Runners
from .._runtime.threads import Threads
from .._runtime.wait_notices import OnWait
from .._values.calls import ToolCall, ToolResult
from .._values.convert import structure
from .._values.data import EMPTY, parse_json, well_formed
from .._values.entries import Created
from .._values.errors import HooksteadError, NotFoundError, describe
from .._values.features import Feature, RuntimeProfile
from .._values.ids import new_id
from .._values.permits import Permit
from .._values.requests import HookRequest, HookResponse
from .tool_names import find_tool, served_name

_OWN_SESSION = RuntimeProfile(
    runtime="mcp", supports=frozenset(Feature) - {Feature.ASK}, repeats_requests=False
)
_MAX_EXPECTED = 200


@frozen(kw_only=True)
class ToolRequest:
    """What `hookstead mcp` sends."""

    op: Literal["list", "call", "end"]
    session: str
    cwd: str
    client: str = ""
    name: str = ""
    args: Mapping[str, Any] = EMPTY


@define(eq=False)
class _ExpectedCall:
    """A call that a client's hook has let through, or has left to the client's own question."""

    permit: Permit
    request: HookRequest
    profile: RuntimeProfile
    environ: Mapping[str, str]
    thread: str
    turn: str | None
    folders: tuple[str, ...]
    is_asked: bool
    state: Literal["waiting", "running", "reviewed"] = "waiting"


class ToolServer:
    """Answers the requests of every `hookstead mcp`."""

    def __init__(self, threads: Threads, runners: Runners) -> None:
        self._threads, self._runners = threads, runners
        self._expected: deque[_ExpectedCall] = deque(maxlen=_MAX_EXPECTED)
        self._starting = weakref.WeakKeyDictionary[LiveThread, asyncio.Lock]()

    def expect(
        self,
        live: LiveThread,
        profile: RuntimeProfile,
        request: HookRequest,
        response: HookResponse,
    ) -> None:
        """Note what a client's hook was told about a call to a plugin's tool."""
        if request.call is None or response.decision == "deny":
            return
        call = request.call
        if response.args is not None:
            call = self._runners.agents.rewritten(live, live.session, call, response.args)
        expected = _ExpectedCall(
            Permit(call, env=response.env or EMPTY),
            request,
            profile,
            live.session.environ,
            live.id,
            _turn_id(live),
            (request.cwd, live.state.created.cwd),
            is_asked=response.decision == "ask",
        )
        self._expected.append(expected)

    def forget_refused(self, live: LiveThread, request: HookRequest) -> None:
        """Drop the calls that the client asked about, once its session has gone on without them.

        No client reports a refusal, and a command of the agent's could send us the same call.
        """
        is_command = request.moment == "call" and request.call and request.call.kind == "shell"
        if is_command or request.moment in ("stop", "interrupt", "end"):
            for each in [*self._expected]:
                if each.is_asked and each.state == "waiting" and each.thread == live.id:
                    self._expected.remove(each)

    def has_reviewed(self, live: LiveThread, request: HookRequest) -> bool:
        """Say whether a result that a client reports is one that was reviewed here."""
        call = request.call
        if call is None or request.moment != "result":
            return False
        for each in self._expected:
            # A client without ids reports the arguments as they were, or as they were rewritten.
            forms = [form for form in (each.permit.call, each.request.call) if form]
            is_same = any(_is_same(call, form) for form in forms)
            is_here = (each.thread, each.turn) == (live.id, _turn_id(live))
            if is_same and is_here and each.state == "reviewed":
                self._expected.remove(each)
                return True
        return False

    async def answer(self, raw: bytes, environ: Mapping[str, str], on_wait: OnWait) -> str:
        """Return the reply to a request, as JSON. This never raises."""
        try:
            request = structure(parse_json(raw), ToolRequest)
            if request.op == "list":
                reply = await self._list(request)
            elif request.op == "end":
                reply = await self._end(request, environ)
            else:
                result = await self._call(request, environ, on_wait)
                reply = {"text" if result.status == "success" else "error": result.text}
                reply["images"] = [(each.media_type, each.to_base64()) for each in result.images]
        except Exception as error:
            if not isinstance(error, HooksteadError):
                self._runners.log.exception("a request of `hookstead mcp` crashed")
            reply = {"error": describe(error)}
        return well_formed(json.dumps(reply, ensure_ascii=False))

    async def _list(self, request: ToolRequest) -> dict[str, Any]:
        plugins = await self._runners.plugins.get(request.cwd)
        added = additions(plugins.resolve(DEFAULT_AGENT).manifest, plugins.portable)
        tools = [
            {
                "name": served_name(each.name),
                "description": each.description,
                "inputSchema": each.parameters,
            }
            for each in added.tools
        ]
        return {"instructions": plugins.mask("\n\n".join(added.instructions)), "tools": tools}

    async def _call(
        self, request: ToolRequest, environ: Mapping[str, str], on_wait: OnWait
    ) -> ToolResult:
        tool = find_tool(await self._runners.plugins.get(request.cwd), request.name)
        if tool is None:
            advice = "Start a new session."
            raise NotFoundError(f"No plugin has the tool {request.name!r:.100}. {advice}")
        call = ToolCall(new_id(), tool.name, request.args)
        while expected := self._claim(request, call):
            if result := await self._run_expected(expected):
                return result

        created = Created(request.client or DEFAULT_AGENT, request.cwd, _OWN_SESSION.runtime)
        async with self._threads.hold_external((request.session,), created, environ) as live:
            runner = self._runners.create(live, profile=_OWN_SESSION, on_wait=on_wait)
            async with self._starting.setdefault(live, asyncio.Lock()):  # Calls come in parallel.
                if not live.session_open:
                    await runner.run(external.start(runner.context, "startup"))
                    live.session_open = not external.session_block(live.state)
            timeout = live.plugins.options.daemon.ask_timeout
            return await runner.run(
                app_sessions.call_tool(runner.context, call, new_id(), (), timeout)
            )

    def _claim(self, request: ToolRequest, call: ToolCall) -> _ExpectedCall | None:
        for each in reversed(self._expected):
            is_from_there = each.profile.runtime == request.client and request.cwd in each.folders
            if each.state == "waiting" and is_from_there and _is_same(call, each.permit.call):
                each.state = "running"
                return each
        return None

    async def _run_expected(self, expected: _ExpectedCall) -> ToolResult | None:
        """Return `None` if the call's turn is over: the person may have refused it."""
        request, profile = expected.request, evolve(expected.profile, repeats_requests=False)
        created = Created(request.agent[:100], request.cwd, profile.runtime)
        async with self._threads.hold_external(request.session, created, expected.environ) as live:
            if _turn_id(live) != expected.turn or expected.permit.call.id not in live.state.awaited:
                return None
            runner = self._runners.create(live, profile=profile, forward=request)
            result = await runner.run(_run_and_review(runner.context, expected.permit))
        expected.state = "reviewed"
        return result

    async def _end(self, request: ToolRequest, environ: Mapping[str, str]) -> dict[str, Any]:
        created = Created(request.client or DEFAULT_AGENT, request.cwd, _OWN_SESSION.runtime)
        async with self._threads.hold_external(
            (request.session,), created, environ, stores=False
        ) as live:
            if live.state.head:
                self._threads.announce_end(live, "exit")
        return {}


def _run_and_review(context: TurnContext, permit: Permit) -> Flow[ToolResult]:
    """Review the result here, since not every client lets its hook replace every result."""
    result = yield from app_sessions.run_permitted(context, permit)
    return (yield from finish(context, permit.call, result, f"{new_id()}.tool"))[1]


def _is_same(one: ToolCall, other: ToolCall) -> bool:
    return (one.name, one.args) == (other.name, other.args)


def _turn_id(live: LiveThread) -> str | None:
    return live.state.turn.request.id if live.state.turn else None
