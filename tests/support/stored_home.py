"""The program whose home is in `fixtures/homes/`. `python -m support.stored_home DIR` makes one.

Its agents must stay as they are: the stored turns are pinned to their manifests.
"""

import asyncio
import os
import sys
from pathlib import Path

from hookstead import (
    Agent,
    Ask,
    Decision,
    Deny,
    Host,
    ModelReply,
    Patch,
    Rewrite,
    TurnDecision,
    Usage,
    hookimpl,
    tool,
)
from support.daemon import command
from support.images import image
from support.models import Script, calls

FOLDER = "/home/u/proj"
CONFIG = "max_steps = 20\n\n[daemon]\nretention_mb = 500\n\n[plugins.guard]\ntimeout = 10\n"
TEN_YEARS_MS = 10 * 365 * 86_400_000


@tool(uses=["pay"])
async def order(item: str, thread) -> dict:
    thread.emit("progress", {"item": item})
    await thread.inject_message("system", "A regular customer.", silent=True)
    await thread.invoke_tool("pay", {"cents": 1})
    await thread.schedule_effect("remind", {"text": "Later."}, delay_ms=TEN_YEARS_MS)
    await thread.cancel_effect(await thread.schedule_effect("remind", {"text": "No."}, 60_000))
    thread.queue_tool("pay", {"cents": 250})
    return {"ordered": item}


@tool
async def pay(cents: int) -> str:
    return f"Paid {cents}."


@tool
async def hang() -> None:
    await asyncio.Event().wait()


@tool
def remind(text: str) -> str:
    return text


class Rules:
    @hookimpl
    def register_effects(self):
        return [remind]

    @hookimpl
    def turn_before(self):
        return Patch(instructions="Be brief.", state={"tenant": "acme"})

    @hookimpl
    def tool_execute_before(self, call):
        answers = {13: Deny("Unlucky."), 250: Rewrite({"cents": 200}), 9000: Ask("That is a lot.")}
        return answers.get(call.args.get("cents"))

    @hookimpl
    def step_after(self, text, thread):
        if text == "Me again.":
            thread.execution.force_turn("b")
        return Decision(retry="Try again.") if text == "Hm." else None

    @hookimpl
    def turn_after(self, text):
        return TurnDecision(text="Done!") if text == "Done." else None


SHOP = Agent("shop", tools=[order, pay, hang])
FRONT = Agent("front", tools=[SHOP.as_tool()])
PAIR = Agent("pair").facing(Agent("critic"), until="Agreed")


def host(home, model):
    return Host([SHOP, FRONT, PAIR], plugins={"rules": Rules()}, home=home, model=model)


async def fill(home):
    large, model = calls(("pay", {"cents": 9000})), Script()

    async def play(agent, thread, *replies, **more):
        model.replies = list(replies)
        return await running.run(
            agent, "Go on, café.", thread=thread, cwd=FOLDER, info={"n": 1}, **more
        )

    async with host(home, model) as running:
        await play(
            "shop",
            "done",
            calls(("order", {"item": "tea"}), ("pay", {"cents": 13})),
            "Hm.",
            "Done.",
        )
        model.replies = ["They ordered tea."]
        await (await running.thread("done")).compact()
        await play("shop", "pictured", ModelReply("A dot.", usage=Usage(9, 3, 5)), images=[image()])
        await play("pair", "sides", "Me again.", "Agreed.")

        waiting = await play("front", "nested", calls(("shop", {"prompt": "Pay."})), large)
        model.replies = ["Paid.", "It is paid."]
        await running.approve(waiting.approvals[0].id)
        await running.resume("nested")

        await play("shop", "cancelled", large)
        await running.cancel("cancelled")
        await running.resume("cancelled")
        await play("shop", "waiting", large)
        await play("shop", "waiting")  # Queued behind that turn.

        cut_off = asyncio.create_task(play("shop", "cut-off", calls(("hang", {}))))
        await asyncio.sleep(0.5)
    await asyncio.gather(cut_off, return_exceptions=True)


def make(home):
    home.mkdir(parents=True)
    (home / "config.toml").write_text(CONFIG)
    os.environ["HOOKSTEAD_HOME"] = str(home)
    asyncio.run(fill(home))
    (home / "reader-token.txt").write_text(
        command("tokens", "create", "reader", "--scope", "read").stdout
    )
    threads = ("done", "pictured", "sides", "nested", "cancelled", "waiting", "cut-off")
    (home / "events.jsonl").write_text(
        "".join(command("threads", "export", id).stdout for id in threads)
    )


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute())
