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
from ..._stores.call_log import CallLog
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
from ..hook_socket import encode_environ
from ..lifecycle.environments import Environment
from ..lifecycle.upgrades import Upgrades
from ..members import Members
from ..pause_watcher import PauseWatcher
from ..telemetry.counts import HookTimes
from ..telemetry.metrics import Metrics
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
    """Return the OpenAPI 3.1 document, which has the schema of every body and response."""
    return openapi([*(await plugins.get(None)).clients])


@route("GET", "/metrics", "read", "text/plain")
async def get_metrics(metrics: Metrics) -> Response:
    """Return metrics in Prometheus's text format. On Linux the usual `process_*` ones come too.

    - `hookstead_turns_total`, by `status`: turns that ended or began to wait.
    - `hookstead_tool_calls_total`, by `status`: calls that ended.
    - `hookstead_tokens_total`, by `kind`: model tokens, `input` and `output`.
    - `hookstead_hook_answers_total`, by `plugin` and `answer`: hooks' answers and failures.
    - `hookstead_hook_seconds`, by `plugin` and `point`: a histogram of hooks that ran in the
      daemon.
    - `hookstead_dropped_events_total`, by `plugin`: events that an observer was too slow for.
    - `hookstead_running`: turns and effects in flight.
    - `hookstead_listeners`: WebSocket listeners.
    """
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
    """Say what the daemon is doing, and what is wrong.

    `problems` lists all that weakens the policy, in the host and in the projects that the daemon
    has loaded. `cwd`, a folder on the daemon's machine, adds that folder's project, and says if it
    is not trusted. `environment` is the path of the Python environment that the daemon runs from.
    """
    pause_watcher.check()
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
    """List the plugins for `cwd`, or for the daemon's own folder, with their latest hook times.

    A plugin that is set aside has the status `failed`, and one that is paused has the mode
    `shadow`. `error` says why a plugin has failed or is not trusted. `offers` names the kinds of
    things that it registers, such as `capabilities` or `masks`.
    """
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
    """List threads, the most recently active first.

    `search` finds words, in any order and case, in ids, titles and folders.
    """
    return await store.threads(search, runtime, status, limit=limit, offset=offset)


@route("POST", "/threads", "admin")
async def create_thread(
    info: DaemonInfo,
    store: Store,
    threads: Threads,
    executors: RemoteExecutors,
    body: api.NewThread = api.NewThread(),  # noqa: B008
) -> ThreadSummary:
    """Create a thread, or return the one that already has this id.

    An id is up to 128 letters, digits and `_.:-`, and starts with a letter or a digit. Without a
    `cwd`, the thread works in the daemon's folder. For a daemon that was started on demand, that is
    the user's home folder.
    """
    if body.cwd is not None and not (Path(body.cwd).is_absolute() and os.path.isdir(body.cwd)):  # noqa: PTH112
        raise InvalidError("cwd must be the absolute path of a folder on the daemon's machine.")
    await executors.look_up(body.agent)
    async with threads.named(body.id) as live:
        await threads.enter(live, body.agent, body.cwd or info.cwd)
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
    """Start a turn, or queue it behind the one that runs.

    This returns when the message is stored, not when its turn ends. `images` takes the ids of
    images that were uploaded to this thread. `confirm: false` skips the tools' own confirmations,
    but never a plugin's `Ask`.

    An idempotency key, in the body or the header, is good for the life of the thread. A repeat adds
    nothing and gives the same turn, whatever its content.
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
    """Return a page of messages, by default the newest first."""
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
    """Stop a thread's turn at once. `done` is false if it had none.

    Text that was already streamed is kept, as far as `step.after` and the message hooks pass it
    within 3 seconds.
    """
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
    return await CallLog(store).waiting(approvals, await store.get_records(DEADLINE))


@route("POST", "/approvals/{id}", "approve")
async def answer_approval(turns: Turns, who: Principal, id: str, body: api.Reply) -> Approval:
    """Approve or deny a call. The journal records the token's name.

    With `remember`, the same call is not asked about again, in that session or at all.
    """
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

    A client lets a call run when its hook gets an error status. So this route has no rate limit,
    and answers even a broken or oversized payload with a 200 and a denial.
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
        relay = functools.partial(
            exchange, client, str(plugins.home), payload, encode_environ(environ)
        )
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
