"""`hookstead.client`, against a real daemon."""

import asyncio
import contextlib
import socket

import pytest

from hookstead import HooksteadError, InvalidError, NotFoundError, Usage
from hookstead.client import Client
from support.rig import order


@pytest.fixture
async def client(daemon, monkeypatch):
    monkeypatch.setenv("HOOKSTEAD_HOME", str(daemon.home))
    async with Client() as client:
        yield client


async def test_it_finds_this_homes_daemon_and_describes_it(client, daemon):
    assert (await client.status()).pid == daemon.process.pid
    assert "bird" in [agent.id for agent in await client.agents()]
    assert (await client.manifest("bird"))["agent"] == "bird"
    assert ("parrot", "active") in [(each.name, each.status) for each in await client.plugins()]


async def test_a_conversation_from_start_to_end(client):
    thread = await client.create_thread("bird", id="client:1")
    result = await client.run(thread.id, "héllo", info={"tenant": "acme"})
    assert (result.status, result.text, result.usage) == ("completed", "héllo", Usage(3, 2))

    page = await client.get_messages(thread.id, limit=1, order="asc")
    assert (page.messages[0].role, page.total, page.has_more) == ("user", 2, True)
    assert await client.threads("client:1") == [await client.thread(thread.id)]
    assert (await client.call_endpoint(thread.id, "shout", {"type": "x"})).text == "sent"

    await client.run(thread.id, "more")
    await client.compact(thread.id)
    async with contextlib.aclosing(client.events(thread.id, cursor=0)) as events:
        compacted = await anext(e async for e in events if e.type == "session.compacted")
    assert compacted.thread == thread.id

    await client.delete_thread(thread.id)
    with pytest.raises(NotFoundError, match="no thread"):
        await client.thread(thread.id)


@pytest.mark.parametrize(("approved", "text"), [(True, "done"), (False, "Not today.")])
async def test_approvals(client, daemon, approved, text):
    thread = (await client.create_thread("bird")).id
    result = await client.run(thread, order("risky"))
    (approval,) = result.approvals
    assert result.status == "waiting"
    assert approval in await client.approvals()

    await (client.approve(approval.id) if approved else client.deny(approval.id, text))
    (started,) = daemon.events(thread, "turn.started")
    assert text in daemon.ended(thread, started["turn"], past_waiting=True)["text"]


async def test_run_returns_when_its_message_is_behind_an_approval(client):
    thread = (await client.create_thread("bird")).id
    await client.run(thread, order("risky"))

    result = await asyncio.wait_for(client.run(thread, "next"), 10)
    assert (result.status, len(result.approvals)) == ("waiting", 1)


async def test_send_cancel_and_effects(client, gate):
    thread = (await client.create_thread("bird")).id
    turns = {await client.send(thread, f"wait {gate.path}", idempotency_key="k") for _ in "12"}
    assert len(turns) == 1
    assert await client.cancel(thread)

    id = await client.schedule_effect(thread, "mark", {"path": gate.path}, delay_ms=3_600_000)
    assert [(e.id, e.name) for e in await client.list_effects(thread)] == [(id, "mark")]
    await client.cancel_effect(thread, id)
    assert await client.list_effects(thread) == []


async def test_errors_keep_their_kind_and_their_words(client, daemon):
    with pytest.raises(NotFoundError, match="Did you mean 'bird'"):
        await client.create_thread("brid")
    with pytest.raises(InvalidError, match="absolute path"):
        await client.create_thread(cwd="relative")
    with pytest.raises(NotFoundError, match="no thread"):
        await anext(client.events("absent"))
    async with Client(daemon.url, "wrong") as stranger:
        with pytest.raises(HooksteadError, match="token is wrong"):
            await stranger.status()
        with pytest.raises(HooksteadError, match="token is wrong"):
            await anext(stranger.events())


async def test_the_owners_token_goes_to_no_other_address(client, daemon):
    async with Client(f"http://localhost:{daemon.port}") as elsewhere:
        with pytest.raises(HooksteadError, match="token"):
            await elsewhere.status()


async def test_with_no_daemon_it_says_so():
    with pytest.raises(HooksteadError, match="hookstead serve"):
        Client()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with Client(f"http://127.0.0.1:{closed.getsockname()[1]}", "token") as client:
            with pytest.raises(HooksteadError, match="Cannot reach"):
                await client.status()
