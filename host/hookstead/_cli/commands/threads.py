"""`hookstead threads`."""

from argparse import Namespace

from ..._values.convert import wire
from ..._values.entry_events import event_to_json
from ..arguments import Commands, add_command, add_listing, count
from ..console import Console
from ..display import indented, local_time
from ..home import CommandHost
from ..ids import find_thread
from ..journal import open_store, stored_events
from ..transcript import Transcript


def add_commands(commands: Commands) -> None:
    root, listing, actions = add_listing(commands, "threads", list_threads)
    for parser in (root, listing):
        parser.add_argument("--limit", type=count, help="how many (default: 50)")
    root.set_defaults(limit=50)
    for function in (show, export, cancel, delete):
        add_command(actions, function.__name__, function).add_argument(
            "id", help="the thread's, or its start"
        )


async def list_threads(args: Namespace, console: Console) -> None:
    """List, show, export, cancel and delete threads, the clients' sessions included."""
    async with open_store(create=False) as store:
        threads = await store.threads(limit=args.limit)
    if args.json:
        console.json(wire.unstructure(threads))
    elif not threads:
        console.print("There are no threads yet. `hookstead run` makes one.")
    else:
        console.table(
            ("ID", "UPDATED", "RUNTIME", "AGENT", "STATUS", "TITLE"),
            [
                (t.id, local_time(t.updated), t.runtime, t.agent, t.status, t.title[:60])
                for t in threads
            ],
        )


async def show(args: Namespace, console: Console) -> None:
    """Show a thread: its messages, its calls, and what each plugin did."""
    async with open_store(create=False) as store:
        thread = await find_thread(store, args.id)
        console.print(
            f"{thread.id}: {thread.runtime}, agent {thread.agent}, in {thread.cwd}", "dim"
        )
        transcript = Transcript()
        async for event in stored_events(store, thread.id):
            for text, style in transcript.all_lines(event):
                console.print(indented(text, event.thread), style)


async def export(args: Namespace, console: Console) -> None:
    """Print every stored event of a thread and its sub-agents, as JSON Lines."""
    async with open_store(create=False) as store:
        async for event in stored_events(store, (await find_thread(store, args.id)).id):
            console.json(event_to_json(event))


async def cancel(args: Namespace, console: Console) -> None:
    """Stop a thread's turn, in whatever process it runs.

    A queued message stays queued.
    """
    async with CommandHost() as host:
        runtime = host._runtime
        id = (await find_thread(runtime.store, args.id)).id
        runtime.driver.pause()  # Do not start the turn of a queued message.
        if await host.cancel(id):
            await runtime.turns.settle(await runtime.threads.open(id), one_turn=True)
            console.print(f"Cancelled the turn of {id}.")
        else:
            console.print(f"The thread {id} has no turn to cancel.")


async def delete(args: Namespace, console: Console) -> None:
    """Delete a thread, with its sub-agents' threads, without asking."""
    async with CommandHost() as host:
        id = (await find_thread(host._runtime.store, args.id)).id
        await host.delete_thread(id)
    console.print(f"Deleted {id}.")
