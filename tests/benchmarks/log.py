"""`hookstead log` on a small and on a large journal, as a query and as a whole command."""

import asyncio
import os
import random
import subprocess
import time
from functools import partial

from hookstead import Message, ToolCall
from hookstead._stores.call_log import CallLog
from hookstead._stores.store import Batch, JournalEnd, Store, open_database
from hookstead._values import entries
from hookstead._values.call_log import CallQuery
from support.daemon import HOOKSTEAD

from .figures import Figure, Row, within

_CALLS_IN_A_SESSION, _PROJECTS, _DAYS = 250, 20, 365
_COMMANDS = (
    "pytest -q tests/test_{0}.py -k case_{1}",
    "git diff --stat HEAD~{1} -- src/{0}",
    "rg -n 'def {0}_{1}' src | head -40",
    "npm run build --workspace {0}-{1} 2>&1 | tail -20",
    "sed -n '{1},+80p' src/{0}/handlers.py",
)
_WORDS = ("orders", "billing", "search", "login", "export", "mail", "cache")
RARE = "Überarbeite"
"""Only the oldest call has it, so a search must read every call."""

FILTERS = {
    "decision": (CallQuery(decisions=("deny",)), ["--decision", "deny"]),
    "runtime and project": (
        CallQuery(runtime="codex", project="/work/p1"),
        ["--runtime", "codex", "--project", "/work/p1"],
    ),
    "two common filters that never meet": (
        CallQuery(runtime="codex", project="/work/p2"),
        ["--runtime", "codex", "--project", "/work/p2"],
    ),
    "a month, half a year ago": (
        CallQuery(since=time.time() - 210 * 86_400, until=time.time() - 180 * 86_400),
        ["--since", "210d", "--until", "180d"],
    ),
}


def session(number, chance):
    """Yield one session's entries. One call in fifty is denied."""
    yield entries.Created(
        "default", f"/work/p{number % _PROJECTS}", ("claude-code", "codex")[number % 2]
    )
    for nth in range(_CALLS_IN_A_SESSION):
        text = chance.choice(_COMMANDS).format(chance.choice(_WORDS), chance.randrange(10_000))
        text = f"echo {RARE}" if number == nth == 0 else text
        args = {"command": text, "description": f"Look at {chance.choice(_WORDS)}"}
        call = ToolCall(f"toolu_{chance.getrandbits(96):x}", "Bash", args, kind="shell")
        if nth % 50 == 49:
            detail = {"reason": "It throws away uncommitted changes.", "rule": f"rule-{nth}"}
            answer = entries.StoredAnswer("guard", "deny", detail, 1.0)
            yield entries.HooksRan("tool.execute.before", (answer,), 1, 1.0, call)
            yield entries.CallEnded(call.id, call.name, "denied")
        else:
            yield entries.CallStarted(call)
            result = Message("tool", "ok\n" * 60, id=call.id, call_id=call.id, status="success")
            yield entries.CallEnded(call.id, call.name, "success", result)


async def filled(home, calls):
    store, chance = await Store.open(open_database(None, home)), random.Random(0)
    sessions = calls // _CALLS_IN_A_SESSION
    for number in range(sessions):
        started = time.time() - _DAYS * 86_400 * (1 - number / sessions)
        timed = [(started + nth, each) for nth, each in enumerate(session(number, chance))]
        await store.append(Batch(f"session-{number}", JournalEnd(), timed))
    return store


def log(home, *arguments, to=subprocess.DEVNULL):
    env = {**os.environ, "HOOKSTEAD_HOME": str(home)}
    subprocess.run(
        [*HOOKSTEAD, "log", *arguments], env=env, stdout=to, stderr=subprocess.DEVNULL, check=True
    )


async def measure(run):
    sizes = run.size(5000), run.size(500_000)
    homes = {size: run.folder() for size in sizes}
    stores = {size: await filled(home, size) for size, home in homes.items()}
    small, large = sizes
    await CallLog(stores[small]).catch_up()
    before, started = await stores[large].size(), time.perf_counter()
    await CallLog(stores[large]).catch_up()
    yield Row(f"indexing {large:,} calls, once", Figure([time.perf_counter() - started], "s"))
    yield Row(
        "the index, for each call", Figure([(await stores[large].size() - before) / large], "bytes")
    )

    for name, (query, flags) in FILTERS.items():
        pages = {size: partial(CallLog(store).page, query, 50) for size, store in stores.items()}
        assert len({len((await page()).calls) for page in pages.values()}) == 1 or run.quick
        queries = await run.time_async(pages, rounds=50)
        commands = run.time({size: partial(log, homes[size], *flags) for size in sizes}, rounds=5)
        for what, samples in (("the query", queries), ("the command", commands)):
            few, many = (Figure(samples[size], "ms") for size in sizes)
            yield within(
                f"a page of {large:,} calls by {name}: {what}", many, 3, few, f"of {small:,}"
            )

    export = run.folder() / "calls.jsonl"
    with export.open("w") as file:
        log(homes[large], "--json", to=file)

    async def search():
        assert len((await CallLog(stores[large]).page(CallQuery(text=RARE.upper()), 50)).calls) == 1

    async def command():
        log(homes[large], RARE.upper())

    async def grep():
        found = subprocess.run(["grep", "-i", RARE[1:].upper(), export], capture_output=True)
        assert found.stdout.count(b"\n") == 1

    samples = await run.time_async({each: each for each in (search, command, grep)}, rounds=10)
    base, of = Figure(samples[grep], "ms"), "`grep -i` on the export"
    yield Row(f"{of}, {export.stat().st_size / 1e6:,.0f} MB", base)
    for what, case in (("the query", search), ("the command", command)):
        yield within(
            f"a text search of {large:,} calls: {what}", Figure(samples[case], "ms"), 2, base, of
        )
    for store in stores.values():
        await store.close()


def rows(run):
    async def collect():
        return [row async for row in measure(run)]

    return asyncio.run(collect())
