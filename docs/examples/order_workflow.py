"""An order that survives a crash, and is paid for at most once.

    python order_workflow.py A-1 2           # Two items: validated, paid and shipped.
    python order_workflow.py A-2 0           # Validation fails, so nothing is paid.
    python order_workflow.py A-3 2 --slow    # Kill this while it ships, then run it without --slow.

It needs no model. The journal and the payments are files in the current folder.
"""

import argparse
import asyncio
from pathlib import Path

from hookstead import Agent, Event, Host, ThreadState, ToolError, events, hookimpl, tool

DAY_MS = 86_400_000

parser = argparse.ArgumentParser()
parser.add_argument("order")
parser.add_argument("quantity", type=int)
parser.add_argument("--slow", action="store_true", help="take a minute to ship")
options = parser.parse_args()


# Its writes are keyed, so running it again after a crash repeats none of them.
@tool(uses=["validate", "pay", "ship"], idempotent=True)
async def place_order(quantity: int, thread: ThreadState) -> str:
    """Start work on an order."""
    thread.emit("progress", "received")
    await thread.inject_message("system", f"The order is for {quantity} items.", silent=True)

    thread.queue_tool("validate", {"quantity": quantity})
    thread.queue_tool("pay", {"cents": 500 * quantity})
    thread.queue_tool("ship")

    recent = await thread.get_messages(limit=5, include_silent=True)
    await thread.schedule_effect("follow_up", delay_ms=DAY_MS)
    return f"Placed, after reading {len(recent.messages)} messages."


@tool(idempotent=True)
async def validate(quantity: int, thread: ThreadState) -> str:
    """Check the order."""
    if quantity > 0:
        return "Valid."
    for effect in await thread.list_effects():
        await thread.cancel_effect(effect.id)
    if thread.execution:
        thread.execution.stop()  # A failure alone would let the queue go on.
    raise ToolError("An order needs at least one item.")


# Not idempotent: if a crash cuts it off, it ends `uncertain` and is never run again.
@tool
async def pay(cents: int, thread: ThreadState) -> str:
    """Take the payment."""
    with Path("payments.txt").open("a") as payments:
        print(thread.id, cents, file=payments)
    await thread.update_state({"paid": True})
    return f"Paid {cents} cents."


@tool(idempotent=True)
async def ship(thread: ThreadState) -> str:
    """Hand the order to the carrier."""
    if not thread.state.get("paid"):
        raise ToolError("The payment is not confirmed. Check it by hand.")
    thread.emit("progress", "shipping")
    await asyncio.sleep(60 if options.slow else 0)
    return "Shipped."


@tool
async def follow_up(thread: ThreadState) -> None:
    """Ask how it went."""
    await thread.inject_message("assistant", "Has your order arrived?")


class FollowUps:
    @hookimpl
    def register_effects(self):
        return [follow_up]


def show(event: Event) -> None:
    if progress := event.read(events.CUSTOM):
        print(f"... {progress['data']}", flush=True)
    elif call := event.read(events.TOOL_ENDED):
        print(f"{call['name']}: {call['status']}: {call['result']}", flush=True)


async def main() -> None:
    shop = Agent("shop", tools=[place_order, validate, pay, ship])
    async with Host([shop], plugins={"follow-ups": FollowUps()}, home="orders") as host:
        with host.listen(show):
            thread = await host.create_thread("shop", id=options.order)
            if thread.execution is None and not (await thread.get_messages(limit=0)).total:
                thread.queue_tool("place_order", {"quantity": options.quantity})
            result = await host.resume(thread.id)
        print(f"{result.status}; follow-ups due: {len(await thread.list_effects())}")


asyncio.run(main())
