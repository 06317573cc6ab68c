"""One turn in hookstead and in four other frameworks, side by side."""

import contextlib
import json
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

from attrs import frozen

from . import syncs
from .environments import python_with, versions
from .figures import Figure, Row, faster, within
from .processes import environment, import_costs

OURS, OURS_SYNC = "hookstead", "hookstead, sync hooks"
MEMORY, SQLITE, LONG = "the turn in memory", "the turn on SQLite", "the turn after 1,000 messages"
SHORT = "the turn on a short thread"

ENVIRONMENT = environment(
    PYTHONPATH=str(Path(__file__).parent.parent),
    DO_NOT_TRACK="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)


@frozen
class Peer:
    module: str
    packages: tuple[str, ...]
    statement: str
    """The least that a user imports to make an agent."""
    has_sqlite: bool = False


PEERS = {
    "Strands": Peer("strands", ("strands-agents",), "from strands import Agent"),
    "openai-agents": Peer(
        "openai_agents", ("openai-agents",), "from agents import Agent, Runner", has_sqlite=True
    ),
    "pydantic-ai": Peer("pydantic_ai", ("pydantic-ai-slim",), "from pydantic_ai import Agent"),
    "LangChain": Peer(
        "langchain",
        ("langchain", "langgraph", "langgraph-checkpoint-sqlite"),
        "from langchain.agents import create_agent",
        has_sqlite=True,
    ),
}
DURABLE = [OURS, OURS_SYNC, *(name for name, peer in PEERS.items() if peer.has_sqlite)]


@contextlib.contextmanager
def worker(command, cwd, env=ENVIRONMENT):
    """Yield a function that has a long-lived process play turns, and returns their times."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, cwd=cwd, text=True, **pipes) as process:

        def ask(**request):
            print(json.dumps(request, default=str), file=process.stdin, flush=True)
            if reply := process.stdout.readline():
                return json.loads(reply)
            raise RuntimeError(f"The worker {command[2]} failed. Its traceback is above.")

        yield ask


def rows(run):
    pythons = {name: python_with(*peer.packages) for name, peer in PEERS.items()}
    installed = (versions(pythons[name], peer.packages) for name, peer in PEERS.items())
    run.notes.append(f"Peers: {', '.join(installed)}.")

    ours = [sys.executable, "-m", "benchmarks.ours", "--serve"]
    commands = {OURS: ours, OURS_SYNC: [*ours, "--sync"]}
    for name, peer in PEERS.items():
        commands[name] = [pythons[name], "-m", f"benchmarks.contenders.{peer.module}"]

    counted = syncs.count(run, ours, ENVIRONMENT)
    with contextlib.ExitStack() as stack:
        workers = {n: stack.enter_context(worker(c, run.scratch)) for n, c in commands.items()}
        yield from turn_rows(run, time_turns(run, workers))
        yield sync_count_row(counted)
        yield from storage_rows(run, workers)
    yield from import_rows(run, pythons)


def time_turns(run, workers):
    new, long = {}, {(SHORT, OURS): partial(on_short_thread, workers[OURS])}
    for name, ask in workers.items():
        new[MEMORY, name] = partial(ask, threads=10)
        long[LONG, name] = partial(ask, earlier=100, turns=2)
        if name in DURABLE:
            new[SQLITE, name] = partial(ask, threads=10, database=run.folder() / "store.db")

    # The ratios on new threads are near their targets, so they get most of the time.
    figures = defaultdict(dict)
    for cases, rounds in (new, 80), (long, 10):
        samples = {key: [] for key in cases}
        for warm_up in cases.values():
            warm_up()
        for key, case in run.interleaved(cases, rounds):
            samples[key] += case()
        for (measure, name), times in samples.items():
            figures[measure][name] = Figure(times, "ms")
    return figures


def on_short_thread(ask):
    """Like the long thread's turns, these find the process warm and the thread already made."""
    ask(threads=100)
    return ask(turns=3)[1:]


def best_peer(figures):
    return min((name for name in figures if name in PEERS), key=lambda name: figures[name].median)


def others(measure, figures):
    return [Row(f"{measure}: {name}", figure) for name, figure in figures.items() if name != OURS]


def turn_rows(run, figures):
    run.panels.update({measure: figures[measure] for measure in (MEMORY, SQLITE, LONG)})
    for measure in (MEMORY, SQLITE):
        times = figures[measure]
        yield faster(measure, times[OURS], 5, times[best_peer(times)], best_peer(times))
        yield from others(measure, times)
    times = figures[MEMORY]
    yield faster("the turn with sync hooks", times[OURS_SYNC], 3, times["Strands"], "Strands")

    yield within(LONG, figures[LONG][OURS], 1.5, figures[SHORT][OURS], SHORT)
    yield Row(SHORT, figures[SHORT][OURS])
    yield from others(LONG, figures[LONG])


def sync_count_row(counted):
    measure = "syncs in our turn"
    if counted is None:
        return Row(measure, "not counted: install strace")
    target = f"at least the {syncs.PROMISED} that we promise"
    return Row(measure, Figure([counted]), target, counted >= syncs.PROMISED)


def storage_rows(run, workers):
    def stored(name, turns):
        folder = run.folder()
        workers[name](database=folder / "store.db", turns=turns, close=True)
        return sum(file.stat().st_size for file in folder.iterdir()) / 1000

    turns = run.size(100)
    measure = f"stored after {turns} turns"
    sizes = {name: Figure([stored(name, turns)], "kB") for name in DURABLE if name != OURS_SYNC}
    yield within(measure, sizes[OURS], 3, sizes["openai-agents"], "openai-agents")
    yield from others(measure, sizes)

    # From one turn on, so that the empty tables' pages cannot hide growth.
    first = Figure([stored(OURS, turns + 1) - stored(OURS, 1)])
    second = Figure([stored(OURS, 2 * turns + 1) - stored(OURS, turns + 1)], "kB")
    yield within(f"stored by the next {turns} turns", second, 1.1, first, f"the first {turns}")


def import_rows(run, pythons):
    cases = {OURS: (sys.executable, "from hookstead import Agent, Host")}
    cases |= {name: (pythons[name], peer.statement) for name, peer in PEERS.items()}
    times, memories = import_costs(run, cases, rounds=8)
    run.panels["import"] = times
    for measure, figures, share in ("import", times, 1), ("memory after import", memories, 0.5):
        best = best_peer(figures)
        yield within(measure, figures[OURS], share, figures[best], best)
        yield from others(measure, figures)
