"""An image is stored once, outlives the process, and goes with the last thread that has it."""

import asyncio
import contextlib

import pytest

from hookstead import Agent, Ask, StoreError, tool
from hookstead._stores.store import open_database
from support.hooks import plugin
from support.images import image, png, shown
from support.models import Script, calls
from support.turns import Gate, hosting, soon, stored, until


@tool
def photo():
    return image(1)


AGENT = Agent("a", tools=[photo])


@pytest.fixture
def sql(store_location, home):
    def execute(statement):
        with contextlib.closing(open_database(store_location, home)) as database:
            database.connect()
            return database.execute(statement)

    return execute


async def test_a_later_process_has_them_whatever_the_masks(store_location):
    masks = {"p": plugin(register_masks=lambda: [lambda text: text.replace("png", "[hidden]")])}
    script = Script(calls(("photo", {})), "Seen.", "Again.")
    for prompt, images in (("Look.", [image(0)]), ("And now?", [])):
        async with hosting(AGENT, store=store_location, model=script, plugins=masks) as host:
            await host.run("a", prompt, thread="t", images=images)
            messages = await stored(await host.thread("t"))

    assert shown(script.requests[-1]) == [("user", png(0)), ("tool", png(1))]
    assert script.requests[-1].messages[0].images[0].media_type == "image/png"
    assert [each.data for message in messages for each in message.images] == [png(0), png(1)]


async def test_a_queued_prompt_keeps_them_across_a_restart(store_location):
    careful, script = AGENT.before("tool.execute", lambda: Ask("Sure?")), Script()
    script.replies = [calls(("photo", {})), "No photo.", "Seen."]
    async with hosting(careful, store=store_location, model=script) as host:
        (approval,) = (await host.run("a", "Go.", thread="t")).approvals
        await host.run("a", "Look.", thread="t", images=[image(0)])
    async with hosting(careful, store=store_location, model=script) as host:
        await host.deny(approval.id)
        assert (await host.resume("t")).text == "Seen."
    assert shown(script.requests[-1]) == [("user", png(0))]


async def test_a_prompt_from_another_host_brings_them(store_location, sql):
    gate = Gate()
    script = Script(gate.reply("First."), "Seen.")
    async with (
        hosting(AGENT, store=store_location, model=script) as owner,
        hosting(AGENT, store=store_location, model=script) as guest,
    ):
        first = asyncio.create_task(owner.run("a", "Go.", thread="t"))
        await soon(gate.reached.wait())
        second = asyncio.create_task(guest.run("a", "Look.", thread="t", images=[image(0)]))
        await until(lambda: sql("SELECT 1 FROM entries WHERE kind = 'turn.queued'"))
        gate.opened.set()
        await soon(asyncio.gather(first, second))
    assert shown(script.requests[-1]) == [("user", png(0))]


async def test_one_copy_serves_every_thread_until_the_last_is_deleted(store_location, sql):
    large = image(0, 200)
    async with hosting(AGENT, store=store_location, model=Script(*["Seen."] * 3)) as host:
        for thread in ("t", "t", "u"):
            await host.run("a", "Look.", thread=thread, images=[large, large])
        assert sql("SELECT id, data FROM images") == [(large.id, large.data)]
        assert sql("SELECT sum(length(body)) FROM entries")[0][0] < large.size / 10
        store = host._runtime.store
        assert min(await store.weight("t"), await store.size()) > large.size

        await host.delete_thread("t")
        assert (await stored(await host.thread("u")))[0].images[0].data == large.data
        await host.delete_thread("u")
    assert sql("SELECT 1 FROM images") == sql("SELECT 1 FROM thread_images") == []


async def test_a_missing_one_is_damage_unless_a_summary_has_replaced_it(store_location, sql):
    script = Script("Seen.", "Seen.", "Gist.", "Still here.")
    async with hosting(AGENT, store=store_location, model=script) as host:
        for thread in ("whole", "summarised"):
            await host.run("a", "Look.", thread=thread, images=[image(0)])
        await (await host.thread("summarised")).compact()
    sql("DELETE FROM images")

    async with hosting(AGENT, store=store_location, model=script) as host:
        assert (await host.run("a", "And?", thread="summarised")).text == "Still here."
        for _ in range(2):
            with pytest.raises(StoreError, match="one of its images is missing"):
                await host.run("a", "And?", thread="whole")
