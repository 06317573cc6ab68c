"""Compaction: on request, near the limit, and on overflow."""

import pytest

from hookstead import (
    Agent,
    Compaction,
    ContextOverflowError,
    HooksteadError,
    Model,
    ModelError,
    ModelReply,
    Patch,
    Usage,
    tool,
)
from support.models import Script, calls
from support.turns import assert_valid, contents, hosting, play, soon, stored

OLD = "An old and long remark. " * 20


class Reader(Model):
    """Calls `read` twice a step for some steps, and summarises when it is offered no tools."""

    context_window = 1000

    def __init__(self, steps, summary="Gist."):
        self.steps, self.summary, self.summaries, self.sizes = steps, summary, 0, []

    async def complete(self, request):
        assert_valid(request.messages)
        if not request.tools:
            self.summaries += 1
            return ModelReply(self.summary)
        self.sizes.append(sum(map(len, contents(request.messages))))
        return calls(*[("read", {})] * 2) if request.step < self.steps else ModelReply("Done.")


async def compacted(agent, *replies):
    """Compact a thread at rest, run a turn on it, and return the model's requests."""
    script = Script(*replies)
    async with hosting(agent, model=script) as host:
        thread = await host.create_thread("a")
        await thread.inject_message("user", OLD)
        await thread.inject_message("assistant", "Noted.")
        await soon(thread.compact())
        await host.run("a", "Next.", thread=thread.id)
        assert contents(await stored(thread))[:2] == [OLD, "Noted."]
    return script.requests


async def test_a_summary_takes_the_older_messages_place_and_the_journal_keeps_them():
    summary, turn = await compacted(Agent("a"), "Gist.", "Done.")
    assert OLD in summary.messages[0].content
    assert turn.messages[0].content.endswith("Gist.")
    assert contents(turn.messages[1:]) == ["Noted.", "Next."]


async def test_hooks_add_context_and_replace_the_prompt():
    agent = Agent("a").on("session.compacting", lambda: Compaction(prompt="Be brief."))
    agent = agent.on(
        "session.compacting", lambda messages: Compaction(context=f"{len(messages)} went.")
    )
    summary, turn = await compacted(agent, "Gist.", "Done.")
    assert summary.instructions == ("Be brief.",)
    assert turn.messages[0].content.endswith("Gist.\n\n1 went.")


async def test_what_a_filter_hides_is_hidden_from_the_summary_too():
    agent = Agent("a").on("messages.filter", lambda messages: messages[1:])
    summary, _ = await compacted(agent, "Gist.", "Done.")
    assert OLD not in summary.messages[0].content


@pytest.mark.parametrize("reply", [ModelError("Down."), " "])
async def test_a_failed_summary_leaves_the_history_as_it_was(reply):
    script = Script(reply, "Done.")
    async with hosting(Agent("a"), model=script) as host:
        thread = await host.create_thread("a")
        await thread.inject_message("user", OLD)
        with pytest.raises(HooksteadError, match="was not compacted"):
            await thread.compact()
        await host.run("a", "Next.", thread=thread.id)
    assert contents(script.requests[-1].messages) == [OLD, "Next."]


async def test_an_empty_thread_needs_no_summary():
    script = Script()
    async with hosting(Agent("a"), model=script) as host:
        await (await host.create_thread("a")).compact()
    assert script.requests == []


async def test_a_request_in_a_turn_waits_for_the_next_step_and_starts_the_session_again():
    async def tidy(thread):
        await thread.compact()

    agent = Agent("a", tools=[tidy]).on("session.start", lambda source: Patch(instructions=source))
    played = await play(agent, calls(("tidy", {})), "Gist.", "Done.", prompt=OLD)
    first, _, last = played.script.requests
    assert (first.instructions, last.instructions) == (("startup",), ("compact",))
    assert [message.role for message in last.messages] == ["user", "assistant", "tool"]
    assert OLD not in contents(last.messages)


@pytest.mark.parametrize("size", [150, 400, 900])
async def test_a_long_turn_stays_in_the_window_and_calls_keep_their_results(size):
    model = Reader(steps=20)
    agent = Agent("a", model=model, tools=[tool(lambda: "x" * size, name="read")])
    assert (await play(agent)).ending == ("completed", "Done.")
    assert model.summaries > 0
    assert max(model.sizes) < 4 * model.context_window


async def test_a_summary_that_is_too_long_is_not_made_again_at_every_step():
    model = Reader(steps=20, summary="y" * 5000)
    agent = Agent("a", model=model, tools=[tool(lambda: "x" * 50, name="read")])
    assert (await play(agent, prompt="z" * 4000)).ending == ("completed", "Done.")
    assert 0 < model.summaries < 10


async def test_the_providers_own_count_of_tokens_is_believed():
    script = Script(ModelReply("One.", usage=Usage(950, 5)), "Gist.", "Two.")
    async with hosting(Agent("a"), model=script, config={"context_window": 1000}) as host:
        await host.run("a", OLD, thread="t")
        assert (await host.run("a", "Next.", thread="t")).text == "Two."


async def test_an_overflow_is_compacted_and_the_call_is_made_again():
    played = await play(Agent("a"), ContextOverflowError("Too long."), "Gist.", "Done.", prompt=OLD)
    assert played.ending == ("completed", "Done.")
    assert played.script.requests[-1].messages[0].content.endswith("Gist.")


@pytest.mark.parametrize("summary", [ContextOverflowError("Too long."), "Gist."], ids=repr)
async def test_an_overflow_that_never_ends_fails_the_turn(summary):
    async def reply(request):
        return summary if request.instructions else ContextOverflowError("Too long.")

    played = await play(Agent("a"), *[reply] * 30, prompt=OLD)
    assert played.result.status == "failed"
    assert len(played.script.requests) < 10


async def test_a_hook_that_compacts_after_each_compaction_does_not_run_away():
    async def again(source, thread):
        if source == "compact":
            await thread.compact()

    script = Script(*["Gist."] * 100)
    async with hosting(Agent("a").on("session.start", again), model=script) as host:
        thread = await host.create_thread("a")
        await thread.inject_message("user", OLD)
        await soon(thread.compact())
    assert len(script.requests) < 20


async def test_a_prompt_that_a_step_hook_blocks_is_not_sent_to_be_summarised():
    script = Script("Gist.")
    agent = Agent("a").before("step", lambda: Patch(block="That holds a secret."))
    async with hosting(agent, model=script, config={"context_window": 100}) as host:
        thread = await host.create_thread("a")
        await thread.inject_message("user", "Hello.")
        assert (await host.run("a", "hunter2 " * 100, thread=thread.id)).status == "blocked"
    assert script.requests == []


async def test_a_summarys_tokens_count_in_the_turns_usage():
    replies = [ModelReply(text, usage=Usage(10, 1)) for text in ("Gist.", "Done.")]
    played = await play(Agent("a"), ContextOverflowError("Too long."), *replies, prompt=OLD)
    assert played.result.usage == Usage(20, 2)
