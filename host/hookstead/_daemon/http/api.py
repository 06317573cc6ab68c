"""The HTTP routes."""

import contextlib
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from prometheus_client import generate_latest
from starlette.requests import Request
from starlette.responses import Response

from hookstead_launcher import VERSION, exchange

from ..._dialects.exchange import HookRequest, HookResponse
from ..._dialects.install import FORWARDED, HTTP_HOOK_TOKEN
from ..._runtime.functions import call_registered
from ..._runtime.host import at_rest, hold
from ..._runtime.thread_state import MAX_PAGE, Order
from ..._stores.schema import storable
from ..._values import api
from ..._values.calls import Approval, ToolResult
from ..._values.data import checked_text
from ..._values.entries import ThreadSummary
from ..._values.errors import InvalidError, NotFoundError, no_thread, suggest
from ..._values.messages import MessagePage
from ..._values.sessions import Effect
from ..app import Daemon
from ..hook_socket import encoded
from ..tokens import Principal
from .openapi import openapi
from .routing import route

Limit = Annotated[int, range(MAX_PAGE + 1)]
Offset = Annotated[int, range(2**31)]
Depth = Annotated[int, range(101)]
Cursor = Annotated[int, range(2**53)]
ClientName = Literal["claude-code", "codex", "opencode"]
Json = Mapping[str, Any]


@route("GET", "/health", None)
async def health() -> api.Health:
    """Say that the daemon is up."""
    return api.Health()


@route("GET", "/openapi.json", "read")
async def get_openapi() -> Json:
    """Return this document."""
    return openapi()


@route("GET", "/metrics", "read", "text/plain")
async def get_metrics(daemon: Daemon) -> Response:
    """Return Prometheus metrics."""
    return Response(
        generate_latest(daemon.metrics.registry), media_type="text/plain; version=0.0.4"
    )


@route("GET", "/status", "read")
async def get_status(daemon: Daemon) -> api.DaemonStatus:
    """Say what the daemon is doing, and which changes it has refused."""
    runtime = daemon.runtime
    await runtime.scopes.plugins(None)
    return api.DaemonStatus(
        version=VERSION,
        pid=os.getpid(),
        started=daemon.started,
        running=len(runtime.driver.tasks),
        executors=tuple(daemon.executors.names),
        problems=(*runtime.scopes.problems, *filter(None, [daemon.upgrades.problem])),
    )


@route("GET", "/agents", "read")
async def list_agents(daemon: Daemon) -> list[api.AgentInfo]:
    """List the agents, those of remote executors too."""
    local = (await daemon.runtime.scopes.plugins(daemon.cwd)).agents
    return [
        api.AgentInfo(id=id, description=agent.description, remote=False)
        for id, (agent, _) in local.items()
    ] + [
        api.AgentInfo(id=id, description=executor.resolved.manifest.description, remote=True)
        for id, executor in daemon.runtime.agents.remote.items()
        if id not in local
    ]


@route("GET", "/agents/{id}/manifest", "read")
async def get_manifest(daemon: Daemon, id: str) -> Json:
    """Return an agent's manifest."""
    plugins = await daemon.runtime.scopes.plugins(daemon.cwd)
    return daemon.runtime.agents.resolved(id, plugins).manifest.to_json()


@route("GET", "/plugins", "read")
async def list_plugins(daemon: Daemon) -> list[api.PluginInfo]:
    """List the plugins, with the times of their latest hook calls."""
    return [
        api.PluginInfo(
            **plugin.to_json(),
            mode=plugin.policy.mode,
            latency_ms=tuple(daemon.metrics.latency(plugin.name)),
        )
        for plugin in (await daemon.runtime.scopes.plugins(daemon.cwd)).plugins
    ]


@route("GET", "/threads", "read")
async def list_threads(
    daemon: Daemon,
    search: str = "",
    runtime: str | None = None,
    status: Literal["idle", "running", "waiting"] | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[ThreadSummary]:
    """List threads, the most recently active first. `search` looks in ids, titles and folders."""
    escaped = storable(search).lower().replace("!", "!!").replace("%", "!%").replace("_", "!_")
    conditions = {
        "lower(id || ' ' || title || ' ' || cwd) LIKE ? ESCAPE '!'": f"%{escaped[:1000]}%",
        "runtime = ?": runtime and storable(runtime),
        "status = ?": status,
    }
    given = {sql: value for sql, value in conditions.items() if value}
    return await daemon.runtime.store.threads(
        " AND ".join(given), *given.values(), limit=limit, offset=offset
    )


@route("POST", "/threads", "admin")
async def create_thread(daemon: Daemon, body: api.NewThread = api.NewThread()) -> ThreadSummary:  # noqa: B008
    """Create a thread, or return the one that already has this id."""
    if body.cwd is not None and not (Path(body.cwd).is_absolute() and os.path.isdir(body.cwd)):  # noqa: PTH112
        raise InvalidError("cwd must be the absolute path of a folder on the daemon's machine.")
    await daemon.executors.look_up(body.agent)
    async with hold(daemon.runtime, body.agent, body.id, body.cwd or daemon.cwd) as live:
        pass
    return await get_thread(daemon, live.id)


@route("GET", "/threads/{id}", "read")
async def get_thread(daemon: Daemon, id: str) -> ThreadSummary:
    """Return one thread's summary."""
    if thread := await daemon.runtime.store.thread(id):
        return thread
    raise no_thread(id)


@route("DELETE", "/threads/{id}", "admin")
async def delete_thread(daemon: Daemon, id: str) -> api.Done:
    """Delete a thread that is not running, with its sub-agents' threads."""
    await daemon.runtime.threads.delete(id)
    return api.Done()


@route("POST", "/threads/{id}/messages", "admin")
async def send_message(
    daemon: Daemon, id: str, body: api.NewMessage, idempotency_key: str | None = None
) -> api.Sent:
    """Start a turn, or queue it behind the one that runs. It is on disk when this returns.

    A key that the thread has seen before adds nothing, and gives the same turn.
    """
    runtime, key = daemon.runtime, idempotency_key or body.idempotency_key or None
    async with runtime.threads.holding(id) as live:
        if live.state.is_own:
            await daemon.executors.look_up(live.state.created.agent)
            runtime.agents.check_model(live.state.created.agent, live.plugins, body.model)
        turn = await runtime.turns.send(
            live, body.content, info=body.info, model=body.model, confirm=body.confirm, key=key
        )
    return api.Sent(turn)


@route("GET", "/threads/{id}/messages", "read")
async def get_messages(
    daemon: Daemon,
    id: str,
    limit: Limit = 100,
    offset: Offset = 0,
    order: Order = "desc",
    include_silent: bool = False,
    max_depth: Depth = 0,
) -> MessagePage:
    """Return a page of messages, as `ThreadState.get_messages` does."""
    await get_thread(daemon, id)
    return await daemon.runtime.store.messages(id, limit, offset, order, include_silent, max_depth)


@route("GET", "/history", "read")
async def get_history(
    daemon: Daemon, thread: str | None = None, after: Cursor | None = None, limit: Limit = 500
) -> api.EventPage:
    """Return stored events in order: after a cursor, or else those of the last `limit` entries."""
    if thread is not None:
        await get_thread(daemon, thread)
    cursor = await daemon.feed.recent(thread, limit) if after is None else after
    events: list[Json] = []
    async for event in daemon.feed.history(thread, cursor):
        if after is not None and len(events) >= limit:
            return api.EventPage(tuple(events), cursor, True)
        events.append(event)
        cursor = event["cursor"]
    return api.EventPage(tuple(events), cursor, False)


@route("POST", "/threads/{id}/cancel", "admin")
async def cancel_turn(daemon: Daemon, id: str) -> api.Done:
    """Stop a thread's turn at once."""
    return api.Done(await daemon.runtime.turns.cancel(await daemon.runtime.threads.open(id)))


@route("POST", "/threads/{id}/compact", "admin")
async def compact_thread(daemon: Daemon, id: str) -> api.Done:
    """Summarise a thread's history."""
    await at_rest(await daemon.runtime.threads.open(id)).compact()
    return api.Done()


@route("GET", "/threads/{id}/effects", "read")
async def list_effects(daemon: Daemon, id: str) -> tuple[Effect, ...]:
    """List the effects that have not ended."""
    return await at_rest(await daemon.runtime.threads.open(id)).list_effects()


@route("POST", "/threads/{id}/effects", "admin")
async def schedule_effect(daemon: Daemon, id: str, body: api.NewEffect) -> api.Scheduled:
    """Schedule an effect that a plugin has registered."""
    thread = at_rest(await daemon.runtime.threads.open(id))
    return api.Scheduled(await thread.schedule_effect(body.name, body.args, body.delay_ms))


@route("DELETE", "/threads/{id}/effects/{effect}", "admin")
async def cancel_effect(daemon: Daemon, id: str, effect: str) -> api.Done:
    """Cancel an effect that has not started."""
    if not await at_rest(await daemon.runtime.threads.open(id)).cancel_effect(effect):
        raise NotFoundError(f"No effect {effect!r:.60} is waiting on this thread.")
    return api.Done()


@route("POST", "/threads/{id}/endpoints/{name}", "admin")
async def call_endpoint(daemon: Daemon, id: str, name: str, body: Json | None = None) -> ToolResult:
    """Call a plugin's endpoint on a thread, with the body as its arguments."""
    live = await daemon.runtime.threads.open(id)
    known = live.plugins.endpoints
    if name not in known:
        raise NotFoundError(f"No plugin has the endpoint {name!r:.100}. {suggest(name, known)}")
    known[name][0]._bind(body or {})
    return await call_registered(live, known[name], body or {})


@route("GET", "/approvals", "read")
async def list_approvals(daemon: Daemon) -> list[Approval]:
    """List the calls that wait for a person."""
    return await daemon.runtime.turns.approvals()


@route("POST", "/approvals/{id}", "approve")
async def answer_approval(daemon: Daemon, who: Principal, id: str, body: api.Reply) -> Approval:
    """Approve or deny a call. The journal records the token's name."""
    return await daemon.runtime.turns.answer(id, body.approved, who.name, checked_text(body.reason))


@route("POST", "/hooks/{client}", "hook")
async def answer_hook(daemon: Daemon, who: Principal, request: Request, client: ClientName) -> Json:
    """Answer a client's hook payload, which is the body, in that client's dialect.

    The clients fail open on an error status, so even a broken payload gets a 200 with a denial.
    """
    environ: Mapping[str, str] = os.environ
    # Nobody else may choose what programs we run.
    if who.name == "owner" or who.name.startswith(HTTP_HOOK_TOKEN):
        given = {name: request.headers.get(header) for header, name in FORWARDED.items()}
        if forwarded := {name: value for name, value in given.items() if value}:
            environ = {**os.environ, **forwarded}
    payload, answer = request.state.body, None
    if await daemon.upgrades.has_handed_over():  # The new packages may hold a new guard.
        relay = functools.partial(
            exchange, client, str(daemon.runtime.home), payload, encoded(environ)
        )
        with contextlib.suppress(OSError, ValueError):
            answer = (await daemon.runtime.workers.submit(relay)).decode()
    answer = answer or await daemon.sessions.answer(client, payload, environ)
    return Response(answer if answer[:1] == "{" else "{}", media_type="application/json")  # type: ignore[return-value]


@route("POST", "/rulings/{client}", "hook")
async def make_ruling(
    daemon: Daemon, who: Principal, client: ClientName, body: HookRequest, home: str = "/"
) -> HookResponse:
    """Rule on a hook call for another machine's daemon, which has this one as its `central`."""
    daemon.upgrades.check()
    if not body.session:
        raise InvalidError("The body: session must not be empty.")
    return await daemon.sessions.rule(client, body, {**os.environ, "HOME": home}, remote=who.name)
