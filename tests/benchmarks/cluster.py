"""A turn on PostgreSQL and Temporal, beside empty workflows on the same Temporal.

The turn is five model calls and four tool calls, with ten hooks at each of four points. It is timed
from the request that sends the message to the `turn.ended` event on a WebSocket.
"""

import asyncio
import contextlib
import json
import statistics
import tempfile
import time
import uuid
from datetime import timedelta

import httpx
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker
from websockets.asyncio.client import connect

from support.deployment import Deployment
from support.servers import PostgreSQL, Temporal, query

ROUNDS = 20
THREADS, TURNS_EACH, MODEL_SECONDS = 100, 3, 0.2

AGENT = """
import asyncio
from collections import Counter

from hookstead import Agent, Model, ModelReply, ToolCall, TurnDecision, hookimpl, tool

calls = Counter()

class Adder(Model):
    async def complete(self, request):
        await asyncio.sleep(SECONDS)
        if request.step < 4:
            return ModelReply("", [ToolCall("", "add", {"a": request.step, "b": 100})])
        return ModelReply(" ".join(m.content for m in request.messages[-7::2]))

@tool
async def add(a: int, b: int) -> int:
    "Add two numbers."
    return a + b

async def count(session):
    calls[session.id] += 1

async def sign(session, text):
    return TurnDecision(text=f"{text}, {calls.pop(session.id)} hook calls")

@hookimpl
def register_agents():
    agent = Agent("adder", model=Adder(), tools=[add]).after("turn", sign)
    for scope in ["step", "tool.execute"] * 10:
        agent = agent.before(scope, count).after(scope, count)
    return [agent]
"""
ANSWER = "100 101 102 103, 180 hook calls"

WRITES = {
    "commits": "pg_snapshot_xmax(pg_current_snapshot())::text::bigint",
    "rows inserted": "(SELECT count(*) FROM entries)",
    "kB of entries": "(SELECT coalesce(sum(length(body)), 0) FROM entries) / 1000.0",
    "kB of write-ahead log": "(pg_current_wal_insert_lsn() - '0/0') / 1000",
}


@activity.defn
async def nothing() -> None:
    pass


@workflow.defn(sandboxed=False)
class Empty:
    @workflow.run
    async def run(self, steps: int) -> None:
        for _ in range(steps):
            await workflow.execute_activity(nothing, start_to_close_timeout=timedelta(minutes=1))


class Caller:
    def __init__(self, node, http):
        self._url, self._http = node.url, http

    async def post(self, path, **body):
        return (await self._http.post(self._url + path, json=body)).raise_for_status().json()

    @contextlib.asynccontextmanager
    async def thread(self):
        """Yield a function that runs one turn on a new thread."""
        id = (await self.post("/threads", agent="adder"))["id"]
        url = f"{self._url.replace('http', 'ws')}/threads/{id}/events"
        headers = {"Authorization": self._http.headers["Authorization"]}

        async def turn():
            await self.post(f"/threads/{id}/messages", content="Add some numbers.")
            while (event := json.loads(await socket.recv()))["type"] != "turn.ended":
                pass
            assert event["text"] == ANSWER, event

        async with connect(url, additional_headers=headers, proxy=None) as socket:
            yield turn


@contextlib.asynccontextmanager
async def cluster(database, engine, nodes, model_seconds):
    """Yield the journal's URL, and a caller for each node."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(folder, database.new_database(), engine.address, lease=15) as site,
    ):
        for number in range(nodes):
            plugin = site.home(f"node{number}", site.config) / "plugins" / "adder.py"
            plugin.write_text(AGENT.replace("SECONDS", str(model_seconds)))
        site.start(nodes)
        async with httpx.AsyncClient(headers=site.nodes[0].headers, timeout=60) as http:
            yield site.store, [Caller(node, http) for node in site.nodes]


async def milliseconds(work):
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1000


async def overhead(database, engine):
    client, samples = await Client.connect(engine.address), []

    def empty(steps):
        return client.execute_workflow(Empty.run, steps, id=uuid.uuid4().hex, task_queue="empty")

    def written():
        return query(store, f"SELECT {', '.join(WRITES.values())}")[0]

    async with (
        cluster(database, engine, 1, 0) as (store, (caller,)),
        Worker(client, task_queue="empty", workflows=[Empty], activities=[nothing]),
    ):
        for _ in range(ROUNDS + 1):
            async with caller.thread() as turn:
                before = written()
                times = [await milliseconds(work) for work in (turn(), empty(9), empty(1))]
                samples.append(times + [b - a for a, b in zip(before, written(), strict=True)])

    ours, nine, one, *writes = (float(statistics.median(c)) for c in zip(*samples[1:], strict=True))
    return {
        "a turn, ms": ours,
        "an empty workflow of nine activities, ms": nine,
        "an empty workflow of one activity, ms": one,
        "a turn over nine activities (target: at most 1.5)": ours / nine,
        "a turn over one activity": ours / one,
        **{f"{name} for each turn": count for name, count in zip(WRITES, writes, strict=True)},
    }


async def throughput(database, engine, nodes):
    """Turns a second. The model's waiting alone allows THREADS / (5 * MODEL_SECONDS)."""

    async def converse(turn):
        for _ in range(TURNS_EACH):
            await turn()

    async with (
        cluster(database, engine, nodes, MODEL_SECONDS) as (_, callers),
        contextlib.AsyncExitStack() as stack,
    ):
        turns = [
            await stack.enter_async_context(callers[n % nodes].thread()) for n in range(THREADS)
        ]
        return (
            THREADS * TURNS_EACH * 1000 / await milliseconds(asyncio.gather(*map(converse, turns)))
        )


def measure() -> dict[str, float]:
    with PostgreSQL() as database, Temporal() as engine:
        figures = asyncio.run(overhead(database, engine))
        for nodes in (1, 2, 4):
            name = f"turns a second, {THREADS} threads, {nodes} worker{'s' * (nodes > 1)}"
            figures[name] = asyncio.run(throughput(database, engine, nodes))
    return figures


if __name__ == "__main__":
    for name, figure in measure().items():
        print(f"{name:<52}{figure:>10.2f}")
