"""The HTTP routes."""

import contextlib
import functools
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from attrs import frozen
from prometheus_client import generate_latest
from starlette.requests import Request
from starlette.responses import Response

from hookstead_launcher import VERSION, exchange

from ..._clients.handler import RequestHandler
from ..._clients.install import find_client, http_token_prefix
from ..._clients.json_settings import FORWARDED
from ..._plugins.cache import PluginCache
from ..._runtime.agents import Agents
from ..._runtime.driver import Driver
from ..._runtime.invocations import Invoker
from ..._runtime.notices import Notices
from ..._runtime.threads import Threads
from ..._runtime.turns import Turns
from ..._stores.store import DEADLINE, Store
from ..._values import api
from ..._values.calls import Approval, ToolCall, ToolResult
from ..._values.data import checked_text
from ..._values.entries import ThreadSummary
from ..._values.errors import InvalidError, NotFoundError, no_thread, suggest
from ..._values.features import Feature
from ..._values.ids import new_id
from ..._values.images import Image, check_count
from ..._values.messages import MessagePage
from ..._values.operations import MAX_PAGE, GetMessages, Order
from ..._values.requests import HookRequest, HookResponse
from ..._values.sessions import Effect
from ..executors.pool import RemoteExecutors
from ..hook_socket import encoded
from ..lifecycle.environments import Environment
from ..lifecycle.upgrades import Upgrades
from ..members import Members
from ..pause_watcher import PauseWatcher
from ..telemetry.metrics import HookTimes, Metrics
from ..tokens import Principal
from .feed import Feed
from .openapi import openapi
from .routing import route

Limit = Annotated[int, range(MAX_PAGE + 1)]
Offset = Annotated[int, range(2**31)]
Depth = Annotated[int, range(101)]
Cursor = Annotated[int, range(2**53)]
Json = Mapping[str, Any]


@frozen
class DaemonInfo:
    cwd: str
    """The folder of the threads that name none."""
    started: float


@route("GET", "/health", None)
async def health() -> api.Health:
    """Say that the daemon is up."""
    return api.Health()


@route("GET", "/openapi.json", "read")
async def get_openapi(plugins: PluginCache) -> Json:
    """Return this document."""
    return openapi([*(await plugins.get(None)).clients])


@route("GET", "/metrics", "read", "text/plain")
async def get_metrics(metrics: Metrics) -> Response:
    """Return Prometheus metrics."""
    return Response(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")


@route("GET", "/status", "read")
async def get_status(
    info: DaemonInfo,
    notices: Notices,
    driver: Driver,
    executors: RemoteExecutors,
    pause_watcher: PauseWatcher,
    cwd: str | None = None,
) -> api.DaemonStatus:
    """Say what the daemon is doing, and what is wrong. `cwd` adds that folder's project."""
    pause_watcher.look()
    return api.DaemonStatus(
        version=VERSION,
        pid=os.getpid(),
        started=info.started,
        running=len(driver.tasks),
        executors=tuple(executors.names),
        problems=tuple(await notices.problems(cwd or info.cwd)),
        environment=sys.prefix,
    )


@route("GET", "/agents", "read")
async def list_agents(
    info: DaemonInfo, plugins: PluginCache, agents: Agents
) -> list[api.AgentInfo]:
    """List the agents, those of remote executors too."""
    local = (await plugins.get(info.cwd)).agents
    return [
        api.AgentInfo(id=id, description=agent.description, remote=False)
        for id, (agent, _) in local.items()
    ] + [
        api.AgentInfo(id=id, description=executor.resolved.manifest.description, remote=True)
        for id, executor in agents.remote.items()
        if id not in local
    ]


@route("GET", "/agents/{id}/manifest", "read")
async def get_manifest(info: DaemonInfo, plugins: PluginCache, agents: Agents, id: str) -> Json:
    """Return an agent's manifest."""
    return agents.find(id, await plugins.get(info.cwd)).manifest.to_json()


@route("GET", "/plugins", "read")
async def list_plugins(
    info: DaemonInfo,
    plugins: PluginCache,
    invoker: Invoker,
    times: HookTimes,
    cwd: str | None = None,
) -> list[api.PluginInfo]:
    """List the plugins in force, in `cwd` if given, with the times of their latest hook calls."""
    loaded = await plugins.get(cwd or info.cwd)
    paused = {
        p.name
        for p in loaded.plugins
        if p.deciding_points and invoker.pauses.covers(loaded, p.name)
    }
    return [
        api.PluginInfo(
            **plugin.to_json(),
            mode="shadow" if plugin.name in paused else plugin.policy.mode,
            latency_ms=tuple(times.latency(plugin)),
            offers=tuple(plugin.offers),
        )
        for plugin in loaded.plugins
    ]


@route("GET", "/clients", "read")
async def list_clients(plugins: PluginCache) -> list[api.ClientInfo]:
    """List the coding clients that have an adapter."""
    return [
        api.ClientInfo(name=name, title=client.title, asks=Feature.ASK in client.supports)
        for name, client in (await plugins.get(None)).clients.items()
    ]


@route("GET", "/threads", "read")
async def list_threads(
    store: Store,
    search: str = "",
    runtime: str | None = None,
    status: Literal["idle", "running", "waiting"] | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[ThreadSummary]:
    """List threads, the most recently active first. `search` looks in ids, titles and folders."""
    return await store.threads(search, runtime, status, limit=limit, offset=offset)


@route("POST", "/threads", "admin")
async def create_thread(
    info: DaemonInfo,
    store: Store,
    threads: Threads,
    executors: RemoteExecutors,
    body: api.NewThread = api.NewThread(),  # noqa: B008
) -> ThreadSummary:
    """Create a thread, or return the one that already has this id."""
    if body.cwd is not None and not (Path(body.cwd).is_absolute() and os.path.isdir(body.cwd)):  # noqa: PTH112
        raise InvalidError("cwd must be the absolute path of a folder on the daemon's machine.")
    await executors.look_up(body.agent)
    async with threads.hold_own(body.agent, body.id, body.cwd or info.cwd) as live:
        pass
    return await get_thread(store, live.id)


@route("GET", "/threads/{id}", "read")
async def get_thread(store: Store, id: str) -> ThreadSummary:
    """Return one thread's summary."""
    if thread := await store.thread(id):
        return thread
    raise no_thread(id)


@route("DELETE", "/threads/{id}", "admin")
async def delete_thread(threads: Threads, id: str) -> api.Done:
    """Delete a thread that is not running, with its sub-agents' threads."""
    await threads.delete(id)
    return api.Done()


@route("POST", "/threads/{id}/messages", "admin")
async def send_message(
    threads: Threads,
    agents: Agents,
    turns: Turns,
    executors: RemoteExecutors,
    store: Store,
    id: str,
    body: api.NewMessage,
    idempotency_key: str | None = None,
) -> api.Sent:
    """Start a turn, or queue it behind the one that runs. It is on disk when this returns.

    A key that the thread has seen before adds nothing, and gives the same turn.
    """
    key = idempotency_key or body.idempotency_key or None
    check_count(len(body.images))
    images = [await store.image(id, image) for image in body.images]
    async with threads.holding(id) as live:
        if live.state.is_own:
            await executors.look_up(live.state.created.agent)
            agents.check_model(live.state.created.agent, live.plugins, body.model)
        turn = await turns.send(
            live,
            body.content,
            images=images,
            info=body.info,
            model=body.model,
            confirm=body.confirm,
            key=key,
        )
    return api.Sent(turn)


@route("GET", "/threads/{id}/messages", "read")
async def get_messages(
    store: Store,
    id: str,
    limit: Limit = 100,
    offset: Offset = 0,
    order: Order = "desc",
    include_silent: bool = False,
    max_depth: Depth = 0,
) -> MessagePage:
    """Return a page of messages, as `ThreadState.get_messages` does."""
    await get_thread(store, id)
    return await store.messages(id, GetMessages(limit, offset, order, include_silent, max_depth))


@route("POST", "/threads/{id}/images", "admin")
async def upload_image(store: Store, id: str, body: bytes) -> Image:
    """Store the body, a PNG, JPEG, GIF or WebP, so that a message can name it by its id."""
    await get_thread(store, id)
    await store.put_image(id, image := Image.from_bytes(body))
    return image


@route("GET", "/threads/{id}/images/{image}", "read", "image/*")
async def get_image(store: Store, id: str, image: str) -> Response:
    """Return one of a thread's images."""
    found = await store.image(id, image)
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return Response(found.data, headers=headers, media_type=found.media_type)


@route("GET", "/history", "read")
async def get_history(
    store: Store,
    feed: Feed,
    thread: str | None = None,
    after: Cursor | None = None,
    limit: Limit = 500,
) -> api.EventPage:
    """Return stored events in order: after a cursor, or else those of the last `limit` entries."""
    if thread is not None:
        await get_thread(store, thread)
    cursor = await feed.recent(thread, limit) if after is None else after
    events: list[Json] = []
    async for event in feed.history(thread, cursor):
        if after is not None and len(events) >= limit:
            return api.EventPage(tuple(events), cursor, True)
        events.append(event)
        cursor = event["cursor"]
    return api.EventPage(tuple(events), cursor, False)


@route("POST", "/threads/{id}/cancel", "admin")
async def cancel_turn(threads: Threads, turns: Turns, id: str) -> api.Done:
    """Stop a thread's turn at once."""
    return api.Done(await turns.cancel(await threads.open(id)))


@route("POST", "/threads/{id}/compact", "admin")
async def compact_thread(threads: Threads, invoker: Invoker, id: str) -> api.Done:
    """Summarise a thread's history."""
    await invoker.at_rest(await threads.open(id)).compact()
    return api.Done()


@route("GET", "/threads/{id}/effects", "read")
async def list_effects(threads: Threads, invoker: Invoker, id: str) -> tuple[Effect, ...]:
    """List the effects that have not ended."""
    return await invoker.at_rest(await threads.open(id)).list_effects()


@route("POST", "/threads/{id}/effects", "admin")
async def schedule_effect(
    threads: Threads, invoker: Invoker, id: str, body: api.NewEffect
) -> api.Scheduled:
    """Schedule an effect that a plugin has registered."""
    thread = invoker.at_rest(await threads.open(id))
    return api.Scheduled(await thread.schedule_effect(body.name, body.args, body.delay_ms))


@route("DELETE", "/threads/{id}/effects/{effect}", "admin")
async def cancel_effect(threads: Threads, invoker: Invoker, id: str, effect: str) -> api.Done:
    """Cancel an effect that has not started."""
    if not await invoker.at_rest(await threads.open(id)).cancel_effect(effect):
        raise NotFoundError(f"No effect {effect!r:.60} is waiting on this thread.")
    return api.Done()


@route("POST", "/threads/{id}/endpoints/{name}", "admin")
async def call_endpoint(
    threads: Threads, invoker: Invoker, id: str, name: str, body: Json | None = None
) -> ToolResult:
    """Call a plugin's endpoint on a thread, with the body as its arguments."""
    live = await threads.open(id)
    known = live.plugins.endpoints
    if name not in known:
        raise NotFoundError(f"No plugin has the endpoint {name!r:.100}. {suggest(name, known)}")
    known[name][0]._bind(body or {})
    return await invoker.call(live, known[name], ToolCall(new_id(), name, body or {}))


@route("GET", "/approvals", "read")
async def list_approvals(
    store: Store, turns: Turns, thread: str | None = None
) -> list[api.WaitingCall]:
    """List the calls that wait for a person, the oldest question first.

    With `thread`, only those of that thread and its sub-agents.
    """
    approvals = await turns.approvals(thread)
    return await store.calls.waiting(approvals, await store.get_records(DEADLINE))


@route("POST", "/approvals/{id}", "approve")
async def answer_approval(turns: Turns, who: Principal, id: str, body: api.Reply) -> Approval:
    """Approve or deny a call. The journal records the token's name."""
    return await turns.answer(id, body.approved, who.name, checked_text(body.reason), body.remember)


@route("POST", "/hooks/{client}", "hook")
async def answer_hook(
    plugins: PluginCache,
    invoker: Invoker,
    handler: RequestHandler,
    upgrades: Upgrades,
    who: Principal,
    request: Request,
    client: str,
) -> Json:
    """Answer a client's hook payload, which is the body, in that client's own form.

    The clients fail open on an error status, so even a broken payload gets a 200 with a denial.
    """
    adapter = find_client((await plugins.get(None)).clients, client)
    environ: Mapping[str, str] = os.environ
    # A forwarded PATH decides which programs plugins run, so take it only from this user's tokens.
    if who.name == "owner" or who.name.startswith(http_token_prefix(client)):
        given = {name: request.headers.get(header) for header, name in FORWARDED.items()}
        if forwarded := {name: value for name, value in given.items() if value}:
            environ = {**os.environ, **forwarded}
    payload, answer = request.state.body, None
    if await upgrades.has_handed_over(Environment.of_http_hooks(plugins.home)):
        # The successor's packages may hold another guard.
        relay = functools.partial(exchange, client, str(plugins.home), payload, encoded(environ))
        with contextlib.suppress(OSError, ValueError):
            answer = (await invoker.workers.submit(relay)).decode()
    answer = answer or await handler.answer(adapter, payload, environ)
    return Response(answer if answer[:1] == "{" else "{}", media_type="application/json")  # type: ignore[return-value]


@route("POST", "/rulings/{client}", "hook")
async def make_ruling(
    members: Members,
    upgrades: Upgrades,
    who: Principal,
    client: str,
    body: HookRequest,
    home: str = "/",
    runtime: str | None = None,
    dry: bool = False,
) -> HookResponse:
    """Answer a hook request for another machine's host, which has this daemon as its `central`.

    For an own agent or an app, `client` is `hookstead`, and `runtime` names it. With `dry`, nothing
    is stored, and nobody is asked.
    """
    upgrades.check()
    if not body.session:
        raise InvalidError("The body: session must not be empty.")
    profile, environ = await members.profile(client, runtime), {**os.environ, "HOME": home}
    return await (members.answer_dry if dry else members.answer)(profile, body, environ, who.name)
