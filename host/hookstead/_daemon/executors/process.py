"""`hookstead executor`: serving this environment's agents to a daemon."""

import asyncio
import contextlib
import itertools
from pathlib import Path
from typing import Any, TypeVar, cast

from attrs import evolve
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException

from ..._authoring.clients import locate
from ..._hooks.dispatch import dispatch
from ..._hooks.points import find_point
from ..._hooks.workers import Workers
from ..._plugins.plugin_set import DEFAULT_AGENT, PluginSet
from ..._runtime.executors import LocalExecutor
from ..._runtime.invocations import check_sides, check_use
from ..._runtime.thread_state import ThreadState
from ..._values import operations as ops
from ..._values.calls import ToolCall
from ..._values.convert import remote
from ..._values.data import freeze
from ..._values.errors import HooksteadError, InvalidError, describe
from ..._values.logger import Logger
from ..._values.manifests import SCHEMA_VERSION
from ..._values.messages import Message
from ..._values.sessions import Session
from . import protocol
from .protocol import Json

T = TypeVar("T")


class ExecutorProcess:
    """Connects to daemons, and runs the hooks and tools that they send."""

    def __init__(self, plugins: PluginSet, name: str, home: Path, log: Logger) -> None:
        self.plugins, self.name, self.home, self.log = plugins, name, home, log
        self.workers = Workers()
        # The daemon has a `default` of its own, so this one goes by the executor's name.
        names = {name if id == DEFAULT_AGENT else id: id for id in plugins.agents}
        self.agents = {name: LocalExecutor(plugins.resolve(id)) for name, id in names.items()}

    def hello(self) -> str:
        agents = []
        for name, executor in self.agents.items():
            resolved, chains = executor.resolved, self.plugins.chains(executor.resolved)
            wants_thread = [
                point for point, hooks in chains.items() if any(h.takes_thread for h in hooks)
            ]
            wants_thread += [
                name for name, (tool, _) in resolved.tools.items() if "thread" in tool._given
            ]
            manifest = evolve(resolved.manifest, agent=name).to_json()
            agents.append(protocol.PublishedAgent(manifest, tuple(chains), tuple(wants_thread)))
        return protocol.encode(protocol.Hello(self.name, SCHEMA_VERSION, tuple(agents)))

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
                    await _DaemonConnection(self, socket, url, moved).run()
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


class _DaemonConnection:
    """One WebSocket to one daemon."""

    def __init__(
        self, process: ExecutorProcess, socket: Any, url: str, moved: asyncio.Event
    ) -> None:
        self._moved = moved
        self.process, self._socket, self._url = process, socket, url
        self.loop = asyncio.get_running_loop()
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._tasks: dict[object, asyncio.Task[None]] = {}
        self._requests: dict[int, asyncio.Future[protocol.ThreadReply]] = {}
        self._numbers = itertools.count(1)

    def send(self, message: object) -> None:
        """Send from any thread, in order."""
        self.loop.call_soon_threadsafe(self._outbox.put_nowait, protocol.encode(message))

    async def request(self, call: protocol.ThreadCall) -> protocol.ThreadReply:
        number = next(self._numbers)
        self._requests[number] = self.loop.create_future()
        self.send(evolve(call, request=number))
        try:
            return await self._requests[number]
        finally:
            del self._requests[number]

    async def run(self) -> None:
        await self._socket.send(self.process.hello())
        try:
            async for text in self._socket:
                self._handle(protocol.decode(text))
        finally:
            tasks: list[asyncio.Future[Any]] = [*self._tasks.values(), *self._requests.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, key: object, work: Any) -> None:
        self._tasks[key] = self.loop.create_task(work)
        self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key, None))

    def _handle(self, message: object) -> None:
        log = self.process.log
        match message:
            case protocol.Welcome(lease, shadowed):
                self._start("writer", self._write(lease / 3))
                served = sorted(self.process.agents.keys() - {*shadowed})
                log.info(f"Serving {', '.join(served) or 'nothing'} to {self._url}.")
                for name in shadowed:
                    log.warning(f"The daemon has an agent {name!r} of its own, and uses that.")
            case protocol.Moved():
                self._moved.set()
            case protocol.Rejected(reason):
                raise HooksteadError(f"The daemon refused this executor: {reason}")
            case protocol.Task():
                self._start(message.lease, self._perform(message))
            case protocol.Cancel(lease) if lease in self._tasks:
                self._tasks[lease].cancel()
            case protocol.ThreadReply(request) if self._is_waiting(request):
                self._requests[request].set_result(message)
            case protocol.Refused(reason, int(request)) if self._is_waiting(request):
                self._requests[request].set_exception(HooksteadError(reason))
            case protocol.Refused(reason):
                log.warning(f"The daemon refused an answer: {reason}")

    def _is_waiting(self, request: int) -> bool:
        return request in self._requests and not self._requests[request].done()

    async def _write(self, renew_every: float) -> None:
        with contextlib.suppress(WebSocketException):
            while True:
                text = protocol.encode(protocol.Renew())
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(renew_every):
                        text = await self._outbox.get()
                await self._socket.send(text)

    async def _perform(self, task: protocol.Task) -> None:
        value: Any = None
        try:
            executor = self.process.agents[task.agent]
            match task:
                case protocol.OutputTask():
                    await executor.check_output(task.data)
                case protocol.ToolTask(call=call):
                    caller = _RemoteInvocation(self, task, executor, call.name)
                    value = remote.unstructure(
                        await executor.run_tool(call, task.shell_env, caller)
                    )
                case protocol.HookTask():
                    value = await self._run_hooks(task, executor)
            self.send(protocol.Result(task.lease, value))
        except Exception as error:
            self.send(protocol.TaskError(task.lease, describe(error)))

    async def _run_hooks(self, task: protocol.HookTask, executor: LocalExecutor) -> Json:
        point, caller = find_point(task.at, task.scope), _RemoteInvocation(self, task, executor)
        args = protocol.load_arguments(task.args) | dict(caller.given())
        for call in (args["call"],) if "call" in args else args.get("tool_calls", ()):
            locate(call, args["session"], {})
        if point.name == "turn.after":
            args["output"] = executor.typed_output(args["output"])
        hooks = self.process.plugins.chains(executor.resolved).get(point.name, ())
        return protocol.dump_outcome(await dispatch(point, hooks, args, caller, final=task.final))


class _RemoteInvocation:
    """One task's hooks or tool, whose thread is at the daemon."""

    meter = None

    def __init__(
        self,
        connection: _DaemonConnection,
        task: protocol.Task,
        executor: LocalExecutor,
        tool: str | None = None,
    ) -> None:
        self.connection, self.task, self.tool = connection, task, tool
        self.manifest, self.workers = executor.resolved.manifest, connection.process.workers
        self.typed_output = executor.typed_output
        self.state: Json = freeze(task.state)
        self.history = task.history
        # A thread's folder is a path on the daemon's machine. Tools here work where they are.
        self.session = Session(**{**task.session, "cwd": str(Path.cwd())})

    def open(self, plugin: str, nth: str) -> tuple[ThreadState, "_RemotePort"]:
        port = _RemotePort(self, plugin, nth)
        return ThreadState(port), port

    def log(self, plugin: str) -> Logger:
        return self.connection.process.log.bind(plugin=plugin, session=self.session.id)

    def is_paused(self, plugin: str) -> bool:
        return False  # The daemon applies its pause to the answers that it gets.

    def rewritten(self, call: ToolCall, args: Json) -> ToolCall:
        call, tool = evolve(call, args=args), self.manifest.tools.get(call.name)
        call = tool.normalize(call, self.task.session["cwd"]) if tool else call
        locate(call, self.session, {})
        return call

    def given(self) -> Json:
        return {"session": self.session, "home": self.connection.process.home}


class _RemotePort:
    """The `Port` of one hook or tool in an executor."""

    def __init__(self, invocation: _RemoteInvocation, plugin: str, nth: str) -> None:
        self._invocation, self._connection = invocation, invocation.connection
        self._address = invocation.task.lease, plugin, nth
        self.id, self.loop = invocation.session.id, invocation.connection.loop
        self._is_open, self._has_sent = True, False

    def close(self, *, keep: bool) -> None:
        self._is_open = False
        if self._has_sent:
            self._connection.send(protocol.ThreadCall(*self._address, "close", keep=keep))

    def state(self) -> Json:
        return self._invocation.state

    def step_count(self) -> int | None:
        return self._invocation.task.step_count

    def message_history(self) -> tuple[Message, ...]:
        return self._invocation.history

    def _call(self, operation: object) -> protocol.ThreadCall:
        if not self._is_open:
            raise HooksteadError("This hook or tool has ended, so its thread is out of reach.")
        return protocol.ThreadCall(*self._address, *protocol.dump_operation(operation))

    def send(self, operation: ops.PlainCall) -> None:
        """A plain call makes no round trip, so it is checked here as the daemon will check it."""
        invocation, call = self._invocation, self._call(operation)
        if isinstance(operation, ops.QueueTool):
            check_use(invocation.manifest, invocation.tool, operation.name, invocation.task.depth)
        elif isinstance(operation, ops.ForceTurn):
            check_sides(invocation.manifest)
        self._has_sent = True
        self._connection.send(call)

    async def query(self, query: ops.Query[T]) -> T:
        invocation, reply = self._invocation, await self._connection.request(self._call(query))
        value = protocol.load_reply(reply, query)
        invocation.state = freeze(reply.state)
        if isinstance(value, Message) and value not in invocation.history:
            invocation.history += (value,)
        return cast(T, value)
