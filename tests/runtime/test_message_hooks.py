"""The four message hooks, and the histories that providers get whatever is injected."""

import random

import pytest
from attrs import evolve

from hookstead import Agent, Decision, HooksteadError, Message, tool
from support.models import Script, calls
from support.providers import ModelServer
from support.turns import contents, hosting, play, recording, stored

PING = calls(("ping", {}))
AGENT = Agent("a", tools=[recording("ping", [])])


async def test_every_message_passes_both_create_hooks():
    async def note(thread):
        return (await thread.inject_message("system", "note")).content + "!"

    after = []
    agent = (
        Agent("a", tools=[note])
        .before("message.create", lambda message: evolve(message, content=message.content.upper()))
        .after("message.create", lambda message: after.append(message))
    )
    played = await play(agent, calls(("note", {}), text="hm"), "done")
    assert contents(played.messages) == ["GO.", "HM", "NOTE", "NOTE!", "DONE"]
    assert (tuple(after), played.result.text) == (played.messages, "DONE")


async def test_a_thread_that_is_made_again_for_another_agent_gets_that_agents_hooks():
    after, script = [], Script("one", "two")
    loud = (
        Agent("loud")
        .before("message.create", lambda message: evolve(message, content=message.content.upper()))
        .after("message.create", lambda message: after.append(message.content))
    )
    async with hosting(Agent("quiet"), loud, model=script) as host:
        still_in_use = await host.create_thread("quiet", id="t")
        await host.run("quiet", "first", thread=still_in_use.id)
        await host.delete_thread("t")
        await host.run("loud", "second", thread="t")
    assert after == ["SECOND", "TWO"]


async def test_a_create_hook_cannot_break_the_history():
    agent = AGENT.before("message.create", lambda: Message("system", "x", metadata={"seen": 1}))
    played = await play(agent, PING, "Done.")
    assert [m.role for m in played.messages] == ["user", "assistant", "tool", "assistant"]
    assert all(message.metadata == {"seen": 1} for message in played.messages)


@pytest.mark.parametrize(
    ("secret", "status"), [("Go.", "blocked"), ("did ping", "completed"), ("Done.", "blocked")]
)
async def test_a_failed_create_hook_keeps_the_content_out(secret, status):
    def check(message):
        if message.content == secret:
            raise ValueError(secret)

    played = await play(AGENT.before("message.create", check), PING, "Done.")
    assert played.result.status == status
    assert secret not in repr([played.messages, played.result])


async def test_an_injection_that_a_hook_fails_on_raises_and_stores_nothing():
    async with hosting(AGENT.before("message.create", lambda: 1 / 0)) as host:
        thread = await host.create_thread("a")
        with pytest.raises(HooksteadError, match="was not stored"):
            await thread.inject_message("user", "Hi.")
        assert await stored(thread) == ()


@pytest.mark.parametrize("side", ["before", "after"])
async def test_a_create_hook_that_always_injects_is_bounded(side):
    count = []

    async def echo(thread):
        count.append(1)
        await thread.inject_message("system", "Echo.")

    await play(getattr(AGENT, side)("message.create", echo), "Done.")
    assert 1 < len(count) < 50


async def test_the_filters_run_in_order_and_change_only_what_the_model_sees():
    def adding(text):
        return lambda messages: [*messages, Message("user", f"{text} {len(messages)}")]

    agent = AGENT.on("history.prefilter", adding("ready")).on("messages.filter", adding("stored"))
    played = await play(agent, "Done.")
    assert contents(played.script.requests[0].messages) == ["Go.", "stored 1", "ready 2"]
    assert contents(played.messages) == ["Go.", "Done."]


@pytest.mark.parametrize("point", ["messages.filter", "history.prefilter"])
class TestEitherFilter:
    async def test_what_it_injects_is_seen_at_the_next_assembly(self, point):
        async def inject(messages, thread):
            if len(messages) == 1:
                await thread.inject_message("system", "Late.", silent=True)

        played = await play(AGENT.on(point, inject), PING, "Done.")
        seen = ["Late." in contents(request.messages) for request in played.script.requests]
        assert seen == [False, True]

    @pytest.mark.parametrize("role", ["user", "assistant", "tool"])
    async def test_what_it_breaks_is_mended(self, point, role):
        agent = AGENT.on(point, lambda messages: [m for m in messages if m.role != role] * 2)
        assert (await play(agent, PING, PING, "Done.")).ending == ("completed", "Done.")

    async def test_its_failure_blocks_the_model_call(self, point):
        played = await play(AGENT.on(point, lambda: "nonsense"), "Never.")
        assert (played.result.status, played.script.requests) == ("blocked", [])


async def test_a_message_injected_among_calls_follows_their_results():
    async def note(thread):
        await thread.inject_message("assistant", "Aside.", silent=True)

    script = Script(calls(("note", {}), ("note", {})), "Done.")
    async with hosting(Agent("a", tools=[note]), model=script) as host:
        await host.run("a", "Go.")
    roles = [message.role for message in script.requests[1].messages]
    assert roles == ["user", "assistant", "tool", "tool", "assistant", "assistant", "user"]


class Meddler:
    """Injects, queues, stops, filters and compacts at random, from every place that can."""

    def __init__(self, seed):
        self.chance = random.Random(seed)

    async def inject(self, thread):
        chance = self.chance
        while chance.random() < 0.4:
            role = chance.choice(["user", "assistant", "system"])
            text = chance.choice(["", " \n", "Text.", "Text. ", "\0"])
            await thread.inject_message(role, text, silent=chance.random() < 0.5)

    async def meddle(self, thread):
        await self.inject(thread)
        draw = self.chance.random()
        if draw < 0.05:
            thread.queue_tool("work")
        elif draw < 0.06:
            thread.execution.stop()
        elif draw < 0.08:
            await thread.compact()

    async def shuffle(self, messages, thread):
        await self.inject(thread)
        if self.chance.random() < 0.2:
            return self.chance.choices(messages, k=len(messages))
        return None

    async def object(self):
        return Decision(retry="Again.") if self.chance.random() < 0.1 else None

    def agent(self):
        agent = Agent("a", tools=[tool(self.meddle, name="work", uses=["work"])])
        for scope in ("turn", "step", "tool.execute"):
            agent = agent.before(scope, self.meddle).after(scope, self.meddle)
        agent = agent.on("messages.filter", self.shuffle).on("history.prefilter", self.shuffle)
        agent = agent.after("step", self.object)
        return agent.facing(Agent("b"), max_rounds=2) if self.chance.random() < 0.3 else agent

    def replies(self):
        for _ in range(12):
            work = [("work", {})] * self.chance.randint(0, 3)
            yield calls(*work, text=self.chance.choice(["", "Hm."]) if work else "Done.")


async def test_both_providers_accept_the_history_whatever_is_injected(monkeypatch):
    meddlers = {f"a{seed}": Meddler(seed) for seed in range(16)}
    agents = [evolve(meddler.agent(), id=id) for id, meddler in meddlers.items()]
    with ModelServer(default="Done.") as server:
        for name, value in {**server.environ, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        async with hosting(*agents) as host:
            for id, meddler in meddlers.items():
                thread, server.replies = await host.create_thread(id), list(meddler.replies())
                for provider in ("openai", "anthropic") * 2:
                    await meddler.inject(thread)
                    result = await host.run(id, "Go.", thread=thread.id, model=f"{provider}:tiny")
                    assert server.rejected == [], id
                    assert result.status != "blocked", result.text
    assert len(server.requests) > 150
