"""Short ways to run turns on a real host, and to look at what they left."""

import asyncio
import inspect

from attrs import frozen

from hookstead import Host, TurnResult, tool
from support.models import Script

PATIENCE = 15


def hosting(*agents, store=":memory:", **options):
    return Host(agents, store=store, discover=False, **options)


def recording(name, ran, **options):
    """A tool that adds its one argument to `ran`."""

    async def record(value: str = ""):
        ran.append(value or name)
        return f"did {value or name}"

    return tool(record, name=name, **options)


class Gate:
    """Holds up whoever passes, until it is opened."""

    def __init__(self):
        self.reached, self.opened = asyncio.Event(), asyncio.Event()

    async def wait(self):
        self.reached.set()
        await self.opened.wait()

    def reply(self, reply):
        """A model's reply that waits here."""

        async def held(request):
            await self.wait()
            return reply

        return held

    def tool(self, name="slow", **options):
        async def held():
            await self.wait()
            return "passed"

        return tool(held, name=name, **options)


@frozen
class Played:
    result: TurnResult
    script: Script
    events: list
    messages: tuple
    """All that is stored, silent messages too, the oldest first."""
    state: dict

    @property
    def ending(self):
        return self.result.status, self.result.text

    @property
    def calls(self):
        return [(each["name"], each["status"]) for each in data_of(self.events, "tool.ended")]


async def play(agent, *replies, prompt="Go.", info=None, **options):
    """Run one turn on a new host, and check that the model only ever saw valid histories."""
    script, events = Script(*replies), []
    async with hosting(agent, model=script, **options) as host:
        with host.listen(events.append):
            result = await host.run(agent.id, prompt, info=info)
        thread = await host.thread(result.thread)
        played = Played(result, script, events, await stored(thread), thread.state)
    for request in script.requests:
        assert_valid(request.messages)
    return played


async def stored(thread):
    return (await thread.get_messages(1000, order="asc", include_silent=True)).messages


def contents(messages):
    return [message.content for message in messages]


def data_of(events, type):
    return [event.data for event in events if event.type == type]


def offered(request):
    return [spec.name for spec in request.tools]


async def soon(awaitable):
    """Fail, rather than hang, if something never ends."""
    return await asyncio.wait_for(awaitable, PATIENCE)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not (await met if inspect.isawaitable(met := condition()) else met):
            await asyncio.sleep(0.005)


def assert_valid(messages):
    """What `ModelRequest` promises a provider."""
    assert next(message.role for message in messages if message.role != "system") == "user"
    assert messages[-1].role != "assistant"
    ids = [call.id for message in messages for call in message.tool_calls]
    assert len(ids) == len(set(ids))

    unanswered = []
    for message in messages:
        if message.role == "tool":
            assert unanswered[:1] == [message.call_id]
            del unanswered[0]
        else:
            assert unanswered == []
            unanswered = [call.id for call in message.tool_calls]
    assert unanswered == []
