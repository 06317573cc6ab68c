"""Sync and async hooks: where they run, and what happens to one that is late."""

import asyncio
import contextlib
import contextvars
import queue
import threading

import pytest

from hookstead import Allow, Deny, HooksteadError, Host, Patch, capability
from support.hooks import Played, answering, play, plugin, shell
from support.models import Script

HASTY = {"slow": {"timeout": 0.05}}


@pytest.fixture
def release():
    """What a hung sync hook waits for."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
async def release_async():
    event = asyncio.Event()
    yield event
    event.set()
    await asyncio.sleep(0)


async def test_consecutive_sync_hooks_share_one_hop_off_the_loop():
    # Each hop starts from a fresh copy of the loop's context.
    earlier, seen = contextvars.ContextVar("earlier", default=0), []

    def count():
        seen.append((earlier.get(), threading.current_thread() is threading.main_thread()))
        earlier.set(earlier.get() + 1)

    async def between():
        seen.append(threading.current_thread() is threading.main_thread())

    hooks = zip("abcde", [count, count, count, between, count], strict=True)
    await play("done", plugins={name: plugin(turn_before=hook) for name, hook in hooks})
    assert seen == [(0, False), (1, False), (2, False), True, (0, False)]


async def test_a_hung_sync_hook_denies_and_the_hooks_after_it_still_run(release):
    plugins = {"slow": plugin(tool_execute_before=lambda: release.wait() and None)}
    played = await play(
        plugins=plugins | answering("tool_execute_before", then=Allow()), tables=HASTY
    )
    assert played.ran == []
    assert "Plugin 'slow' failed in tool.execute.before: it took over 0.05 s" in played.told
    assert [a["answer"] for a in played.answers("tool.execute.before")] == ["failure", "allow"]


async def test_each_hook_in_a_hop_has_its_own_timeout(release):
    plugins = answering("tool_execute_before", patient=None)
    plugins["slow"] = plugin(tool_execute_before=lambda: release.wait() and None)
    played = await play(plugins=plugins, tables={"patient": {"timeout": 600}} | HASTY)
    assert "'slow'" in played.told
    assert "'patient'" not in played.told


async def test_a_short_timeout_holds_after_a_hop_with_a_long_one(release):
    plugins = answering("turn_before", patient=None)
    plugins["slow"] = plugin(tool_execute_before=lambda: release.wait() and None)
    played = await play(plugins=plugins, tables={"patient": {"timeout": 600}} | HASTY)
    assert "'slow' failed" in played.told


async def test_each_async_hook_that_waits_has_its_own_timeout():
    async def silent():
        pass

    async def nap():
        await asyncio.sleep(0)

    async def hang():
        await asyncio.Event().wait()

    hooks = {"first": silent, "patient": nap, "quiet": silent, "slow": hang, "then": silent}
    plugins = {name: plugin(tool_execute_before=hook) for name, hook in hooks.items()}
    played = await play(plugins=plugins, tables={name: {"timeout": 600} for name in hooks} | HASTY)
    assert [answer["plugin"] for answer in played.answers("tool.execute.before")] == ["slow"]


async def test_a_late_async_hook_is_cancelled():
    cancelled = []

    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    played = await play(plugins={"slow": plugin(tool_execute_before=hang)}, tables=HASTY)
    assert (played.ran, cancelled) == ([], [True])
    assert "raise `timeout` in its config table" in played.told


async def test_an_async_hook_that_blocks_the_loop_past_its_timeout_has_failed():
    async def block():
        threading.Event().wait(0.06)
        return Allow()

    played = await play(plugins={"slow": plugin(tool_execute_before=block)}, tables=HASTY)
    assert "took over" in played.told


async def test_a_sync_hook_that_is_late_while_the_loop_is_busy_hides_the_result_from_the_next():
    loop, seen, has_seen = asyncio.get_running_loop(), [], threading.Event()

    def slow(result):
        loop.call_soon_threadsafe(has_seen.wait, 1)  # So the loop cannot abandon this hook.
        threading.Event().wait(0.06)

    def then(result):
        seen.append(result.text)
        has_seen.set()

    plugins = {"slow": plugin(tool_execute_after=slow), "then": plugin(tool_execute_after=then)}
    await play(plugins=plugins, tables=HASTY)
    assert seen == ["The result was withheld: Plugin 'slow' failed in tool.execute.after."]


async def test_swallowing_the_cancel_does_not_make_a_late_answer_count():
    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        return Allow()

    played = await play(plugins={"slow": plugin(tool_execute_before=stubborn)}, tables=HASTY)
    assert played.ran == []


@pytest.mark.parametrize("wrapped", [False, True], ids=["async def", "lambda"])
async def test_the_turn_does_not_wait_for_a_hook_that_ignores_its_cancel(wrapped, release_async):
    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await release_async.wait()

    module = plugin(tool_execute_before=(lambda: stubborn()) if wrapped else stubborn)
    async with asyncio.timeout(3):
        played = await play(plugins={"slow": module}, tables=HASTY)
    assert "took over" in played.told


async def test_an_abandoned_hook_s_own_timeout_cannot_cancel_the_turn(release_async):
    timeouts = []

    async def stubborn():
        async with asyncio.timeout(None) as own:
            timeouts.append(own)
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            await release_async.wait()

    async def answer(request):
        with contextlib.suppress(RuntimeError):  # It has ended with its hook.
            timeouts[0].reschedule(0)
        await asyncio.sleep(0.01)
        return "done"

    plugins = {"slow": plugin(tool_execute_before=stubborn)}
    async with asyncio.timeout(3):
        played = await play(shell("ls"), answer, plugins=plugins, tables=HASTY)
    assert played.ending == ("completed", "done")


async def test_a_hook_can_use_a_timeout_of_its_own():
    async def careful():
        try:
            async with asyncio.timeout(0):
                await asyncio.Event().wait()
        except TimeoutError:
            return Deny("the policy server is down")

    played = await play(plugins={"mine": plugin(tool_execute_before=careful)})
    assert played.told == "the policy server is down"


async def test_a_hook_that_swallows_the_turn_s_cancel_does_not_let_the_call_run():
    inside = asyncio.Event()

    async def stubborn():
        inside.set()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    played = Played(Script(shell("ls"), "done"))
    plugins = {"mine": plugin(tool_execute_before=stubborn)}
    async with Host([played.agent()], plugins=plugins, model=played.model, discover=False) as host:
        turn = asyncio.create_task(host.run("worker", "go", thread="t"))
        await inside.wait()
        await host.cancel("t")
        assert ((await turn).status, played.ran) == ("stopped", [])


async def test_a_late_hook_s_answer_and_writes_are_refused(release):
    errors = queue.SimpleQueue()

    def late(thread):
        thread.queue_tool("sh", {"command": "early"})
        release.wait()
        for write in (lambda: thread.sync.update_state({"late": 1}), lambda: thread.emit("late")):
            try:
                write()
            except HooksteadError as error:
                errors.put(str(error))
        return Patch(state={"answer": 1})

    async def answer(request):
        release.set()
        for _ in range(2):
            assert "writes are refused" in await asyncio.to_thread(errors.get, timeout=5)
        return "done"

    tables = {"slow": {"timeout": 0.2, "on_error": "open"}}
    played = await play(answer, plugins={"slow": plugin(turn_before=late)}, tables=tables)
    assert played.ending == ("completed", "done")
    assert (played.state, played.ran, played.data("event")) == ({}, [], [])


async def test_a_plugin_may_leave_only_so_many_threads_hanging(release):
    entered = []
    plugins = {"slow": plugin(tool_execute_before=lambda: entered.append(1) or release.wait())}
    played = await play(
        *[shell("ls")] * 10, "done", plugins=plugins, tables={"slow": {"timeout": 0.02}}
    )
    assert (len(entered), played.ran) == (8, [])
    assert "'slow'" in played.model.results[-1]


async def test_a_sync_hook_reaches_the_thread_through_its_blocking_twin():
    module = plugin(turn_before=lambda thread: thread.sync.update_state({"seen": True}))
    assert (await play("done", plugins={"mine": module})).state == {"seen": True}


async def test_an_async_hook_is_told_not_to_block():
    async def hook(thread):
        thread.sync.update_state({"seen": True})

    played = await play("done", plugins={"mine": plugin(turn_before=hook)})
    assert "Await the call instead" in played.result.text


@pytest.mark.parametrize(
    ("module", "own", "table", "limit"),
    [(0.01, None, None, "0.01"), (9, 0.02, None, "0.02"), (9, 9, 0.03, "0.03")],
)
async def test_config_sets_the_timeout_before_the_capability_and_the_module(
    module, own, table, limit
):
    async def hang():
        await asyncio.Event().wait()

    slow = capability("slow", before={"turn": hang}, timeout=own)
    played = await play(
        plugins={"mine": plugin(HOOK_TIMEOUT=module, register_capabilities=lambda: [slow])},
        tables={"mine": {"timeout": table} if table else {}},
        build=lambda agent: agent.use("slow"),
    )
    assert f"took over {limit} s" in played.result.text
