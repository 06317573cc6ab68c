"""Serving a client's hook call: parse its payload, run the plugins, and make its reply."""

import asyncio
import contextlib
import json
import re
import time
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path

from attrs import evolve

from hookstead_launcher.fallback import answer_without_decision

from .._authoring.clients import ClientAdapter
from .._engine.client_requests import respond
from .._engine.external import client_event
from .._runtime.live import LiveThread
from .._runtime.runner import Runners
from .._runtime.threads import Threads
from .._runtime.wait_notices import OnWait
from .._values.bounded import BoundedDict
from .._values.calls import ToolCall
from .._values.data import EMPTY, parse_json, well_formed
from .._values.entries import Created
from .._values.errors import HooksteadError, InvalidError, StoreError, describe
from .._values.events import Event
from .._values.features import RuntimeProfile
from .._values.ids import new_id
from .._values.manifests import ToolManifest
from .._values.requests import HookRequest, HookResponse, Payload
from .install import fallback_data, has_own_hook
from .probe import KEPT_SECONDS, is_probe
from .tool_names import find_tool
from .tool_server import ToolServer

Environ = Mapping[str, str]

_LARGE_RESULT = 50_000
_REMEMBERED_SESSIONS = 1000
_SHOWS_NOTICES = ("start", "prompt", "call", "result", "stop")
"""The moments whose reply a client waits for, and shows."""
_REPORTED = ("model", "permission_mode")
"""The keys of a payload that go into `TurnInfo`."""
_ILLEGAL_IN_PATH = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # Other surrogates encode bytes.


class RequestHandler:
    """Answers the hook calls of every client.

    Args:
        folder: Where adapters may keep files for their clients.
    """

    def __init__(self, threads: Threads, runners: Runners, folder: Path) -> None:
        self._threads, self._runners, self._log = threads, runners, runners.log
        self._folder = folder
        self.tools = ToolServer(threads, runners)
        self._kept_context: weakref.WeakKeyDictionary[LiveThread, tuple[str, ...]] = (
            weakref.WeakKeyDictionary()
        )
        """By session, the context to give back at the start that follows a compaction."""
        self._hooked_sessions: BoundedDict[tuple[str, str], None] = BoundedDict(
            _REMEMBERED_SESSIONS
        )
        """The client and the id of the latest sessions that have called their client's own hook."""

    async def answer(
        self, client: ClientAdapter, raw: bytes, environ: Environ, on_wait: OnWait | None = None
    ) -> str:
        """Return the client's reply to a payload, before its timeout. This never raises.

        `on_wait` is called when the call begins to wait for a person.
        """
        try:
            async with asyncio.timeout(client._deadline):
                payload = parse_json(raw)
                if not isinstance(payload, dict):
                    raise InvalidError("The payload is not a JSON object.")
                if (batch := client.protocol.split_batch(payload)) is None:
                    return await self._answer(client, payload, environ, on_wait)
                for each in batch:
                    with contextlib.suppress(InvalidError):  # One bad event must not lose the rest.
                        await self._answer(client, each, environ, on_wait)
                return "{}"
        except TimeoutError:
            cause = (
                f"the plugins took over {client._deadline:g} s. Lower their `timeout` in config."
            )
        except RecursionError:
            cause = "the payload is nested too deeply. Flatten it."
        except Exception as error:
            cause = describe(error)
            if not isinstance(error, HooksteadError):
                self._log.exception("a client's hook call crashed", client=client.name)
        self._log.warning(f"No decision for {client.name}: {cause}")
        return answer_without_decision(fallback_data(client), raw, well_formed(cause))

    async def _answer(
        self, client: ClientAdapter, payload: Payload, environ: Environ, on_wait: OnWait | None
    ) -> str:
        adapters = (await self._runners.plugins.get(None)).clients.values()
        sender = sender_of(payload, client, adapters, environ)
        payload = await sender.protocol.complete_payload(payload)
        request = read(sender, payload)
        session = (sender.name, request.session[0])
        if sender is client:
            self._hooked_sessions[session] = None
        elif has_own_hook(sender, request, environ, was_called=session in self._hooked_sessions):
            return reply(sender, request, HookResponse(), payload)

        response = await self.handle(sender, request, environ, on_wait, payload)
        sender.protocol.deliver(request, response, environ, self._folder)
        return reply(sender, request, response, payload)

    async def handle(
        self,
        client: ClientAdapter,
        request: HookRequest,
        environ: Environ,
        on_wait: OnWait | None = None,
        payload: Payload = EMPTY,
    ) -> HookResponse:
        """Run the plugins on a client's request."""
        command = client.protocol.plugin_command(request)
        reported = {key: payload[key] for key in _REPORTED if isinstance(payload.get(key), str)}
        return await self.serve(
            client._profile, request, environ, command=command, on_wait=on_wait, reported=reported
        )

    async def serve(
        self,
        profile: RuntimeProfile,
        request: HookRequest,
        environ: Environ,
        *,
        command: tuple[str, str] | None = None,
        member: str | None = None,
        on_wait: OnWait | None = None,
        reported: Mapping[str, str] = EMPTY,
    ) -> HookResponse:
        """Run the plugins on a request. `member` names the host that has forwarded it, if any."""
        created = Created(request.agent[:100], request.cwd, profile.runtime)
        is_unstored = request.is_passing and request.moment == "event"
        async with self._threads.hold_external(
            request.session, created, environ, member=member, stores=not is_unstored
        ) as live:
            live.reported.update(reported)
            if is_probe(request.session[0]):
                self._threads.delete_when_idle(live, KEPT_SECONDS)
            if is_unstored:
                entry = client_event(request)
                live.announce(Event(entry.type, entry.data, thread=live.id, timestamp=time.time()))
                return HookResponse()

            if request.result and len(request.result.text) > _LARGE_RESULT:
                with contextlib.suppress(StoreError):  # So that a slow disk cannot fill memory.
                    await live.flush()
            request, tool = _as_recorded(live, request, None if member else profile.mcp_prefix)
            if tool and self.tools.has_reviewed(live, request):
                return HookResponse()
            self.tools.forget_refused(live, request)

            timeout = min(live.plugins.options.daemon.ask_timeout, profile.longest_wait)
            runner = self._runners.create(live, profile=profile, forward=request, on_wait=on_wait)
            response = await runner.run(respond(runner.context, request, new_id(), timeout, tool))
            if tool and request.moment == "call":
                self.tools.expect(live, profile, request, response)
            if request.moment == "end":
                self._threads.announce_end(live, request.text)
            if command and command[0] in live.plugins.commands:
                result = await self._runners.invoker.call_command(live, *command)
                response = evolve(
                    response, text=result.text if result.status == "success" else None
                )
        if response.context or request.moment in ("start", "compact"):
            response = self._with_kept_context(live, request, response)
        if request.moment in _SHOWS_NOTICES:
            # A hook that has just frozen the daemon, or a commit that has just failed, counts too.
            self._runners.invoker.notices.tell_standing(live)
            if live.unshown:
                response = evolve(response, warnings=tuple(live.unshown))
                live.unshown.clear()
        return response

    def _with_kept_context(
        self, live: LiveThread, request: HookRequest, response: HookResponse
    ) -> HookResponse:
        context = response.context
        if request.moment == "compact":
            self._kept_context[live] = context
        elif request.moment == "start":
            context += tuple(
                each for each in self._kept_context.pop(live, ()) if each not in context
            )
        # Context is added after a redactor has seen the result, and no create hook can reach it.
        return evolve(response, context=tuple(map(live.plugins.mask, context)))


def _as_recorded(
    live: LiveThread, request: HookRequest, mcp_prefix: str | None
) -> tuple[HookRequest, ToolManifest | None]:
    """Give a request's call an id, and its plugin's own name if it is to one of our MCP tools."""
    call, tool = request.call, None
    if call is None:
        return request, None
    if mcp_prefix and call.name.startswith(mcp_prefix):
        tool = find_tool(live.plugins, call.name.removeprefix(mcp_prefix))
    if tool:
        call = tool.normalize(ToolCall(call.id, tool.name, call.args), request.cwd)
    if not call.id:
        call = evolve(call, id=_matching_id(live.state.awaited.values(), call))
    if call is not request.call:
        request = evolve(request, call=call)
    return request, tool


def _matching_id(awaited: Iterable[ToolCall], call: ToolCall) -> str:
    """Return the id of the latest call that is the same, or else to the same tool, or a new one."""
    alike = [each for each in awaited if each.name == call.name]
    same = [each for each in alike if each.args == call.args]
    return (same or alike)[-1].id if alike else new_id()


def sender_of(
    payload: Payload, hooked: ClientAdapter, adapters: Iterable[ClientAdapter], environ: Environ
) -> ClientAdapter:
    """Return the client that has sent a payload to the hook of `hooked`."""
    claiming = (each for each in adapters if each.protocol.is_sender(hooked.name, payload, environ))
    return next(claiming, hooked)


def read(client: ClientAdapter, payload: Payload) -> HookRequest:
    """Parse a payload, and give its call the form that hooks see."""
    request = client.protocol.read(payload)
    if _ILLEGAL_IN_PATH.search(request.cwd):
        raise InvalidError(f"The payload's folder, {request.cwd!a:.100}, is not a path.")
    if call := request.call:
        if not call.id and request.moment != "result":  # A result gets the id of its call.
            call = evolve(call, id=new_id())
        return evolve(request, call=client._normalize(call, request.cwd))
    if request.moment in ("call", "result"):
        raise InvalidError(f"The adapter of {client.name} found no call in the payload.")
    return request


def reply(
    client: ClientAdapter, request: HookRequest, response: HookResponse, payload: Payload
) -> str:
    if request.call and response.args is not None:
        response = evolve(response, args=client.tool(request.call.name).client_args(response.args))
    data = client.protocol.reply(request, response, payload)
    # A client may drop a reply with a lone surrogate, and run the call.
    return well_formed(data if isinstance(data, str) else json.dumps(data, ensure_ascii=False))
