"""Messages that wait behind a turn, and a turn that is stopped in mid-reply."""

import asyncio

import pytest

from hookstead import Agent, Decision, Host, Model, Patch
from support.hooks import plugin
from support.models import Script


def test_a_queued_message_is_listed_and_one_that_is_withdrawn_never_runs(daemon, gate):
    thread = daemon.thread()
    queue = f"/threads/{thread}/queue"
    running, gone, kept = (daemon.send(thread, text) for text in (f"wait {gate.path}", "no", "yes"))
    assert daemon.get(queue) == [{"turn": gone, "content": "no"}, {"turn": kept, "content": "yes"}]

    turns = gone, gone, running
    assert [daemon.http.delete(f"{queue}/{each}").status_code for each in turns] == [200, 404, 404]
    assert [each["turn"] for each in daemon.get(queue)] == [kept]
    assert len(daemon.events(thread, "queue.updated")) == 3

    gate.open()
    assert daemon.ended(thread, gone)["text"] == "The message was withdrawn."
    assert daemon.ended(thread, kept)["status"] == "completed"
    assert (daemon.texts(thread)[2:], daemon.get(queue)) == (["yes", "yes"], [])


class Unfinished(Model):
    def __init__(self):
        self.has_begun = asyncio.Event()

    async def complete(self, request):
        request.on_text("Once upon ")
        request.on_text("a time")
        self.has_begun.set()
        await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("decision", "stream", "kept"),
    [
        (None, True, ["Once upon a time"]),
        (Decision(text="Once"), True, ["Once"]),
        (Decision(block="No stories."), True, []),
        (None, False, []),
    ],
)
async def test_a_stop_keeps_the_reply_so_far_as_the_hooks_pass_it(decision, stream, kept):
    agent = Agent("teller", model=(model := Unfinished()), stream=stream)
    async with Host([agent], plugins={"review": plugin(step_after=lambda: decision)}) as host:
        turn = asyncio.create_task(host.run("teller", "A story.", thread="t"))
        await model.has_begun.wait()
        await host.cancel("t")

        assert (await turn).status == "stopped"
        page = await (await host.thread("t")).get_messages(order="asc")
        assert [message.content for message in page.messages] == ["A story.", *kept]


async def test_a_stop_before_the_session_has_started_leaves_that_to_the_next_turn():
    has_begun = asyncio.Event()

    async def session_start():
        if not has_begun.is_set():
            has_begun.set()
            await asyncio.Event().wait()
        return Patch(block="Closed.")

    plugins = {"gate": plugin(session_start=session_start)}
    async with Host([Agent("a", model=Script("Never."))], plugins=plugins) as host:
        turn = asyncio.create_task(host.run("a", "One.", thread="t"))
        await has_begun.wait()
        await host.cancel("t")

        assert (await turn).status == "stopped"
        assert (await host.run("a", "Two.", thread="t")).text == "Closed."
