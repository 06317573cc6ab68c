"""`hookstead threads`."""

import contextlib
import time
from argparse import Namespace
from collections.abc import AsyncIterator

from .._hooks.config import Config, default_home, own_layers
from .._stores.store import Store, open_database
from .._values.announcements import event_to_json, events_of
from .._values.convert import wire
from .._values.entries import ThreadSummary
from .._values.errors import no_thread
from .._values.events import Event
from .console import Commands, Console, add_command, add_listing
from .display import indented, transcript_lines
from .hosting import CommandHost


def add_commands(commands: Commands) -> None:
    root, listing, actions = add_listing(commands, "threads", list_threads)
    for parser in (root, listing):
        parser.add_argument("--limit", type=count, help="how many (default: 50)")
    root.set_defaults(limit=50)
    for function in (show, export, cancel, delete):
        add_command(actions, function.__name__, function).add_argument("id", help="the thread's")


def count(text: str) -> int:
    if not 0 <= (number := int(text)) < 2**31:
        raise ValueError
    return number


@contextlib.asynccontextmanager
async def open_store(*, create: bool = True) -> AsyncIterator[Store]:
    """Open the journal alone, with no plugin loaded."""
    home = default_home()
    location = Config(own_layers(home)).options.store
    if not (create or location or (home / "journal.db").exists()):
        location = ":memory:"
    store = await Store.open(open_database(location, home))
    try:
        yield store
    finally:
        await store.close()


async def list_threads(args: Namespace, console: Console) -> None:
    """List, show, export, cancel and delete threads."""
    async with open_store(create=False) as store:
        threads = await store.threads(limit=args.limit)
    if args.json:
        console.json(wire.unstructure(threads))
    elif not threads:
        console.print("There are no threads yet. `hookstead run` makes one.")
    else:
        console.table(
            ("ID", "UPDATED", "RUNTIME", "AGENT", "STATUS", "TITLE"),
            [(t.id, _when(t.updated), t.runtime, t.agent, t.status, t.title[:60]) for t in threads],
        )


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


async def _find(store: Store, id: str) -> ThreadSummary:
    if thread := await store.thread(id):
        return thread
    raise no_thread(id)


async def _events(store: Store, id: str) -> AsyncIterator[Event]:
    """Yield a thread's events, then those of its sub-agents."""
    for member in sorted(await store.family(id), key=lambda thread: thread.created):
        async for record in store.records(thread=member.id):
            for event in events_of(record.thread, record.time, record.entry):
                yield event


async def show(args: Namespace, console: Console) -> None:
    """Show a thread: its messages, its calls, and what each plugin did."""
    async with open_store(create=False) as store:
        thread = await _find(store, args.id)
        console.print(
            f"{thread.id}: {thread.runtime}, agent {thread.agent}, in {thread.cwd}", "dim"
        )
        async for event in _events(store, thread.id):
            for text, style in transcript_lines(event):
                console.print(indented(text, event.thread), style)


async def export(args: Namespace, console: Console) -> None:
    """Print every stored event of a thread, as JSON Lines."""
    async with open_store(create=False) as store:
        async for event in _events(store, (await _find(store, args.id)).id):
            console.json(event_to_json(event))


async def cancel(args: Namespace, console: Console) -> None:
    """Stop a thread's turn, in whatever process it runs."""
    async with CommandHost() as host:
        host._runtime.driver.is_passive = True  # A message that is queued stays so.
        if await host.cancel(args.id):
            await host._runtime.turns.settle(
                await host._runtime.threads.open(args.id), one_turn=True
            )
            console.print(f"Cancelled the turn of {args.id}.")
        else:
            console.print(f"The thread {args.id} has no turn to cancel.")


async def delete(args: Namespace, console: Console) -> None:
    """Delete a thread, with its sub-agents' threads."""
    async with CommandHost() as host:
        await host.delete_thread(args.id)
    console.print(f"Deleted {args.id}.")
