"""A long session of another runtime goes on after a restart, without its journal being read."""

import asyncio

import pytest
from attrs import fields_dict

from hookstead import Agent, Ask, Patch, ToolCall, ToolResult, TurnDecision, Usage, tool
from hookstead._engine.state import State
from hookstead._runtime import snapshots
from hookstead._runtime.writer import RECORD_LINGER
from hookstead._stores import store as stores
from hookstead._stores.store import Batch, JournalEnd
from hookstead._values.entries import Created
from hookstead._values.ids import CHILD_MARK
from support.hooks import plugin
from support.models import Script
from support.turns import hosting

CALLS = 120
DONE = ToolResult("success", "ok")
ONLY_IN_OWN_THREADS = {"history", "turn_ids", "call_ids", "measured"}


@tool
async def remind():
    """Does nothing."""


async def count(call, thread, state):
    await thread.update_state({"calls": state.get("calls", 0) + 1, "last": {"id": call.id}})
    if call.id == "7":
        thread.notify("Seven.")
        await thread.schedule_effect("remind", delay_ms=3_600_000)
    return Ask("Pay?") if call.name == "pay" else None


POLICY = plugin(
    session_start=lambda source: Patch(tools={"rm": False}) if source == "startup" else None,
    turn_before=lambda: Patch(tools={"mv": False}),
    turn_after=lambda: TurnDecision(retry="Again."),
    tool_execute_before=count,
    register_effects=lambda: [remind],
)


@pytest.fixture
def host_of(store_location):
    return lambda **more: hosting(store=store_location, plugins={"policy": POLICY, **more})


async def play(host, secret="plain"):
    async with host.session("app", id="s") as session:
        await session.before_turn(f"Go, {secret}.", info={"tenant": {"name": "acme"}})
        await session.after_step("Hm.", usage=Usage(3, 4))
        await session.after_turn("Done?")
        await session.before_tool(ToolCall("asked", "pay", {"to": secret}))
        await session.before_tool(ToolCall("running", "look", {"at": secret}))
        for n in range(CALLS):
            call = ToolCall(str(n), "save", {}, kind="write", paths=[f"/{n}"])
            await session.after_tool((await session.before_tool(call)).call, DONE)
        await session.keep_turn()


@pytest.fixture
async def played(host_of):
    async with host_of() as host:
        await play(host)


@pytest.fixture
def entries_read(monkeypatch):
    read, load = [], stores.load
    monkeypatch.setattr(stores, "load", lambda *row: read.append(row) or load(*row))
    return read


async def held_state(host):
    async with host._runtime.threads.holding("s") as live:
        return live.state


async def test_a_snapshot_gives_the_state_that_the_journal_gives(played, host_of, entries_read):
    async with host_of() as host:
        restored, folded = await held_state(host), State("s")
        assert len(entries_read) < snapshots.EVERY
        async for record in host._runtime.store.records(thread="s"):
            folded.apply(record.entry)

    assert restored.next_effect == folded.next_effect is not None
    for name in fields_dict(State).keys() - ONLY_IN_OWN_THREADS - {"_due"}:
        assert getattr(restored, name) == getattr(folded, name), name


async def test_switches_state_and_questions_outlast_a_restart(played, host_of):
    async with host_of() as host, host.session("app", id="s") as session:
        assert (await session.before_tool(ToolCall("x", "mv", {}))).decision == "deny"
        assert (await session.question("asked")).prompt == "Pay?"
        state = (await held_state(host)).values

    assert state["calls"] == CALLS + 2
    with pytest.raises(TypeError, match="read-only"):
        state["last"]["id"] = "changed"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:-9],
        lambda text: text.replace('"version":"', '"version":"old '),
        lambda text: text.replace('"began":', '"began":1'),
    ],
    ids=["cut", "another version's", "another journal's"],
)
async def test_the_journal_is_read_if_the_snapshot_does_not_fit(
    played, host_of, entries_read, spoil
):
    async with host_of() as host:
        store = host._runtime.store
        await store.put_snapshot("s", spoil(await store.snapshot("s")))

        state = await held_state(host)

    assert len(entries_read) >= state.head > 2 * CALLS
    assert state.values["calls"] == CALLS + 2


async def test_a_snapshot_is_masked_and_goes_with_its_thread(host_of):
    masking = plugin(register_masks=lambda: [lambda text: text.replace("hunter2", "***")])
    async with host_of(masking=masking) as host:
        await play(host, "hunter2")

    async with host_of() as host:
        text = await host._runtime.store.snapshot("s")
        await host.delete_thread("s")

        assert "***" in text
        assert "hunter2" not in text
        assert await host._runtime.store.snapshot("s") is None


async def test_a_sub_agents_snapshot_goes_with_its_parent(host_of):
    async with host_of() as host:
        store = host._runtime.store
        if store.is_server:  # On most servers, text does not sort by its bytes.
            await store._change('ALTER TABLE records ALTER name TYPE TEXT COLLATE "en-x-icu"')
        async with host.session("app", id="s") as session:
            await session.before_turn("Go.")
        child = Batch(f"s{CHILD_MARK}child", JournalEnd(), [(1.0, Created("", "", runtime="app"))])
        await store.append(child)
        await store.put_snapshot(child.thread, "{}")

        await host.delete_thread("s")

        assert await store.snapshot(child.thread) is None


async def test_an_own_thread_keeps_its_history_if_a_session_takes_its_id(store_location):
    model = Script(*["Hello."] * 41)
    async with hosting(Agent("a"), store=store_location, model=model) as host:
        for _ in range(40):
            await host.run("a", "Hi.", thread="s")
        async with host.session("app", id="s"):
            pass

    async with hosting(Agent("a"), store=store_location, model=model) as host:
        await host.run("a", "Hi.", thread="s")

    assert len(model.requests[-1].messages) == 81


@pytest.fixture
def play_during_a_slow_renewal(monkeypatch):
    """The last call comes while a snapshot is being made, and its own hold ends first."""
    began, renew = asyncio.Event(), snapshots.renew

    async def renew_slowly(store, id):
        began.set()
        await asyncio.sleep(6 * RECORD_LINGER)
        await renew(store, id)

    async def play(host):
        async with host.session("app", id="s") as session:
            await session.before_turn("Go.")
            monkeypatch.setattr(snapshots, "EVERY", 1)
            await began.wait()
            monkeypatch.setattr(snapshots, "EVERY", 1000)
            await session.before_tool(ToolCall("last", "look", {}))

    monkeypatch.setattr(snapshots, "renew", renew_slowly)
    return play


async def test_a_host_that_closes_finishes_its_snapshot(host_of, play_during_a_slow_renewal):
    async with host_of() as host:
        await play_during_a_slow_renewal(host)

    async with host_of() as host:
        assert await host._runtime.store.snapshot("s")


async def test_a_snapshot_being_made_does_not_stop_a_deletion(host_of, play_during_a_slow_renewal):
    async with host_of() as host:
        await play_during_a_slow_renewal(host)

        await host.delete_thread("s")

        assert await host._runtime.store.snapshot("s") is None
