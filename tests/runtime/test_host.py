"""A call to `Host` that cannot work says why and stores nothing. Idle threads leave memory."""

import gc
import weakref

import pytest

from hookstead import Agent, HooksteadError, InvalidError, Model, ModelReply, NotFoundError
from support.models import Script
from support.turns import hosting


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"agent": "suport"}, "Did you mean 'support'"),
        ({"model": None}, "No model is set"),
        ({"model": "opnai:tiny"}, "openai"),
        ({"prompt": None}, "Expected text"),
        ({"prompt": "x" * 4_000_001}, "limit is 4,000,000"),
        ({"info": {"when": object()}}, "not JSON"),
        ({"thread": "../t"}, "cannot name a thread"),
        ({"thread": "t~child"}, "marks a sub-agent"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_run_is_refused(changes, cause):
    events, good = [], {"agent": "support", "prompt": "Hi.", "thread": "t", "model": Script()}
    async with hosting(Agent("support")) as host:
        with host.listen(events.append), pytest.raises(HooksteadError, match=cause):
            await host.run(**good | changes)
        with pytest.raises(NotFoundError):
            await host.thread("t")
    assert events == []


async def test_a_thread_belongs_to_its_agent():
    async with hosting(Agent("a"), Agent("b"), model=Script()) as host:
        await host.create_thread("a", id="t")
        with pytest.raises(InvalidError, match="is for the agent 'a'"):
            await host.run("b", "Hi.", thread="t")
        with pytest.raises(NotFoundError, match="no turn yet"):
            await host.resume("t")


async def test_a_closed_host_and_its_threads_say_so():
    async with hosting(store=None) as host:
        thread = await host.create_thread()
    for late in (host.approvals(), thread.get_messages(), thread.update_state({"a": 1})):
        with pytest.raises(HooksteadError, match="async with"):
            await late


async def test_a_thread_that_leaves_memory_is_freed_without_the_garbage_collector():
    seen = []

    class Forgetful(Model):
        async def complete(self, request):
            seen.append(weakref.ref(request.messages[0]))
            return ModelReply("Done.")

    gc.disable()
    try:
        async with hosting(Agent("a"), model=Forgetful()) as host:
            for _ in range(202):
                await host.run("a", "Hi.")
            assert [message() is None for message in seen[:3]] == [True, True, False]
    finally:
        gc.enable()
