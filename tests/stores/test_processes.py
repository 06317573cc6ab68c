"""Real processes on one journal: killed, and side by side."""

import asyncio

import pytest

from hookstead import HooksteadError
from support.turns import assert_valid, contents, hosting, soon, stored, until
from support.worker import go_on, ledger, paused_at, shop


def statuses(messages):
    return [message.status for message in messages if message.role == "tool"]


@pytest.mark.parametrize(
    ("point", "acknowledged", "payment", "done"),
    [
        ("before pay", 2, "success", ["pay", "ship"]),
        ("pay", 2, "uncertain", ["pay", "ship"]),
        ("after pay", 2, "uncertain", ["pay", "ship"]),
        ("model 1", 3, "success", ["pay", "ship"]),
        ("ship", 4, "success", ["pay", "ship", "ship"]),
        ("turn.after", 5, "success", ["pay", "ship"]),
    ],
)
async def test_a_killed_turn_resumes_and_only_an_idempotent_tool_runs_again(
    store_location, point, acknowledged, payment, done
):
    async with hosting(store=store_location) as watcher, paused_at(point, store_location) as child:

        async def caught_up():
            return (await (await watcher.thread("t")).get_messages()).total == acknowledged

        await until(caught_up)
        child.kill()

    async with hosting(shop(), store=store_location) as host:
        result = await soon(host.resume("t"))
        messages = await stored(await host.thread("t"))
    assert (result.text, ledger(), statuses(messages)) == ("Bought.", done, [payment, "success"])
    assert_valid(messages[:-1])


async def test_a_message_from_another_process_waits_for_the_running_turn(store_location):
    async with (
        paused_at("pay", store_location) as child,
        hosting(shop(), store=store_location) as host,
    ):
        turn = asyncio.create_task(host.run("shop", "thanks", thread="t"))
        thread = await host.thread("t")
        await thread.update_state({"vip": True})
        await thread.inject_message("user", "A note.")

        async def delivered():
            return "A note." in contents(await stored(thread))

        await until(delivered)
        assert not turn.done()
        go_on()
        assert (await soon(turn)).text == "You said thanks."
        assert await child.stdout.read() == b"completed\n"
        said = [m.content for m in await stored(thread) if m.content and m.role != "tool"]
    assert said == ["buy", "A note.", "Bought.", "thanks", "You said thanks."]
    assert (ledger(), thread.state) == (["pay", "ship"], {"vip": True})


async def test_another_process_can_cancel_but_cannot_run_a_tool_beside_the_turn(store_location):
    async with (
        paused_at("pay", store_location) as child,
        hosting(shop(), store=store_location) as host,
    ):
        thread = await host.thread("t")
        with pytest.raises(HooksteadError, match=r"Another process.*queue_tool"):
            await thread.invoke_tool("ship")
        assert await host.cancel("t")
        assert await soon(child.stdout.read()) == b"stopped\n"
        assert (statuses(await stored(thread)), ledger()) == (["uncertain"], ["pay"])


async def test_what_was_left_for_a_process_that_dies_is_not_lost(store_location):
    async with (
        paused_at("pay", store_location) as child,
        hosting(shop(), store=store_location) as host,
    ):
        thread = await host.thread("t")
        turn = asyncio.create_task(host.run("shop", "thanks", thread="t"))
        await thread.inject_message("user", "A note.")
        child.kill()
        assert (await soon(turn)).text == "You said thanks."
        texts = contents(await stored(thread))
    assert (texts.count("A note."), texts.count("Bought."), ledger()) == (1, 1, ["pay", "ship"])
