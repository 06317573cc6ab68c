"""A journal that is cut after any entry resumes: no tool twice, nothing lost, a valid history."""

import contextlib
import json
import random
import shutil
import sqlite3
from collections import Counter

import pytest

from hookstead import Agent, Ask, Decision, Model, ModelReply, Patch, Rewrite, TurnDecision, tool
from support.hooks import plugin
from support.models import calls
from support.turns import assert_valid, contents, hosting, soon, stored, until


class Planned(Model):
    """Replies by step, so that a resumed turn gets what the first would have."""

    def __init__(self, seed):
        chance = random.Random(seed)
        names = ["plain", "asked", "rewritten", "refused", "safe", "queuing", "invoking"]
        chance.shuffle(names)
        self.plan = []
        while names:
            size = chance.randint(1, 3)
            self.plan.append(calls(*[(name, {"key": name}) for name in names[:size]]))
            names = names[size:]

    async def complete(self, request):
        assert_valid(request.messages)
        assert request.instructions == ("Patched.",)
        return self.plan[request.step] if request.step < len(self.plan) else ModelReply("Done.")


def busy_agent(seed, ran):
    async def work(key: str, call, thread):
        ran.append(key)
        if call.name == "queuing":
            thread.queue_tool("plain", {"key": "queued 1"})
            thread.queue_tool("plain", {"key": "queued 2"})
        if call.name == "invoking":
            await thread.inject_message("user", "From a tool.", silent=True)
            await thread.invoke_tool("plain", {"key": "invoked"})

    async def open_turn(thread):
        await thread.inject_message("system", "From a hook.")
        return Patch(instructions="Patched.", state={"opened": True})

    async def judge(call):
        return {"asked": Ask("Sure?"), "rewritten": Rewrite({"key": "new"})}.get(call.name)

    async def refuse(tool_calls):
        return Decision(deny={call.id: "No." for call in tool_calls if call.name == "refused"})

    async def once_more(attempt):
        return None if attempt else TurnDecision(retry="Once more.")

    tools = [tool(work, name=name) for name in ("plain", "asked", "rewritten", "refused")]
    tools += [
        tool(work, name=name, uses=["plain"], idempotent=name != "queuing")
        for name in ("safe", "queuing", "invoking")
    ]
    return (
        Agent("a", model=Planned(seed), tools=tools)
        .before("turn", open_turn)
        .before("tool.execute", judge)
        .after("step", refuse)
        .after("turn", once_more)
    )


def entries(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        rows = connection.execute("SELECT kind, body FROM entries ORDER BY seq").fetchall()
    return [(kind, json.loads(body)) for kind, body in rows]


def cut(path, length):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("DELETE FROM entries WHERE seq > ?", (length,))
        connection.execute("UPDATE threads SET head = ?, status = 'running', due = 0", (length,))


async def yes(approval):
    return True


@pytest.mark.parametrize("seed", [1, 2])
async def test_a_turn_resumes_from_every_entry(tmp_path, seed):
    whole, ran = tmp_path / "whole.db", []
    async with hosting(busy_agent(seed, ran), store=str(whole), approver=yes) as host:
        await host.run("a", "Go.", thread="t")
    journal, everything = entries(whole), set(ran)
    assert len(everything) == len(ran) == 9

    for length in range(2, len(journal) + 1):
        path, ran = tmp_path / f"{length}.db", []
        shutil.copy(whole, path)
        cut(path, length)
        async with hosting(busy_agent(seed, ran), store=str(path), approver=yes) as host:
            result = await soon(host.resume("t"))
            thread = await host.thread("t")
            texts = Counter(contents(await stored(thread)))

        kept = journal[:length]
        started = {
            b["call"]["id"]: b["call"]["args"]["key"] for k, b in kept if k == "call.started"
        }
        ended = {body["call_id"] for kind, body in kept if kind == "call.ended"}
        cut_off = {key for id, key in started.items() if id not in ended}
        due = everything - set(started.values()) | cut_off & {"safe", "invoking"}
        if "queuing" not in due:  # Its calls run only if they were stored before the cut.
            queued = {body["call"]["args"]["key"] for kind, body in kept if kind == "call.queued"}
            due -= {"queued 1", "queued 2"} - queued

        assert sorted(ran) == sorted(due), length
        assert (result.status, result.text, thread.state) == (
            "completed",
            "Done.",
            {"opened": True},
        )
        assert entries(path)[:length] == kept
        assert [texts[text] for text in ("From a hook.", "From a tool.", "Once more.")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("idempotent", "status", "runs"), [(False, "uncertain", 1), (True, "success", 2)]
)
async def test_an_effect_that_was_cut_off_runs_again_only_if_idempotent(
    tmp_path, idempotent, status, runs
):
    path, ran = tmp_path / "journal.db", []

    async def remind(thread):
        ran.append(await thread.inject_message("system", "Once."))

    plugins = {"later": plugin(register_effects=lambda: [tool(remind, idempotent=idempotent)])}
    async with hosting(store=str(path), plugins=plugins) as host:
        await (await host.create_thread(id="t")).schedule_effect("remind")
        await until(lambda: ran)
    cut(path, len(entries(path)) - 1)

    async with hosting(store=str(path), plugins=plugins):
        await until(lambda: entries(path)[-1][1].get("status") == status)
    assert ran == [ran[0]] * runs


async def test_a_forced_side_does_not_take_over_the_step_that_was_cut_off(tmp_path):
    class Named(Model):
        async def complete(self, request):
            return ModelReply(request.instructions[0])

    async def hand_over(step, thread):
        if step == 0:
            thread.execution.force_turn("b")

    path = tmp_path / "journal.db"
    first = Agent("a", instructions="A").after("step", hand_over)
    agent = first.facing(Agent("b", instructions="B"), until="B")
    async with hosting(agent, store=str(path), model=Named()) as host:
        await host.run("a", "Go.", thread="t")
    cut(path, [kind for kind, _ in entries(path)].index("stepped"))

    async with hosting(agent, store=str(path), model=Named()) as host:
        await host.resume("t")
        assert contents(await stored(await host.thread("t"))) == ["Go.", "A", "B"]
