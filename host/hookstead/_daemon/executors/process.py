"""`hookstead executor`: serving this environment's agents to a daemon."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException

from ..._hooks.dispatch import dispatch
from ..._hooks.points import find_point
from ..._hooks.workers import Workers
from ..._plugins.plugin_set import DEFAULT_AGENT, PluginSet
from ..._runtime.executors import LocalExecutor
from ..._runtime.ports import check_sides, check_use
from ..._runtime.thread_state import ThreadState
from ..._values.calls import ToolCall
from ..._values.convert import structure, wire
from ..._values.data import freeze
from ..._values.errors import HooksteadError, InvalidError, describe
from ..._values.manifests import SCHEMA_VERSION
from ..._values.messages import Message
from ..._values.sessions import Session
from . import protocol as leases
from .protocol import Json


class ExecutorProcess:
    def __init__(self, plugins: PluginSet, name: str, home: Path, log: Any) -> None:
        self.plugins, self.name, self.home, self.log = plugins, name, home, log
        self.workers = Workers()
        # The daemon has a `default` of its own, so this one goes by the executor's name.
        names = {name if id == DEFAULT_AGENT else id: id for id in plugins.agents}
        self.agents = {name: LocalExecutor(plugins.resolved(id)) for name, id in names.items()}

    def hello(self) -> str:
        agents = []
        for name, executor in self.agents.items():
            resolved, chains = executor.resolved, self.plugins.chains(executor.resolved)
            wanting = [
                point for point, hooks in chains.items() if any("thread" in h.own for h in hooks)
            ]
            wanting += [
                name for name, (tool, _) in resolved.tools.items() if "thread" in tool._given
            ]
            manifest = evolve(resolved.manifest, agent=name).to_json()
            agents.append({"manifest": manifest, "points": [*chains], "wantsThread": wanting})
        hello = {"type": "hello", "name": self.name, "schemaVersion": SCHEMA_VERSION}
        return json.dumps(hello | {"agents": agents})

    async def serve(self, url: str, token: str) -> None:
        """Serve one daemon. When it hands over, serve its successor too, while it drains."""
        connections: set[asyncio.Task[None]] = set()
        try:
            while True:
                moved = asyncio.Event()
                serving = asyncio.create_task(self._stay_connected(url, token, moved))
                waiting = asyncio.create_task(moved.wait())
                connections.add(serving)
                serving.add_done_callback(connections.discard)
                try:
                    await asyncio.wait([serving, waiting], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    waiting.cancel()
                if serving.done():
                    serving.result()
        finally:
            for task in connections:
                task.cancel()
            await asyncio.gather(*connections, return_exceptions=True)

    async def _stay_connected(self, url: str, token: str, moved: asyncio.Event) -> None:
        address, pause = url.replace("http", "ws", 1).rstrip("/") + "/executors", 0.1
        headers = {"Authorization": f"Bearer {token}"}
        while not moved.is_set():
            try:
                async with connect(
                    address, additional_headers=headers, max_size=None, compression=None, proxy=None
                ) as socket:
                    pause = 0.1
                    await _Connection(self, socket, url, moved).run()
            except (InvalidURI, ValueError):
                raise InvalidError(
                    f"{url!r} is not a daemon's URL, such as http://HOST:PORT."
                ) from None
            except InvalidStatus as error:
                if error.response.status_code < 429:
                    reason = bytes(error.response.body).decode(errors="replace")
                    raise HooksteadError(
                        f"The daemon refused this executor: {reason or error}"
                    ) from None
            except (OSError, WebSocketException, TimeoutError) as error:
                if pause == 0.1 and not moved.is_set():
                    self.log.warning(
                        f"No connection to {url} ({error}). Trying again until there is."
                    )
            await asyncio.sleep(pause := min(pause * 2, 2))


class _Connection:
    def __init__(
        self, process: ExecutorProcess, socket: Any, url: str, moved: asyncio.Event
    ) -> None:
        self._moved = moved
        self.process, self._socket, self._url = process, socket, url
        self.loop = asyncio.get_running_loop()
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._tasks: dict[object, asyncio.Task[None]] = {}
        self._requests: dict[int, asyncio.Future[Json]] = {}
        self._numbers = itertools.count(1)

    def send(self, **message: Any) -> None:
        """Send from any thread, in order."""
        self.loop.call_soon_threadsafe(self._outbox.put_nowait, json.dumps(message))

    async def request(self, **message: Any) -> Json:
        number = next(self._numbers)
        self._requests[number] = self.loop.create_future()
        self.send(request=number, **message)
        try:
            return await self._requests[number]
        finally:
            del self._requests[number]

    async def run(self) -> None:
        await self._socket.send(self.process.hello())
        try:
            async for text in self._socket:
                self._take(json.loads(text))
        finally:
            tasks: list[asyncio.Future[Any]] = [*self._tasks.values(), *self._requests.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, key: object, work: Any) -> None:
        self._tasks[key] = self.loop.create_task(work)
        self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key, None))

    def _take(self, message: Json) -> None:
        log, waiting = self.process.log, self._requests.get(message.get("request") or 0)
        match message["type"]:
            case "welcome":
                self._start("writer", self._write(message["lease"] / 3))
                served = sorted(self.process.agents.keys() - {*message["shadowed"]})
                log.info(f"Serving {', '.join(served) or 'nothing'} to {self._url}.")
                for name in message["shadowed"]:
                    log.warning(f"The daemon has an agent {name!r} of its own, and uses that.")
            case "moved":
                self._moved.set()
            case "rejected":
                raise HooksteadError(f"The daemon refused this executor: {message['reason']}")
            case "action":
                self._start(message["lease"], self._perform(message))
            case "cancel" if message["lease"] in self._tasks:
                self._tasks[message["lease"]].cancel()
            case "reply" | "refused" if waiting and not waiting.done():
                waiting.set_result(message)
            case "refused":
                log.warning(f"The daemon refused an answer: {message['reason']}")

    async def _write(self, renew_every: float) -> None:
        with contextlib.suppress(WebSocketException):
            while True:
                text = '{"type": "renew"}'
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(renew_every):
                        text = await self._outbox.get()
                await self._socket.send(text)

    async def _perform(self, offer: Json) -> None:
        value: Any = None
        try:
            executor = self.process.agents[offer["agent"]]
            if offer["kind"] == "output":
                await executor.check_output(offer["data"])
            elif offer["kind"] == "tool":
                call = structure(offer["call"], ToolCall, wire)
                caller = _RemoteAction(self, offer, executor, call.name)
                value = wire.unstructure(await executor.run_tool(call, offer["shellEnv"], caller))
            else:
                value = await self._run_hooks(offer, executor)
            self.send(type="result", lease=offer["lease"], value=value)
        except Exception as error:
            self.send(type="error", lease=offer["lease"], reason=describe(error))

    async def _run_hooks(self, offer: Json, executor: LocalExecutor) -> Json:
        point = find_point(offer["at"], offer["scope"])
        caller = _RemoteAction(self, offer, executor)
        args = leases.load_arguments(offer["args"]) | dict(caller.given())
        if point.name == "turn.after":
            args["output"] = executor.typed_output(args["output"])
        hooks = self.process.plugins.chains(executor.resolved).get(point.name, ())
        return leases.dump_outcome(await dispatch(point, hooks, args, caller, final=offer["final"]))


class _RemoteAction:
    meter = None

    def __init__(
        self, connection: _Connection, offer: Json, executor: LocalExecutor, tool: str | None = None
    ) -> None:
        self.connection, self.offer, self.tool = connection, offer, tool
        self.manifest, self.workers = executor.resolved.manifest, connection.process.workers
        self.typed_output = executor.typed_output
        self.state: Json = freeze(offer["state"])
        self.history = structure(offer["history"], tuple[Message, ...], wire)
        # A thread's folder is a path on the daemon's machine. Tools here work where they are.
        self.session = Session(**{**offer["session"], "cwd": str(Path.cwd())})

    def open(self, plugin: str, nth: str) -> tuple[ThreadState, "_RemotePort"]:
        port = _RemotePort(
            self, {"type": "thread", "lease": self.offer["lease"], "plugin": plugin, "nth": nth}
        )
        return ThreadState(port), port

    def log(self, plugin: str) -> Any:
        return self.connection.process.log.bind(plugin=plugin, session=self.session.id)

    def view(self, call: ToolCall) -> ToolCall:
        tool = self.manifest.tools.get(call.name)
        return tool.view(call, self.offer["session"]["cwd"]) if tool else call

    def given(self) -> Mapping[str, Any]:
        return {"session": self.session, "home": self.connection.process.home}


class _RemotePort:
    def __init__(self, action: _RemoteAction, address: Json) -> None:
        self._action, self._address = action, address
        self._send: Callable[..., None] = action.connection.send
        self.id, self.loop = action.session.id, action.connection.loop
        self._is_open, self._has_told = True, False

    def close(self, *, keep: bool) -> None:
        self._is_open = False
        if self._has_told:
            self._send(**self._address, operation="close", keep=keep)

    def state(self) -> Json:
        return self._action.state

    def step_count(self) -> int | None:
        count: int | None = self._action.offer["stepCount"]
        return count

    def message_history(self) -> tuple[Message, ...]:
        return self._action.history

    def _check_open(self) -> None:
        if not self._is_open:
            raise HooksteadError("This hook or tool has ended, so its thread is out of reach.")

    def tell(self, operation: str, /, **args: Any) -> None:
        """A plain call makes no round trip, so it is checked here as the daemon will check it."""
        action = self._action
        self._check_open()
        if operation == "queue_tool":
            check_use(action.manifest, action.tool, args["name"], action.offer["depth"])
        elif operation == "force_turn":
            check_sides(action.manifest)
        self._has_told = True
        self._send(**self._address, operation=operation, args=args)

    async def ask(self, operation: str, /, **args: Any) -> Any:
        self._check_open()
        action, sent = self._action, leases.dump_arguments(args)
        reply = await action.connection.request(**self._address, operation=operation, args=sent)
        if reply["type"] == "refused":
            raise HooksteadError(reply["reason"])
        if "error" in reply:
            raise leases.load_error(reply["error"])
        value = structure(reply["value"], leases.THREAD_RESULTS[operation], wire)
        action.state = freeze(reply["state"])
        if isinstance(value, Message) and value not in action.history:
            action.history += (value,)
        return value
