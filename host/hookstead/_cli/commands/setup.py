"""`hookstead setup`."""

import shutil
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence

from attrs import define, field

from ..._authoring.client_settings import Change, Installation
from ..._authoring.clients import ClientAdapter
from ..._clients.install import installation_in, installed_hooks, is_present, planned_changes
from ..._clients.mcp_install import has_sdk, listed_servers, plan_adding_server
from ..._plugins.config import Config, default_home, own_layers, system_config
from ..._values.errors import HooksteadError
from ..arguments import Commands, add_command
from ..console import Console
from ..home import load_adapters
from .clients import apply_server_change, with_hook, write_change
from .doctor import Report, check_all
from .plugins import enable

_PLUGINS = {
    "guard": "stops calls that destroy work or expose secrets",
    "redact": "hides secrets from the model and the journal",
    "audit": "records every call and decision",
}
_REPLAY = ["replay", "--history"]


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "setup", setup)
    parser.add_argument("--yes", action="store_true", help="make the changes without asking")


@define
class _Plan:
    """What `setup` is to change, and the lines that describe it to the user."""

    plugins: list[str] = field(factory=list)
    installations: dict[ClientAdapter, Installation] = field(factory=dict)
    servers: list[ClientAdapter] = field(factory=list)
    """The clients that are to list `hookstead mcp`."""
    changes: list[str] = field(factory=list)
    left_alone: list[str] = field(factory=list)
    errors: list[str] = field(factory=list)


async def setup(args: Namespace, console: Console) -> int:
    """Protect the coding clients on this machine with guard, redact and audit.

    It finds each client on PATH or in your home, shows what it will change, asks, installs, and
    runs `doctor`. With the mcp extra, it also gives the clients your plugins' tools. It leaves
    alone a plugin that your config names and a client that has the hook, so it is safe to run
    again. It exits with 1 if you decline, or if a change or a check fails.
    """
    adapters = await load_adapters()
    clients = [client for client in adapters.values() if is_present(client)]
    plan = await _plan(clients)
    _show_found(console, clients, adapters.values())
    _show_plan(console, plan)

    asks = console.has_person and not args.yes
    if plan.changes and not (asks or args.yes):
        raise HooksteadError(
            "Nothing was changed: there is no terminal to ask on. Run `hookstead setup --yes`."
        )
    if plan.changes and asks and not await console.confirm("Make these changes?"):
        console.print("Nothing was changed.")
        return 1

    installed, errors = await _apply(plan, console)
    await _offer_undo(console, asks=asks)
    console.print("\nChecks, as in `hookstead doctor`", "bold")
    report = Report(console, expects_steps=True)
    await check_all(report)
    has_failed = bool(plan.errors or errors or report.failures)
    _show_ending(console, clients, installed, report.steps, has_failed=has_failed)

    status = await _offer_replay(console, asks=asks) if clients else 0
    return 1 if has_failed else status


async def _plan(clients: Iterable[ClientAdapter]) -> _Plan:
    plan, config = _Plan(), Config(own_layers(default_home()))
    for name, purpose in _PLUGINS.items():
        if state := _plugin_state(name, config):
            plan.left_alone.append(f"{name} {state}")
        else:
            plan.plugins.append(name)
            plan.changes.append(f"enable {name}, which {purpose}")

    for client in clients:
        try:
            await _plan_hooks(plan, client)
            _plan_server(plan, client)
        except (HooksteadError, OSError) as error:
            plan.errors.append(f"{client.title} cannot be set up: {error}")
    return plan


async def _plan_hooks(plan: _Plan, client: ClientAdapter) -> None:
    if state := _client_state(client):
        plan.left_alone.append(f"{client.title} {state}")
        return
    wanted = await with_hook(client, installation_in(client, "user"))
    for change in planned_changes(client, wanted):
        plan.changes.append(f"{_described(change)}, for {client.title}'s hooks")
    plan.installations[client] = wanted


def _plan_server(plan: _Plan, client: ClientAdapter) -> None:
    """Plan to list the MCP server. The hooks protect without it, so an obstacle is no failure."""
    try:
        if not (client.mcp and has_sdk()) or any(listed_servers(client)):
            return
        change = plan_adding_server(client, "user")
    except HooksteadError as error:
        plan.left_alone.append(f"{client.title} will not get the plugins' tools: {error}")
        return
    if change.after != change.before:  # It is the same if the user has switched the server off.
        plan.changes.append(f"{_described(change)}, to give {client.title} the plugins' tools")
        plan.servers.append(client)


def _described(change: Change) -> str:
    return f"{'change' if change.before else 'create'} {change.path}"


def _plugin_state(name: str, config: Config) -> str | None:
    """Return what config says of a plugin, if anything. Setup overrules none of it."""
    if (policy := config.policies.get(name)) is None:
        return None
    files = " or ".join(config.files_naming(name))
    if policy.required:
        return f"is required by {system_config()}."
    if not policy.enabled:
        return f"is disabled in {files}. `hookstead plugins enable {name}` switches it on."
    if policy.mode == "shadow":
        return f"is in shadow mode in {files}, so its answers are not obeyed."
    return "is on already."


def _client_state(client: ClientAdapter) -> str | None:
    """Return where a client has our hook, if anywhere. Another install would undo its options."""
    paths = {scope: path for scope, path, _ in installed_hooks(client)}
    if paths.keys() == {"project"}:
        return (
            f"has the hook in {paths['project']}, for this project only. For all projects, run "
            f"`hookstead uninstall {client.name} --scope project`, then `hookstead setup`."
        )
    return f"has the hook in {_listed(map(str, paths.values()))}." if paths else None


async def _apply(plan: _Plan, console: Console) -> tuple[list[ClientAdapter], int]:
    """Make every change that can be made. Return the clients installed, and the count of errors."""
    installed, errors = [], 0
    for name in plan.plugins:
        try:
            await enable(Namespace(name=name), console)
        except HooksteadError as error:
            console.error(f"{name} was not enabled: {error}")
            errors += 1
    for client, wanted in plan.installations.items():
        try:
            # Planned again, since the client may have written its file while we waited.
            for change in planned_changes(client, wanted):
                write_change(change, console)
            installed.append(client)
        except (HooksteadError, OSError) as error:
            console.error(f"{client.title} was not set up: {error}")
            errors += 1
    for client in plan.servers:
        try:
            apply_server_change(plan_adding_server(client, "user"), console)
        except (HooksteadError, OSError) as error:
            console.error(f"{client.title} did not get the plugins' tools: {error}")
            errors += 1
    return installed, errors


def _show_found(
    console: Console, clients: Sequence[ClientAdapter], known: Iterable[ClientAdapter]
) -> None:
    if clients:
        console.print(f"Found {_listed(client.title for client in clients)}.")
    else:
        titles = _listed(client.title for client in known) or "none: every adapter is disabled"
        console.print(f"Found no coding client on PATH or in your home. Supported: {titles}.")


def _show_plan(console: Console, plan: _Plan) -> None:
    for heading, lines in (("Left as it is", plan.left_alone), ("To change", plan.changes)):
        if lines:
            console.print(f"\n{heading}", "bold")
            console.print("\n".join(f"  {line}" for line in lines))
    console.print("" if plan.changes else "\nThere is nothing to change.")
    for error in plan.errors:
        console.error(error)


def _show_ending(
    console: Console,
    clients: Sequence[ClientAdapter],
    installed: Sequence[ClientAdapter],
    steps: Mapping[str, str],
    *,
    has_failed: bool,
) -> None:
    lines = ["Fix the errors above, then run `hookstead setup` again."] if has_failed else []
    for client in clients:
        step = steps.get(client.name)
        if step or client in installed:
            advice = [*client.settings.advice(installation_in(client, "user"))]
            default = step or "Start a new session. One that is running may not have the hooks."
            lines += [f"{client.title}: {line}" for line in advice or [default]]
    if not clients:
        lines.append("Once you have installed a client, run `hookstead setup` again.")

    console.print("\nNext" if lines else "\nEverything is set up.", "bold")
    for line in lines:
        console.print(f"  {line}")


async def _offer_undo(console: Console, *, asks: bool) -> None:
    """Offer the checkpoint plugin. It copies the user's files, so `--yes` does not enable it."""
    if _plugin_state("checkpoint", Config(own_layers(default_home()))) or not shutil.which("git"):
        return
    console.print(
        "\nThe checkpoint plugin keeps private copies of a project's files, so that "
        "`hookstead undo` can take back what an agent did to them."
    )
    if asks and await console.confirm("Enable it?"):
        await enable(Namespace(name="checkpoint"), console)
    else:
        console.print("To enable it, run `hookstead plugins enable checkpoint`.")


async def _offer_replay(console: Console, *, asks: bool) -> int:
    from .. import parser  # That module imports this one.

    what = "what the plugins would have stopped in your past sessions"
    console.print()
    if asks and await console.confirm(f"Show {what}? Nothing is run or stored."):
        args = parser().parse_args(_REPLAY)
        return int(await args.command(args, console) or 0)
    console.print(f"To see {what}, run `hookstead {' '.join(_REPLAY)}`.")
    return 0


def _listed(words: Iterable[str]) -> str:
    *first, last = [*words] or [""]
    return f"{', '.join(first)} and {last}" if first else last
