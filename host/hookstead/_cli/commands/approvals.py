"""`hookstead approvals`."""

from argparse import Namespace

from ..._runtime.approvals import Remember, user_name
from ..._runtime.host import Host
from ..._runtime.live import LiveThread
from ..._values.convert import wire
from ..._values.entries import Resumed
from ..._values.errors import HooksteadError
from ..._values.ids import CHILD_MARK
from ..arguments import Commands, add_command, add_listing, add_scope
from ..console import Console
from ..display import approval_lines, indented
from ..home import CommandHost
from ..ids import complete_id
from ..journal import open_store, stored_events
from ..transcript import LiveDisplay
from ..turns import approver, report, until_interrupted, with_absolute_path


def add_commands(commands: Commands) -> None:
    *_, actions = add_listing(commands, "approvals", list_approvals)
    for function in (approve, deny):
        parser = add_command(actions, function.__name__, function)
        parser.add_argument("id", help="the approval's, or its start")
        parser.add_argument(
            "--reason", default="", help="for the journal; a denial's goes to the model"
        )
        parser.add_argument("--model", help="finish the turn with this model")
        if function is approve:
            add_scope(parser)


async def list_approvals(args: Namespace, console: Console) -> None:
    """List, approve and deny the calls that wait for a person."""
    async with open_store(create=False) as store:
        approvals = await store.approvals()
    if args.json:
        console.json(wire.unstructure(approvals))
        return
    for approval in approvals:
        console.print(f"{approval.id}  thread {approval.thread}", "bold")
        for text, style in approval_lines(approval):
            console.print(indented(f"  {text}"), style)
    if not approvals:
        console.print("Nothing waits for approval.")


async def approve(args: Namespace, console: Console) -> int:
    """Let a call run, and go on with its turn.

    The plugins judge the call again first. The turn goes on in its own folder, with its own model.
    If this process lacks the agent or the model, the answer is stored for the program that has
    them.
    """
    return await answer(
        console, args.id, approved=True, reason=args.reason, model=args.model, scope=args.scope
    )


async def deny(args: Namespace, console: Console) -> int:
    """Refuse a call, and go on with its turn."""
    return await answer(console, args.id, approved=False, reason=args.reason, model=args.model)


async def answer(
    console: Console,
    id: str,
    *,
    approved: bool,
    reason: str = "",
    model: str | None = None,
    scope: Remember | None = None,
) -> int:
    """Answer an approval, and go on with its turn here if that can be done."""
    async with CommandHost(approver=approver(console)) as host:
        runtime, model = host._runtime, with_absolute_path(model)
        waiting = [each.id for each in await runtime.turns.approvals()]
        approval = await runtime.turns.approval(complete_id(id, waiting, "approvals") or id)
        root = await runtime.threads.open(approval.thread.partition(CHILD_MARK)[0])
        obstacle = _obstacle(host, root, model)

        display = LiveDisplay(console)
        async for event in stored_events(runtime.store, root.id):
            display.transcript.activity_lines(event)  # So that no old answer is shown again.

        # Pause until the turn has its model. Holding the thread keeps a daemon from taking it.
        runtime.driver.pause()
        async with root:
            await runtime.turns.answer(approval.id, approved, user_name(), reason, scope)
            console.note(f"{'Approved' if approved else 'Denied'} {approval.id}.")
            if scope:
                console.note(f"It is remembered: {scope}. `hookstead allow --list` shows that.")
            if not root.state.is_own:
                return 0
            if obstacle:
                root.append(Resumed())  # A daemon that is running takes the turn up at this entry.
                console.note(f"The turn goes on in the program that runs it, not here: {obstacle}")
                return 0
            runtime.driver.resume()
            with host.listen(display):
                result = await until_interrupted(host.resume(root.id, model=model))

    if result is None:
        return 1
    status = report(console, result)
    # The answer was taken. That the turn now waits for another is no failure of this command.
    return 0 if result.status == "waiting" else status


def _obstacle(host: Host, live: LiveThread, model: str | None) -> str | None:
    """Say why this process cannot go on with the turn, if it cannot."""
    request = live.state.last_request
    try:
        given = model or (request.model if request else None)
        host._runtime.agents.check_model(live.state.created.agent, live.plugins, given)
    except HooksteadError as error:
        return str(error)
    return None
