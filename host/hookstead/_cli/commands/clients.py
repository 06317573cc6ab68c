"""`hookstead install`, `uninstall` and `hook`."""

import contextlib
import difflib
import json
import os
import sys
import typing
from argparse import SUPPRESS, Namespace
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

import hookstead_launcher

from ..._authoring.client_settings import Change, Installation, InstalledHook, InstallScope
from ..._authoring.clients import ClientAdapter
from ..._clients.install import (
    HTTP_HOOKS_PYTHON,
    fallback_data,
    find_client,
    hook_command,
    http_token_prefix,
    installation_in,
    planned_changes,
)
from ..._clients.mcp_install import plan_adding_server, plan_removing_server, write_servers
from ..._daemon.tokens import create_token, is_current, list_tokens, revoke_token
from ..._plugins.config import default_home
from ..._values.errors import HooksteadError, InvalidError
from ..._values.ids import digest
from ...files import write_atomically
from ..arguments import Commands, add_command
from ..console import Console
from ..home import ensure_daemon, load_adapters, plugins_here
from ..journal import open_store

_CLIENT_HELP = "as `hookstead doctor` lists them, such as claude-code, codex or opencode"


def add_commands(commands: Commands) -> None:
    for function in (install, uninstall):
        parser = add_command(commands, function.__name__, function)
        parser.add_argument("client", help=_CLIENT_HELP)
        parser.add_argument(
            "--scope",
            choices=typing.get_args(InstallScope),
            default="user",
            help="for you (the default), for this project, or for every user of the machine",
        )
        parser.add_argument("--dry-run", action="store_true", help="show the change; write nothing")
        parser.add_argument(
            "--root",
            type=Path,
            default=Path("/"),
            help="write the managed scope under this folder, not /, as for an image",
        )
        if function is install:
            parser.add_argument(
                "--mcp", action="store_true", help="also give it the plugins' tools, over MCP"
            )
            parser.add_argument(
                "--http",
                action="store_true",
                help="Claude Code: faster, but every call runs while the daemon is down",
            )
            parser.add_argument(
                "--watch",
                action="append",
                default=[],
                metavar="FILE",
                help="Claude Code: send FileChanged for this file; may be repeated",
            )

    parser = add_command(commands, "hook", hook)
    parser.add_argument("client", help=_CLIENT_HELP)
    parser.add_argument("--event", help="the event's name, if the client's payload has none")
    parser.add_argument("--home", help=SUPPRESS)


async def install(args: Namespace, console: Console) -> None:
    """Let your plugins govern a coding client.

    It adds hookstead's hooks to the client's settings, and keeps the rest of the file as it is. A
    file that the client could not parse is left untouched.
    """
    client = find_client(await load_adapters(), args.client)
    for option in ("http", "watch"):
        if getattr(args, option) and option not in client.settings.install_options:
            raise InvalidError(f"{client.title} has no --{option}. Leave it out.")
    if args.http and args.scope == "managed":
        raise InvalidError(
            "Each user has a daemon of their own, so managed settings cannot use --http."
        )

    wanted = await with_hook(client, _installation(client, args, console))
    if args.mcp:  # Raise now if the server cannot be listed, before anything is written.
        plan_adding_server(client, args.scope)
    old_token = _installed_token(client, wanted.path)
    http = await _http_access(client, wanted.path, dry_run=args.dry_run) if args.http else None
    wanted = evolve(wanted, http=http, watch=args.watch)
    _apply(planned_changes(client, wanted), args, console, f"Already installed in {wanted.path}.")
    if old_token and not (args.http or args.dry_run):
        await _revoke(client, wanted.path)
    if args.mcp:  # Planned only now, since it may go in the file of the hooks.
        _add_server(client, args, console)
    for line in filter(None, (client.caveat, *client.settings.advice(wanted))):
        console.print(line, "yellow")
    if not args.dry_run:
        console.print("Start a new session to use it. `hookstead doctor` checks each link.")


async def uninstall(args: Namespace, console: Console) -> None:
    """Take hookstead's hooks and MCP server out of a client's settings, in one scope."""
    client = find_client(await load_adapters(), args.client)
    wanted = _installation(client, args, console)
    old_token = _installed_token(client, wanted.path)
    _apply(planned_changes(client, wanted), args, console, f"Not installed in {wanted.path}.")
    if old_token and not args.dry_run:
        await _revoke(client, wanted.path)
    change = plan_removing_server(client, args.scope)
    if change and change.after != change.before:
        apply_server_change(change, console, is_added=False, dry_run=args.dry_run)


async def hook(args: Namespace, console: Console) -> int:
    """Answer one of a client's hook payloads, from stdin.

    A client runs this for each hook. `hookstead install` sets that up, in a faster form.
    """
    try:
        data = fallback_data(find_client(await load_adapters(), args.client))
    except HooksteadError as error:
        console.error(str(error))
        return 2  # Most clients take this status for a denial.
    answer = hookstead_launcher.hook(
        args.client, args.home or str(default_home()), json.dumps(data), args.event
    )
    console.out.write(answer.decode())
    console.out.flush()
    return 0


async def with_hook(client: ClientAdapter, installation: Installation) -> Installation:
    """Return the installation with our hook's command in it."""
    commands = set[str]()
    with contextlib.suppress(HooksteadError):  # A broken config is for `doctor` to report.
        async with plugins_here("register_commands") as plugins:
            commands = {*plugins.commands}
    command = hook_command(client, for_everyone=installation.scope == "managed")
    return evolve(installation, command=command, has_plugin_command=commands.__contains__)


def write_change(change: Change, console: Console, *, has_token: bool = False) -> None:
    if not change.after:
        change.path.unlink()
        console.print(f"Removed {change.path}.")
        return
    if has_token and change.path.exists():
        change.path.chmod(0o600)
    write_atomically(change.path, change.after, 0o600 if has_token else 0o644)
    console.print(f"Wrote {change.path}.")


def apply_server_change(
    change: Change, console: Console, *, is_added: bool = True, dry_run: bool = False
) -> None:
    """Edit a list of MCP servers. A dry run shows no diff: it could hold other servers' keys."""
    if dry_run:
        verb = "Would change"
    else:
        write_servers(change)
        verb = "Wrote" if change.after else "Removed"
    purpose = "list" if is_added else "take out"
    console.print(f"{verb} {change.path}, to {purpose} `hookstead mcp`.")


def _add_server(client: ClientAdapter, args: Namespace, console: Console) -> None:
    change = plan_adding_server(client, args.scope)
    if change.after != change.before:
        apply_server_change(change, console, dry_run=args.dry_run)
    elif client.mcp and client.mcp.find(change.path):
        console.print(f"{change.path} lists `hookstead mcp` already.")
    else:
        console.warn(f"`hookstead mcp` is switched off in {change.path}. Switch it on there.")


def _installation(client: ClientAdapter, args: Namespace, console: Console) -> Installation:
    if args.scope != "managed" and args.root != Path("/"):
        console.warn("--root is ignored without --scope managed.")
    return installation_in(client, args.scope, args.root.absolute())


def _installed_token(client: ClientAdapter, path: Path) -> str | None:
    if "http" not in client.settings.install_options:  # `find` may refuse a file that we can fix.
        return None
    hook = client.settings.find(path, client.protocol._call_event)
    return hook.token if hook else None


def _token_name(client: ClientAdapter, path: Path) -> str:
    # Each file has its own, since a client lets every call run where its token has been revoked.
    return f"{http_token_prefix(client.name)}-{digest(str(path))}"


async def _revoke(client: ClientAdapter, path: Path) -> None:
    async with open_store() as store:
        if _token_name(client, path) in await list_tokens(store):
            await revoke_token(store, _token_name(client, path))


async def _http_access(client: ClientAdapter, path: Path, *, dry_run: bool) -> InstalledHook:
    if dry_run:
        return InstalledHook(url=f"http://127.0.0.1:PORT/hooks/{client.name}", token="TOKEN")
    write_atomically(default_home() / HTTP_HOOKS_PYTHON, os.fsencode(sys.executable))
    url, name = f"{ensure_daemon()['url']}/hooks/{client.name}", _token_name(client, path)
    token = _installed_token(client, path)
    async with open_store() as store:
        if not (token and await is_current(store, name, token)):
            await _revoke(client, path)
            token = await create_token(store, name, ["hook"])
    return InstalledHook(url=url, token=token)


def _apply(changes: Sequence[Change], args: Namespace, console: Console, unchanged: str) -> None:
    if not changes:
        console.print(unchanged)
    for change in changes:
        if args.dry_run:
            old, new, name = change.before.splitlines(), change.after.splitlines(), str(change.path)
            console.print("\n".join(difflib.unified_diff(old, new, name, name, lineterm="")))
        else:
            write_change(change, console, has_token=getattr(args, "http", False))
