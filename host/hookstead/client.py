"""A typed client for the daemon's HTTP and WebSocket API."""

import asyncio
import contextlib
import json
import os
import uuid
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

import httpx
from attrs import evolve
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from hookstead_launcher.starting import running_daemon

from . import events as event_types
from ._plugins.config import default_home
from ._values import api
from ._values.api import AgentInfo, DaemonStatus, PluginInfo
from ._values.calls import Approval, ToolResult
from ._values.convert import replies, structure, wire
from ._values.data import EMPTY
from ._values.entries import ThreadSummary
from ._values.errors import HooksteadError, InvalidError, NotFoundError, StoreError
from ._values.events import Event
from ._values.ids import is_within
from ._values.images import Image, checked_images
from ._values.messages import MessagePage
from ._values.operations import Order
from ._values.sessions import Effect, TurnResult

__all__ = ["AgentInfo", "Client", "DaemonStatus", "PluginInfo", "ThreadSummary"]

T = TypeVar("T")
Json = Mapping[str, Any]

_ERRORS: Mapping[int, type[HooksteadError]] = {
    400: InvalidError,
    404: NotFoundError,
    503: StoreError,
}


def _error(status: int, body: bytes) -> HooksteadError:
    try:
        text = str(json.loads(body)["error"])
    except (ValueError, LookupError, TypeError):
        text = f"The daemon answered {status}."
    return _ERRORS.get(status, HooksteadError)(text)


def _path(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='~:')}" for part in parts)


class Client:
    """A connection to a daemon. Use it with `async with`.

    `Client()` talks to this home's daemon, as its owner. `Client(url, token)` talks to any other,
    and takes the token from `HOOKSTEAD_TOKEN` if none is given. It never uses a proxy.

    A 400 raises `InvalidError`, a 404 `NotFoundError` and a 503 `StoreError`. Any other failure
    raises their base class, `HooksteadError`.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        local = running_daemon(default_home()) or {}
        if not (url := url or local.get("url")):
            raise HooksteadError(
                "No daemon runs for this home. Start `hookstead serve`, or give a URL."
            )
        # The owner's token is never sent to any other address.
        own = local.get("token") if url.rstrip("/") == local.get("url") else None
        self._url = url.rstrip("/")
        self._headers = {
            "Authorization": f"Bearer {token or own or os.environ.get('HOOKSTEAD_TOKEN', '-')}"
        }
        self._http = httpx.AsyncClient(
            base_url=self._url,
            headers=self._headers,
            timeout=httpx.Timeout(600, connect=10),
            trust_env=False,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def _call(
        self, kind: type[T], method: str, path: str, body: Any = None, **query: Any
    ) -> T:
        return structure((await self._request(method, path, body, **query)).json(), kind, replies)

    async def _request(
        self, method: str, path: str, body: Any = None, **query: Any
    ) -> httpx.Response:
        params = {name: value for name, value in query.items() if value is not None}
        is_raw = body is None or isinstance(body, bytes)
        content = body if is_raw else json.dumps(wire.unstructure(body))
        # A daemon that hands over closes its connections, so ask again where that can do no harm.
        may_repeat = method == "GET" or isinstance(body, api.NewMessage | api.NewThread | bytes)
        for attempts_left in (2, 1, 0):
            try:
                response = await self._http.request(
                    method, path, content=content, params=params, follow_redirects="cwd" in params
                )
                break
            except httpx.TransportError as error:
                if not (attempts_left and (may_repeat or isinstance(error, httpx.ConnectError))):
                    cause = type(error).__name__
                    raise HooksteadError(
                        f"Cannot reach the daemon at {self._url}: {cause}."
                    ) from None
                await asyncio.sleep(0.1)
        if not response.is_success:
            raise _error(response.status_code, response.content)
        return response

    async def status(self, cwd: str | None = None) -> DaemonStatus:
        """Return the daemon's state and problems. `cwd` adds those of that folder's project."""
        return await self._call(DaemonStatus, "GET", "/status", cwd=cwd)

    async def agents(self) -> list[AgentInfo]:
        """List the agents, including those of remote executors."""
        return await self._call(list[AgentInfo], "GET", "/agents")

    async def manifest(self, agent: str) -> dict[str, Any]:
        """Return an agent's manifest, as JSON data."""
        return await self._call(dict[str, Any], "GET", _path("agents", agent, "manifest"))

    async def plugins(self, cwd: str | None = None) -> list[PluginInfo]:
        """List the plugins for `cwd`, a folder on the daemon's machine, or else for its own."""
        return await self._call(list[PluginInfo], "GET", "/plugins", cwd=cwd)

    async def threads(
        self, search: str = "", limit: int = 100, offset: int = 0
    ) -> list[ThreadSummary]:
        """List threads, the most recently active first.

        `search` looks in ids, titles and folders.
        """
        return await self._call(
            list[ThreadSummary], "GET", "/threads", search=search, limit=limit, offset=offset
        )

    async def thread(self, id: str) -> ThreadSummary:
        """Return one thread's summary."""
        return await self._call(ThreadSummary, "GET", _path("threads", id))

    async def create_thread(
        self, agent: str = "default", *, id: str | None = None, cwd: str | None = None
    ) -> ThreadSummary:
        """Create a thread, or return the one that already has this id.

        `cwd` is the absolute path of a folder on the daemon's machine.
        """
        return await self._call(
            ThreadSummary,
            "POST",
            "/threads",
            api.NewThread(agent=agent, id=id or uuid.uuid4().hex[:12], cwd=cwd),
        )

    async def delete_thread(self, id: str) -> None:
        """Delete a thread that is not running, with its sub-agents' threads."""
        await self._call(api.Done, "DELETE", _path("threads", id))

    async def send(
        self,
        thread: str,
        content: str,
        *,
        images: Iterable[Image] = (),
        info: Json = EMPTY,
        model: str | None = None,
        confirm: bool = True,
        idempotency_key: str | None = None,
    ) -> str:
        """Start or queue a turn, and return its id once the message is stored.

        It uploads `images` first. `confirm=False` skips the tools' own confirmations, but never a
        plugin's `Ask`. A repeat with the same `idempotency_key` adds nothing, and returns the same
        id.
        """
        for image in (images := checked_images(images)):
            await self._request("POST", _path("threads", thread, "images"), image.data)
        message = api.NewMessage(
            content=content,
            images=tuple(image.id for image in images),
            info=info,
            model=model,
            confirm=confirm,
            idempotency_key=idempotency_key or str(uuid.uuid4()),
        )
        return (
            await self._call(api.Sent, "POST", _path("threads", thread, "messages"), message)
        ).turn

    async def run(
        self,
        thread: str,
        content: str,
        *,
        images: Iterable[Image] = (),
        info: Json = EMPTY,
        model: str | None = None,
        confirm: bool = True,
    ) -> TurnResult:
        """Send a message as `send` does, and wait until its turn ends or waits for a person."""
        cursor = (await self._call(api.EventPage, "GET", "/history", thread=thread, limit=0)).cursor
        turn = await self.send(
            thread, content, images=images, info=info, model=model, confirm=confirm
        )
        behind = "The message is queued behind a turn that waits for approval."
        result = TurnResult(thread=thread, status="waiting", text=behind)
        async with contextlib.aclosing(self.events(thread, cursor=cursor)) as stream:
            async for event in stream:
                ended = event.read(event_types.TURN_ENDED)
                if ended and ended["turn"] == turn:
                    result = structure({**ended, "thread": thread}, TurnResult, replies)
                    break
                may_be_stuck = ended or event.type == event_types.SERVER_CONNECTED
                if may_be_stuck and await self._is_behind_approval(thread, turn):
                    break
        ours = [a for a in await self.approvals() if is_within(a.thread, thread)]
        return evolve(result, approvals=tuple(ours))

    async def _is_behind_approval(self, thread: str, turn: str) -> bool:
        if (await self.thread(thread)).status != "waiting":
            return False
        latest = (
            await self._call(api.EventPage, "GET", "/history", thread=thread, limit=100)
        ).events
        return not any(event.get("turn") == turn for event in latest)

    async def get_messages(
        self,
        thread: str,
        limit: int = 100,
        offset: int = 0,
        order: Order = "desc",
        include_silent: bool = False,
        max_depth: int = 0,
    ) -> MessagePage:
        """Return a page of a thread's messages, as `ThreadState.get_messages` does."""
        query = {"limit": limit, "offset": offset, "order": order}
        query |= {"includeSilent": include_silent, "maxDepth": max_depth}
        return await self._call(MessagePage, "GET", _path("threads", thread, "messages"), **query)

    async def image(self, thread: str, id: str) -> Image:
        """Return an image with its bytes, which those in messages and events lack."""
        response = await self._request("GET", _path("threads", thread, "images", id))
        return Image.from_bytes(response.content)

    async def cancel(self, thread: str) -> bool:
        """Stop a thread's turn at once. Return false if it had none."""
        return (await self._call(api.Done, "POST", _path("threads", thread, "cancel"))).done

    async def compact(self, thread: str) -> None:
        """Summarise a thread's history."""
        await self._call(api.Done, "POST", _path("threads", thread, "compact"))

    async def approvals(self) -> list[Approval]:
        """List the calls that wait for a person, the oldest first."""
        return await self._call(list[Approval], "GET", "/approvals")

    async def approve(
        self, id: str, *, remember: Literal["session", "always"] | None = None
    ) -> Approval:
        """Let a waiting call run. With `remember`, the same call is not asked about again."""
        # An earlier daemon refuses a key that it does not know.
        reply = {"approved": True} | ({"remember": remember} if remember else {})
        return await self._call(Approval, "POST", _path("approvals", id), reply)

    async def deny(self, id: str, reason: str = "") -> Approval:
        """Refuse a waiting call. The model is told the reason."""
        reply = {"approved": False, "reason": reason}
        return await self._call(Approval, "POST", _path("approvals", id), reply)

    async def list_effects(self, thread: str) -> list[Effect]:
        """List a thread's effects that have not ended."""
        return await self._call(list[Effect], "GET", _path("threads", thread, "effects"))

    async def schedule_effect(
        self, thread: str, name: str, args: Json = EMPTY, delay_ms: int = 0
    ) -> str:
        """Schedule an effect that a plugin has registered, and return its id."""
        effect = api.NewEffect(name=name, args=args, delay_ms=delay_ms)
        return (
            await self._call(api.Scheduled, "POST", _path("threads", thread, "effects"), effect)
        ).id

    async def cancel_effect(self, thread: str, id: str) -> None:
        """Cancel an effect that has not started."""
        await self._call(api.Done, "DELETE", _path("threads", thread, "effects", id))

    async def call_endpoint(self, thread: str, name: str, args: Json = EMPTY) -> ToolResult:
        """Call a plugin's endpoint on a thread."""
        return await self._call(
            ToolResult, "POST", _path("threads", thread, "endpoints", name), args
        )

    async def events(
        self, thread: str | None = None, *, cursor: int | None = None
    ) -> AsyncGenerator[Event, None]:
        """Yield the events of one thread, or of all. It reconnects, and misses no stored event.

        By default it starts from now; a `cursor` of 0 starts from the beginning. Each stored event
        has its own in `event.data["cursor"]`.
        """
        address = self._url.replace("http", "ws", 1) + _path(
            *(("threads", thread) if thread else ()), "events"
        )
        pause = 0.05
        while True:
            url = address if cursor is None else f"{address}?cursor={cursor}"
            try:
                async with connect(
                    url, additional_headers=self._headers, max_size=None, proxy=None
                ) as socket:
                    async for text in socket:
                        data, pause = json.loads(text), 0.05
                        cursor = data.get("cursor", cursor)
                        kind, source, time = (
                            data.pop(key) for key in ("type", "thread", "timestamp")
                        )
                        yield Event(kind, data, thread=source, timestamp=time)
            except InvalidStatus as error:
                if error.response.status_code < 429:
                    raise _error(error.response.status_code, bytes(error.response.body)) from None
            except (OSError, WebSocketException, TimeoutError):
                pass
            await asyncio.sleep(pause := min(pause * 2, 5))
