"""`ThreadState` is the same to a tool, to a hook and at rest, async or blocking."""

import asyncio
import inspect
import uuid

import pytest

from hookstead import Agent, InvalidError, NotFoundError, Rewrite, ThreadState, ToolCall, tool
from support.hooks import plugin
from support.models import Script, calls
from support.turns import Gate, contents, data_of, hosting, play, recording, soon, stored

EFFECTS = {"effects": plugin(register_effects=lambda: [recording("remind", [])])}


def tour(thread):
    """Uses every member that has a result, through its blocking twin."""
    note = thread.sync.inject_message("system", "Note.", silent=True, metadata={"by": "tour"})
    assert (note.role, note.silent, note.metadata) == ("system", True, {"by": "tour"})
    assert thread.sync.get_messages(1, include_silent=True).messages == (note,)
    assert note not in thread.sync.get_messages().messages
    assert thread.execution is None or thread.execution.message_history[-1] == note

    turn = thread.sync.get_turn()
    assert turn.permission_mode == ("default" if thread.execution else None)
    assert bool(turn.id) == bool(turn.model) == bool(thread.execution)

    effect = thread.sync.schedule_effect("remind", {"value": "later"}, delay_ms=60_000)
    assert [each.id for each in thread.sync.list_effects()] == [str(uuid.UUID(effect))]
    assert [thread.sync.cancel_effect(effect) for _ in range(2)] == [True, False]

    assert thread.sync.invoke_tool("ping").result == "did ping"
    assert thread.sync.run_agent("child", "Hello.").text == "Hi."
    thread.emit("toured", {"in_turn": thread.execution is not None})
    thread.sync.update_state({"toured": True})
    thread.sync.flush()
    assert thread.state == {"toured": True}


@pytest.mark.parametrize("place", ["tool", "hook", "rest"])
async def test_every_member_behaves_alike(place, tmp_path):
    agent = Agent("a", tools=[recording("ping", []), tool(tour, uses=["ping"])])
    if place == "hook":
        agent = agent.before("turn", tour)
    replies = [calls(("tour", {})), "Done."] if place == "tool" else ["Done."]
    child, events, store = Agent("child", model=Script("Hi.")), [], str(tmp_path / "journal.db")

    async with hosting(agent, child, store=store, plugins=EFFECTS, model=Script(*replies)) as host:
        thread = await host.create_thread("a", id="t")
        with host.listen(events.append):
            if place == "rest":
                await asyncio.to_thread(tour, thread)
            else:
                assert (await host.run("a", "Go.", thread="t")).text == "Done."

    assert {each["status"] for each in data_of(events, "tool.ended")} == {"success"}
    assert data_of(events, "event") == [
        {"eventType": "toured", "data": {"in_turn": place != "rest"}}
    ]
    async with hosting(store=store) as host:
        thread = await host.thread("t")
        assert (thread.state, await thread.list_effects()) == ({"toured": True}, ())
        assert "Note." in contents(await stored(thread))


async def test_each_coroutine_has_a_blocking_twin_with_its_signature():
    async with hosting() as host:
        thread = await host.create_thread()
    names = [name for name, _ in inspect.getmembers(ThreadState, inspect.iscoroutinefunction)]
    assert "inject_message" in names
    for name in names:
        twin = getattr(thread.sync, name)
        assert inspect.signature(twin) == inspect.signature(getattr(thread, name))


@pytest.mark.parametrize(
    ("member", "args", "cause"),
    [
        ("inject_message", {"role": "tool", "content": "x"}, "Unknown role 'tool'"),
        ("inject_message", {"role": "user", "content": 7}, "Expected text"),
        ("inject_message", {"role": "user", "content": "x" * 4_000_001}, "limit"),
        ("inject_message", {"role": "user", "content": "", "metadata": {"a": {1}}}, "not JSON"),
        ("get_messages", {"limit": -1}, "limit must be"),
        ("get_messages", {"offset": -1}, "offset must be"),
        ("get_messages", {"max_depth": "1"}, "max_depth must be"),
        ("get_messages", {"order": "up"}, "Unknown order"),
        ("emit", {"type": "x", "data": object()}, "not JSON"),
        ("emit", {"type": "x", "data": float("nan")}, "not JSON"),
        ("emit", {"type": ""}, "type is a string"),
        ("update_state", {"values": [1]}, "JSON object"),
        ("queue_tool", {"name": "shell", "args": "ls"}, "JSON object"),
        ("schedule_effect", {"name": "remnid"}, "Did you mean 'remind'"),
        ("schedule_effect", {"name": "remind", "args": {"valeu": ""}}, "Bad arguments"),
        ("schedule_effect", {"name": "remind", "delay_ms": -1}, "delay_ms must be"),
        ("run_agent", {"agent": "nobody", "prompt": "Hi."}, "no agent 'nobody'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_input_is_named_and_stores_nothing(member, args, cause):
    async def attempt():
        await getattr(thread, member)(**args)

    events = []
    async with hosting(plugins=EFFECTS) as host:
        thread = await host.create_thread()
        with host.listen(events.append):
            with pytest.raises((InvalidError, NotFoundError), match=cause):
                await attempt()
            await thread.flush()
    assert events == []


async def test_progress_reaches_listeners_while_the_tool_still_runs():
    heard = asyncio.Event()

    async def work(thread):
        thread.emit("progress", {"done": 0.5})
        await soon(heard.wait())

    script = Script(calls(("work", {})), "Done.")
    async with hosting(Agent("a", tools=[work]), model=script) as host:
        with host.listen(lambda event: event.type == "event" and heard.set()):
            await host.run("a", "Go.")
    assert script.results == [""]


async def write_everything(thread):
    thread.emit("once")
    await thread.inject_message("user", "Once.")
    await thread.schedule_effect("remind", delay_ms=60_000)
    await thread.update_state({"count": thread.state.get("count", 0) + 1})
    await thread.invoke_tool("ping")
    await thread.run_agent("child", "Hello.")
    thread.queue_tool("ping", {"value": "queued"})


@pytest.mark.parametrize("place", ["hook", "idempotent tool"])
async def test_an_action_that_runs_again_repeats_none_of_its_writes(tmp_path, place):
    gate, ran, events, runs = Gate(), [], [], []

    async def write(thread):
        runs.append(place)
        await write_everything(thread)
        await gate.wait()

    tools = [recording("ping", ran), tool(write, uses=["ping"], idempotent=True)]
    agent, replies = Agent("a", tools=tools), [calls(("write", {})), "Done."]
    if place == "hook":
        agent, replies = agent.before("turn", write), ["Done."]
    child = Agent("child", model=Script("Hi."))
    options = {"store": str(tmp_path / "db"), "plugins": EFFECTS, "model": Script(*replies)}

    async with hosting(agent, child, **options) as host:
        with host.listen(events.append):
            turn = asyncio.create_task(host.run("a", "Go.", thread="t"))
            await soon(gate.reached.wait())
    await asyncio.gather(turn, return_exceptions=True)

    gate.opened.set()
    async with hosting(agent, child, **options) as host:
        with host.listen(events.append):
            assert (await host.resume("t")).text == "Done."
        thread = await host.thread("t")
        assert contents(await stored(thread)).count("Once.") == 1
        assert (len(await thread.list_effects()), thread.state) == (1, {"count": 1})
    assert (len(runs), ran, len(data_of(events, "event"))) == (2, ["ping", "queued"], 1)
    assert len(child.model.requests) == 1


async def test_a_hook_that_judges_a_rewrite_again_writes_once_for_each_form():
    seen = []

    async def note(call, thread):
        seen.append(call.args)
        await thread.inject_message("system", "Judged.")

    agent = Agent("a", tools=[recording("ping", [])]).before("tool.execute", note)
    agent = agent.before("tool.execute", lambda: Rewrite({"value": "new"}))
    played = await play(agent, calls(("ping", {})), "Done.")
    assert (seen, contents(played.messages).count("Judged.")) == ([{}, {"value": "new"}], 2)


async def test_the_same_hook_writes_again_in_the_next_turn():
    async def note(thread):
        await thread.inject_message("system", "Again.")

    async with hosting(Agent("a").before("step", note), model=Script("1", "2")) as host:
        for text in "12":
            await host.run("a", text, thread="t")
        notes = [m for m in await stored(await host.thread("t")) if m.content == "Again."]
    assert len({note.id for note in notes}) == 2


async def test_what_a_sync_hook_emits_comes_before_the_call_starts():
    plugins = {"p": plugin(tool_execute_before=lambda call, thread: thread.emit("seen", call.id))}
    types = []
    async with hosting(plugins=plugins) as host, host.session("app") as session:
        with host.listen(lambda event: types.append(event.type)):
            for n in range(20):
                await session.before_tool(ToolCall(str(n), "look", {}))
            await host.threads()  # This writes what is pending, and so publishes it.

    assert [each for each in types if each in ("event", "tool.started")] == [
        "event",
        "tool.started",
    ] * 20


async def test_a_sync_tool_may_raise_an_error_that_is_false():
    class NoRowsError(Exception):
        def __len__(self):
            return 0

    def query():
        raise NoRowsError("None.")

    async with hosting(
        Agent("a", tools=[query]), model=Script(calls(("query", {})), "Done.")
    ) as host:
        assert (await soon(host.run("a", "Go."))).text == "Done."
