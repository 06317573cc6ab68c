"""Turns under a seeded schedule of faults, on the cluster and on the embedded default.

HOOKSTEAD_TEST_TURNS=500 is the full form, and HOOKSTEAD_TEST_SEED gives another schedule. The
embedded daemon is its own database and engine, so there it takes their faults too.
"""

import contextlib
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support.daemon import eventually
from support.deployment import LEASE, REMOTE, Deployment, paused
from support.servers import PostgreSQL, Temporal

TURNS = int(os.environ.get("HOOKSTEAD_TEST_TURNS", 60))
SEED = int(os.environ.get("HOOKSTEAD_TEST_SEED", 1))
THREADS = 12
TURNS_PER_FAULT = max(10, TURNS // 25)
PATIENCE = 120
FAULTS = [
    ("kill", "node"),
    ("kill", "executor"),
    ("pause", "node"),
    ("pause", "executor"),
    ("crash", "database"),
    ("crash", "engine"),
]


@pytest.fixture(params=["embedded", "cluster"])
def site(request, tmp_path):
    with contextlib.ExitStack() as stack:
        servers, shared = {}, []
        if request.param == "cluster":
            database, engine = map(stack.enter_context, [PostgreSQL(), Temporal()])
            servers = {"database": [database], "engine": [engine]}
            shared = [database.new_database(), engine.address]
        site = Deployment(tmp_path, *shared, model_seconds=0.02, tool_seconds=0.1)
        stack.enter_context(site).start(2 if shared else 1)
        site.add_executor()
        site.add_executor()
        site.targets = {"executor": site.executors, **servers}
        yield site


def schedule(chance):
    """Yield faults, each kind once before any comes again."""
    while True:
        yield from chance.sample(FAULTS, len(FAULTS))


def strike(site, fault, target, pick):
    candidates = site.targets.get(target, site.nodes)
    victim = candidates[pick % len(candidates)]
    if fault == "pause":
        with paused(victim):
            time.sleep(LEASE * 2)
    else:
        victim.kill() if victim in (*site.nodes, *site.executors) else victim.crash()
        victim.start()


def deliver(site, http, thread, number):
    """Send a message as a careful caller does: with one key, to any node, until one takes it."""
    body = {"content": f"record {number}a; record {number}b", "idempotencyKey": str(number)}
    deadline, attempt = time.monotonic() + PATIENCE, number
    while time.monotonic() < deadline:
        node = site.nodes[(attempt := attempt + 1) % len(site.nodes)]
        with contextlib.suppress(httpx.TransportError):
            answer = http.post(f"{node.url}/threads/{thread}/messages", json=body)
            if answer.status_code != 503:
                assert answer.is_success, answer.text
                return thread, answer.json()["turn"], body["content"]
        time.sleep(0.1)
    raise AssertionError(f"No node took message {number}.")


def send_under_faults(site, threads):
    """Return the thread, turn and text of every message. All have been acknowledged."""
    chance, sent = random.Random(SEED), []
    http = httpx.Client(headers=site.nodes[0].headers, timeout=LEASE)
    with http, ThreadPoolExecutor(TURNS_PER_FAULT) as pool:
        for first, fault in zip(range(0, TURNS, TURNS_PER_FAULT), schedule(chance), strict=False):
            numbers = range(first, min(first + TURNS_PER_FAULT, TURNS))
            sending = [pool.submit(deliver, site, http, chance.choice(threads), n) for n in numbers]
            # The fault comes as one of these turns is in a tool, so that there is work to break.
            cue = {f"{number}{chance.choice('ab')}" for number in numbers}
            eventually(lambda cue=cue: cue & dict(site.ledger()).keys(), PATIENCE)
            strike(site, *fault, chance.randrange(2))
            sent += [each.result() for each in sending]
    return sent


@pytest.mark.timeout(240 + TURNS * 2)
def test_no_message_is_lost_no_tool_runs_twice_and_every_turn_ends(site):
    node = site.nodes[0]
    threads = [node.new_thread(["clerk", REMOTE][n % 2]) for n in range(THREADS)]
    sent = send_under_faults(site, threads)

    def gather(type):
        return [event for thread in threads for event in node.events(thread, type)]

    def all_ended():
        time.sleep(0.25)
        return len(gather("turn.ended")) >= TURNS

    eventually(all_ended, PATIENCE)
    endings = [(e["thread"], e["turn"], e["status"], e["text"]) for e in gather("turn.ended")]
    assert sorted(endings) == sorted((*ids, "completed", f"Did {text}") for *ids, text in sent)
    stored = [(t, m["id"], m["content"]) for t in threads for m in node.messages(t, "user")]
    assert sorted(stored) == sorted(sent)

    ledger, calls = Counter(entry for entry, _ in site.ledger()), gather("tool.ended")
    outcomes = Counter(call["status"] for call in calls)
    print(f"\n{TURNS} turns, seed {SEED}: {dict(outcomes)}; {len(ledger)} in the ledger")
    assert set(ledger.values()) == {1}
    assert {call["result"] for call in calls if call["status"] == "success"} <= ledger.keys()
    assert outcomes["success"] + outcomes["uncertain"] == len(calls) == TURNS * 2
    assert outcomes["uncertain"], "No fault cut a tool off, so the schedule has shown nothing."
