"""A one-file plugin for remote executors. The environment names its agent and its edition."""

import asyncio
import os
from pathlib import Path

from attrs import frozen

from hookstead import Agent, Amend, Ask, Deny, Image, Patch, Rewrite, capability, hookimpl, tool

AGENT = os.environ["WORKSHOP_AGENT"]
EDITION = os.environ["WORKSHOP_EDITION"]


@frozen
class Invoice:
    total: int


async def pass_through(gate):
    with Path(f"{gate}.seen").open("a") as file:
        file.write(f"{os.getpid()}\n")
    try:
        while not Path(gate).exists():
            await asyncio.sleep(0.01)
    except asyncio.CancelledError:
        Path(f"{gate}.cancelled").touch()
        raise


@tool
def where(word: str = "") -> str:
    """Say which process this is."""
    return f"{os.getpid()}{word}"


@tool
async def charge(gate: str) -> str:
    """Do something that must not be done twice."""
    await pass_through(gate)
    return "charged"


@tool(idempotent=True)
async def look_up(gate: str) -> str:
    """Do something that may be done twice."""
    await pass_through(gate)
    return "found"


@tool
async def mirror(thread) -> Image:
    """Return the prompt's image, which both ways to read it must agree on."""
    (stored,) = (await thread.get_messages(order="asc")).messages[0].images
    assert stored.data == thread.execution.message_history[0].images[0].data
    return Image.from_bytes(stored.data + b"!")


@tool
def crash() -> None:
    """Fail."""
    raise RuntimeError("the till is jammed")


@tool
def halt(thread) -> None:
    """Stop the turn."""
    thread.execution.stop()


@tool(uses=["where"])
async def tour(thread, path: str):
    """Use the thread in every way."""
    await thread.update_state({"seen": 1})
    assert (await thread.get_turn()).id
    note = await thread.inject_message("system", "noted", silent=True, metadata={"a": 1})
    page = await thread.get_messages(limit=10, include_silent=True)
    late = await thread.schedule_effect("mark", {"path": path}, 3_600_000)
    listed = [effect.id for effect in await thread.list_effects()]
    cancelled = await thread.cancel_effect(late)
    await thread.schedule_effect("mark", {"path": path})
    thread.emit("toured", {"far": True})
    thread.queue_tool("where", {"word": " queued"})
    await thread.flush()
    return {
        "id": thread.id,
        "state": thread.state,
        "note": [note.content, note.silent, note.metadata, note in page.messages],
        "effects": [listed == [late], cancelled],
        "invoked": (await thread.invoke_tool("where", {"word": " invoked"})).text,
        "child": (await thread.run_agent("child", "errand")).text,
        "steps": thread.execution.step_count,
        "history": [message.role for message in thread.execution.message_history],
    }


@tool
def blocking(thread) -> int:
    """Use the thread from sync code."""
    thread.sync.update_state({"sync": 7})
    thread.sync.compact()
    return thread.state["sync"]


@tool
async def misuse(thread) -> list[str]:
    """Make mistakes, and name the errors."""

    async def plain(call):
        call()

    errors = []
    for attempt in (
        thread.schedule_effect("absent"),
        thread.invoke_tool("where"),
        plain(lambda: thread.queue_tool("absent")),
        plain(lambda: thread.execution.force_turn("b")),
    ):
        try:
            await attempt
        except Exception as error:
            errors.append(type(error).__name__)
    return errors


async def open_turn(info, thread):
    if "gate" in info:
        await thread.inject_message("system", "opened", silent=True)
        await pass_through(info["gate"])
        return Patch(state={"by": os.getpid()})
    return None


def judge(call):
    answers = {"deny": Deny("not here"), "ask": Ask("Sure?"), "old": Rewrite({"word": "new"})}
    if call.args.get("word") == "raise":
        raise RuntimeError("the judge is ill")
    return answers.get(call.args.get("word"))


def amend(result):
    return Amend(text="amended") if result.text.endswith("amend") else None


def part(number):
    id = f"part{number}"
    return capability(id, before={"step": lambda: Patch(state={id: number})})


def speak_again(thread):
    if not thread.state:
        thread.execution.force_turn("a")
        return thread.sync.update_state({"forced": True})
    return None


@hookimpl
def register_agents():
    helper = Agent(f"{AGENT}-helper", tools=[where]).before("tool.execute", judge)
    tools = [where, charge, look_up, crash, halt, tour, blocking, misuse, helper.as_tool("helper")]
    main = Agent(AGENT, instructions=f"Edition {EDITION}.", tools=tools).before("turn", open_turn)
    return [
        main.before("tool.execute", judge).after("tool.execute", amend),
        helper,
        Agent(f"{AGENT}-eyes", tools=[mirror])
        .after("tool.execute", lambda result: Amend(context=f"{len(result.images[0].data)} bytes"))
        .after("step", lambda usage, model, thread: thread.emit(model, usage.total_tokens)),
        Agent(f"{AGENT}-ten").use(*map(part, range(10))),
        Agent(f"{AGENT}-typed", output=Invoice, max_steps=2).after(
            "turn", lambda output, thread: thread.emit("total", output.total)
        ),
        Agent(f"{AGENT}-duet").after("step", speak_again).facing(Agent("other"), max_rounds=2),
    ]
