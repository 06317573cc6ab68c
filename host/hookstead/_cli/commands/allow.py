"""`hookstead allow`."""

from argparse import Namespace

from ..._runtime.allowances import Allowances
from ..._runtime.approvals import user_name
from ..._runtime.core import HostRuntime
from ..._stores.call_log import CallLog
from ..._stores.store import Store
from ..._values.call_log import CallQuery, LoggedCall, why_no_stop
from ..._values.calls import call_summary
from ..._values.convert import wire
from ..._values.errors import InvalidError, NotFoundError
from ..arguments import Commands, add_command, add_scope
from ..console import Console
from ..display import clipped, indented, local_time
from ..home import CommandHost
from ..ids import SHOWN_MATCHES, complete_id
from ..journal import index_calls, open_store
from .approvals import answer

_HOW_LONG = {
    "once": "once, within a day",
    "session": "for the rest of that session",
    "always": "always",
}


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "allow", allow)
    parser.add_argument(
        "id", nargs="?", help="a call's id, or its start (default: the latest stopped call)"
    )
    actions = add_scope(parser)
    actions.add_argument("--list", action="store_true", help="show the allowances in force")
    actions.add_argument("--revoke", metavar="ID", help="take an allowance back")
    parser.add_argument("--json", action="store_true", help="with --list: print JSON")


async def allow(args: Namespace, console: Console) -> int:
    """Let a stopped call through: that exact call, in that project, once.

    Then have the agent try again. A call that still waits for an answer goes on at once. A shell
    command is the same call whatever its description or timeout. --session covers sub-agents too.
    """
    if args.id is not None and (args.list or args.revoke is not None):
        raise InvalidError("--list takes no id, and --revoke takes its own. Leave this one out.")
    if args.json and not args.list:
        raise InvalidError("--json goes with --list. Add that, or leave it out.")
    async with open_store(create=False) as store:
        if args.list:
            return await _list(store, console, as_json=args.json)
        if args.revoke is not None:
            return await _revoke(store, args.revoke, console)
        if not await index_calls(store, console):  # "The latest" might be another call.
            return 1
        call = await _find(store, args.id)
        stop = (await CallLog(store).get(call.key)).stop
        is_waiting = any(each.id == call.id for each in await store.approvals())

    console.print(indented(call_summary(call.name, call.kind, call.args, call.paths)), "cyan")
    console.print(
        indented(f"{call.runtime}, {local_time(call.time)}: {clipped(call.reason, 6, 400)}"), "dim"
    )
    if stop is None:
        raise InvalidError(why_no_stop(call))
    if len(stop["rules"]) > 1:
        rules = (f"{each['plugin']} {each['rule']}".strip() for each in stop["rules"])
        console.print(indented(f"All the rules against it: {', '.join(rules)}"), "yellow")
    if stop["whyBinding"]:
        message = f"This call cannot be allowed: {stop['whyBinding']}."
        if is_waiting:
            message += f" To answer it once, run `hookstead approvals approve {call.id}`."
        raise InvalidError(message)
    if is_waiting:
        return await answer(console, call.id, approved=True, scope=args.scope)

    async with CommandHost() as host:
        runtime: HostRuntime = host._runtime
        runtime.driver.pause()  # Do not resume a turn that was cut off.
        async with runtime.threads.holding(call.thread) as live:
            given = await runtime.allowances.give(live, stop, args.scope or "once", user_name())
    console.print(
        f"Allowed in {given.project}, {_HOW_LONG[given.scope]}. Have the agent try again."
    )
    if call.status == "asked":
        console.print("If the client still shows its own question, answer that there.")
    console.print(f"To take it back: hookstead allow --revoke {given.id[:8]}")
    return 0


async def _find(store: Store, prefix: str | None) -> LoggedCall:
    if prefix is None:
        stopped = (await CallLog(store).page(CallQuery(decisions=("deny", "ask")), 100)).calls
        not_run = [each for each in stopped if each.status in ("waiting", "asked", "denied", None)]
        if not stopped:
            raise NotFoundError("No call has been stopped, so there is nothing to allow.")
        return (not_run or stopped)[0]

    found = await CallLog(store).starting_with(prefix, SHOWN_MATCHES)
    id = complete_id(prefix, (each.id for each in found), "calls")
    for call in found:
        if call.id == id:
            return call
    raise NotFoundError(
        f"There is no call {prefix!r:.60}. `hookstead log --decision deny,ask` has the ids."
    )


async def _list(store: Store, console: Console, *, as_json: bool) -> int:
    given = await Allowances(store).all()
    if as_json:
        console.json(wire.unstructure(given))
    elif given:
        console.table(
            ("ID", "GIVEN", "BY", "FOR", "PROJECT", "CALL"),
            [
                (a.id[:8], local_time(a.created), a.by, a.scope, a.project, a.summary[:100])
                for a in given
            ],
        )
    else:
        console.print("No allowance is in force.")
    return 0


async def _revoke(store: Store, prefix: str, console: Console) -> int:
    """Revoke an allowance by its own id, or by that of the call that it allows."""
    allowances = Allowances(store)
    given = await allowances.all()
    id = complete_id(prefix, (id for each in given for id in (each.id, each.call)), "allowances")
    if id is None:
        raise NotFoundError(
            f"There is no allowance {prefix!r:.60}. `hookstead allow --list` has them."
        )
    keys = set[str]()
    for each in given:
        if id in (each.id, each.call):
            await allowances.revoke(each.id)
            console.print(indented(f"Revoked {each.id[:8]} ({each.scope}): {each.summary}"))
            keys.update(each.keys)
    for each in await allowances.all():
        if not keys.isdisjoint(each.keys):
            console.print(f"{each.id[:8]} ({each.scope}) still allows that call.", "yellow")
    return 0
