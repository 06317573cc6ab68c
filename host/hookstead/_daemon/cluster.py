"""The cluster's scheduler. Temporal decides which node drives a thread, and when another must.

A thread's workflow runs one activity, which drives the thread on the same engine as ever. Hook
points, model calls and tools are in our journal, so they cost Temporal nothing.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from .._plugins.config import ClusterOptions
from .._runtime.driver import Driver
from .._runtime.tasks import Tasks
from .._runtime.threads import Threads
from .._stores.store import Store
from .._values.errors import HooksteadError, InvalidError, NotFoundError, StoreError, missing_extra
from .executors.pool import RemoteExecutors

try:
    from temporalio import activity, workflow
    from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
    from temporalio.client import Client
    from temporalio.common import RetryPolicy
    from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
    from temporalio.exceptions import ApplicationErrorCategory as Category
    from temporalio.runtime import Runtime as Core
    from temporalio.runtime import TelemetryConfig
    from temporalio.service import RPCError
    from temporalio.worker import UnsandboxedWorkflowRunner, Worker
except ImportError:
    raise missing_extra("A cluster", "cluster") from None

_RPC_TIMEOUT = timedelta(seconds=10)
_SLOTS = 2000


def _api_key() -> str | None:
    return os.environ.get("HOOKSTEAD_TEMPORAL_API_KEY", "").strip() or None


def _activity_options(lease: float) -> dict[str, Any]:
    return {
        "start_to_close_timeout": timedelta(days=365),
        "heartbeat_timeout": timedelta(seconds=lease),
        "retry_policy": RetryPolicy(timedelta(seconds=0.2), maximum_interval=timedelta(seconds=3)),
    }


@workflow.defn(name="hookstead-thread", sandboxed=False)
class ThreadWorkflow:
    """At most one runs for a thread, since the workflow's id is made from the thread's."""

    def __init__(self) -> None:
        self._is_wanted = True

    @workflow.signal
    def wake(self) -> None:
        self._is_wanted = True

    @workflow.run
    async def run(self, thread: str, lease: float) -> None:
        while self._is_wanted:
            self._is_wanted = False
            await workflow.execute_activity("drive", thread, **_activity_options(lease))
            if self._is_wanted and workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(args=[thread, lease])


@workflow.defn(name="hookstead-effects", sandboxed=False)
class EffectsWorkflow:
    """Sleeps until a thread's next effect is due, and has it run."""

    @workflow.run
    async def run(self, thread: str, lease: float, due: float) -> None:
        await workflow.sleep(max(due - workflow.time(), 0))
        await workflow.execute_activity("effects", args=[thread, due], **_activity_options(lease))


class TemporalScheduler:
    """Starts a workflow for each thread with work, and serves the workflows' activities."""

    _client: Client
    _sweeper: asyncio.Task[None]

    def __init__(
        self,
        store: Store,
        tasks: Tasks,
        threads: Threads,
        driver: Driver,
        executors: RemoteExecutors,
        options: ClusterOptions,
        lease: float,
    ) -> None:
        self._store, self._tasks, self._threads, self._driver = store, tasks, threads, driver
        self._executors, self._options = executors, options
        self._queue, self._lease = options.task_queue, lease
        self._task_timeout = timedelta(seconds=min(lease, 10))
        """How long a workflow's step is left with a node that has gone silent."""
        self._core = Core(telemetry=TelemetryConfig(logging=None))  # Its log is not JSON.
        self._workers: dict[str, asyncio.Task[None]] = {}
        self._is_wanted: dict[object, bool] = {}

    async def start(self) -> None:
        if not self._store.is_server:
            raise InvalidError('A cluster needs a shared journal. Set store = "postgresql://…".')
        self._store.keep_locks_for(self._lease)
        options = self._options
        try:
            self._client = await self._connect()
            await self._client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=options.namespace), timeout=_RPC_TIMEOUT
            )
        except (RuntimeError, RPCError, TimeoutError, ValueError) as error:
            no_connection = (
                "no connection over TLS, which an API key needs" if _api_key() else "no connection"
            )
            cause = error.message.rstrip(".") if isinstance(error, RPCError) else no_connection
            raise HooksteadError(
                f"Cannot use Temporal at {options.temporal.rpartition('@')[2]}: {cause}. "
                "Check that it is running, and [cluster] in config."
            ) from None
        self._sweeper = self._tasks.spawn(self._sweep())
        self._executors.on_change.append(self._update_workers)
        self._update_workers(set())

    async def _connect(self) -> Client:
        connecting = Client.connect(
            self._options.temporal,
            namespace=self._options.namespace,
            api_key=_api_key(),
            tls=bool(_api_key()),  # Left to itself, an older SDK sends the key in the clear.
            runtime=self._core,
        )
        return await asyncio.wait_for(connecting, _RPC_TIMEOUT.seconds)

    # Scheduling work

    def wake(self, thread: str) -> None:
        self._start_thread(thread, signal="wake")

    def _start_thread(self, thread: str, *, signal: str | None) -> None:
        """Start a thread's workflow. If one is running, only a signal reaches its history."""

        async def start() -> None:
            await self._client.start_workflow(
                ThreadWorkflow.run,
                args=[thread, self._lease],
                id=f"{self._queue}/{thread}",
                task_queue=await self._queue_for(thread),
                task_timeout=self._task_timeout,
                start_signal=signal,
                rpc_timeout=_RPC_TIMEOUT,
            )

        self._schedule((thread, signal), start)

    def wake_at(self, thread: str, due: float) -> None:
        async def start() -> None:
            await self._client.start_workflow(
                EffectsWorkflow.run,
                args=[thread, self._lease, due],
                id=f"{self._queue}/{thread}/{due!r}",
                task_queue=self._queue,
                task_timeout=self._task_timeout,
                rpc_timeout=_RPC_TIMEOUT,
            )

        self._schedule((thread, due), start)

    def _schedule(self, key: object, start: Callable[[], Awaitable[None]]) -> None:
        """One request for each key is under way at a time, so that an outage piles none up."""
        if key not in self._is_wanted:
            self._tasks.spawn(self._retry(key, start))
        self._is_wanted[key] = True

    async def _retry(self, key: object, start: Callable[[], Awaitable[None]]) -> None:
        try:
            while self._is_wanted[key]:
                self._is_wanted[key] = False
                try:
                    with contextlib.suppress(WorkflowAlreadyStartedError):
                        await start()
                    if self._is_wanted[key]:  # A repeat is likely for the same work.
                        await asyncio.sleep(0.25)
                except (RPCError, StoreError) as error:
                    self._tasks.log.warning(f"Work was not scheduled: {error}. Trying again.")
                    self._is_wanted[key] = True
                    await asyncio.sleep(1)
        finally:
            del self._is_wanted[key]

    async def _queue_for(self, thread: str) -> str:
        """A remote agent's turns go to the nodes that its executors are connected to."""
        agent = self._threads.live(thread).state.created.agent
        if not agent and (row := await self._store.thread(thread)):
            agent = row.agent
        await self._executors.look_up(agent)
        return f"{self._queue}/{agent}" if self._executors.serves(agent) else self._queue

    async def _sweep(self) -> None:
        """Find work whose node died between committing it and scheduling it.

        A thread in a long tool call looks the same, so this sends no signal. If a workflow ends
        with work left, the next sweep starts another.
        """
        store = self._store
        while True:
            await asyncio.sleep(self._lease * 2)
            with contextlib.suppress(StoreError):
                stale = time.time() - self._lease * 2
                quiet = await store.stalled(stale)
                for thread in {*(row.id for row in quiet), *await store.with_inbox()}:
                    self._start_thread(thread, signal=None)
                for thread, due in await store.with_effects():
                    if due < stale:
                        self.wake_at(thread, due)

    # Running work

    def _update_workers(self, agents: set[str]) -> None:
        """Take work from the common queue, and from those of these remote agents."""
        wanted = {self._queue, *(f"{self._queue}/{agent}" for agent in agents)}
        for queue in self._workers.keys() - wanted:
            self._workers.pop(queue).cancel()
        if self._tasks.is_closing:
            return
        for queue in wanted - self._workers.keys():
            self._workers[queue] = self._tasks.spawn(self._work(queue))

    async def _work(self, queue: str) -> None:
        while True:
            try:
                await Worker(
                    await self._connect(),  # A used client refuses a second worker for a queue.
                    task_queue=queue,
                    workflows=[ThreadWorkflow, EffectsWorkflow],
                    activities=[self._drive, self._effects],
                    workflow_runner=UnsandboxedWorkflowRunner(),
                    max_concurrent_activities=_SLOTS,
                    max_cached_workflows=0,  # A sticky queue would wait for a dead node.
                    max_heartbeat_throttle_interval=timedelta(seconds=self._lease / 4),
                ).run()
            except (RuntimeError, TimeoutError):  # A worker gives up if Temporal is down.
                self._tasks.log.warning("Temporal gave no work. Trying again.", queue=queue)
            await asyncio.sleep(1)

    @activity.defn(name="drive")
    async def _drive(self, thread: str) -> None:
        await self._run_thread(thread, self._driver.start)

    @activity.defn(name="effects")
    async def _effects(self, thread: str, due: float) -> None:
        await asyncio.sleep(min(max(due - time.time(), 0), self._lease / 2))  # Clocks differ.
        await self._run_thread(thread, self._driver.start_effects)

    async def _run_thread(self, thread: str, start: Callable[[Any], "asyncio.Task[None]"]) -> None:
        """Run a thread's work here, and keep telling Temporal that this node is alive.

        If another node still holds the thread, the driver waits until that one ends or is silent.
        """
        try:
            if self._driver.draining:
                raise HooksteadError("This node is draining.")
            live = await self._threads.open(thread)
            await self._executors.look_up(live.state.created.agent)
            task = start(live)
            while not task.done():
                await asyncio.wait([task], timeout=self._lease / 4)
                activity.heartbeat()
            task.result()
            if self._driver.draining and live.state.has_work:
                raise HooksteadError("This node is draining.")
        except NotFoundError:
            return
        except HooksteadError as error:
            self._tasks.log.warning(f"{error} The work is offered again.", thread=thread)
            raise ApplicationError(str(error), category=Category.BENIGN) from None

    async def close(self) -> None:
        tasks = [self._sweeper, *self._workers.values()]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=5)
