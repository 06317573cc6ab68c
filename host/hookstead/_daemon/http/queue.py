"""The routes for the messages that wait behind a thread's turn."""

from attrs import frozen

from ..._runtime.threads import Threads
from ..._runtime.turns import Turns
from ..._stores.store import Store
from ..._values.api import Done
from ..._values.entries import OWN_RUNTIME
from .api import get_thread
from .routing import route


@frozen
class QueuedMessage:
    turn: str
    content: str


@route("GET", "/threads/{id}/queue", "read")
async def list_queue(store: Store, threads: Threads, id: str) -> list[QueuedMessage]:
    """List a thread's queued messages, the next to run first."""
    thread = await get_thread(store, id)
    if thread.status == "idle" or thread.runtime != OWN_RUNTIME:
        return []  # Holding it would read all its history into memory.
    async with threads.holding(id) as live:
        mask, queue = live.mask or str, live.state.queue
    return [QueuedMessage(each.id, mask(each.message.content)) for each in queue if each.message]


@route("DELETE", "/threads/{id}/queue/{turn}", "admin")
async def withdraw_message(threads: Threads, turns: Turns, id: str, turn: str) -> Done:
    """Withdraw a queued message. When its turn comes, that ends at once as `stopped`."""
    async with threads.holding(id) as live:
        turns.withdraw(live, turn)
    return Done()
