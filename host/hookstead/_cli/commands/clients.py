"""`hookstead install`, `uninstall` and `hook`."""

import difflib
from argparse import Namespace
from pathlib import Path

from hookstead_launcher import CLIENTS

from ..._daemon.tokens import create_token, is_current, list_tokens, revoke_token
from ..._dialects import install as plans
from ..._dialects.claude_code import WORKTREE_COMMAND
from ..._dialects.install import HTTP_HOOK_TOKEN, Change
from ..._values.errors import InvalidError
from ..._values.files import write_atomically
from ..._values.ids import digest
from ..arguments import Commands, add_command
from ..console import Console
from ..home import ensure_daemon, open_store, plugins_here


def add_commands(commands: Commands) -> None:
    for function in (install, uninstall):
        parser = add_command(commands, function.__name__, function)
        parser.add_argument("client", choices=CLIENTS)
        parser.add_argument("--scope", choices=plans.SCOPES, default="user", help="default: user")
        parser.add_argument("--dry-run", action="store_true", help="show the change; write nothing")
        parser.add_argument(
            "--root", type=Path, default=Path("/"), help="stands for / in the managed scope"
        )
        if function is install:
            parser.add_argument(
                "--http", action="store_true", help="Claude Code: faster, but fails open"
            )
            parser.add_argument(
                "--watch",
                action="append",
                default=[],
                metavar="FILE",
                help="Claude Code: report its changes",
            )

    # The launcher answers `hook CLIENT` before any of this is imported. This is for the help.
    parser = commands.add_parser(
        "hook",
        help="answer one of a client's hook payloads, from stdin",
        description="What a client runs for each hook. `hookstead install` sets that up.",
    )
    parser.add_argument("client", choices=CLIENTS)


async def install(args: Namespace, console: Console) -> None:
    """Let your plugins govern Claude Code, Codex or OpenCode."""
    if (args.http or args.watch) and args.client != "claude-code":
        raise InvalidError("Only Claude Code has --http and --watch.")
    if args.http and args.scope == "managed":
        raise InvalidError(
            "Each user has a daemon of their own, so managed settings cannot use --http."
        )

    path = _settings_path(args, console)
    command = plans.hook_command(args.client, for_everyone=args.scope == "managed")
    had_token = args.client == "claude-code" and _installed_token(path)
    if args.client == "opencode":
        changes = _opencode(args, path, command)
    else:
        groups = plans.wanted_groups(
            args.client,
            command,
            http=await _http_access(path, dry_run=args.dry_run) if args.http else None,
            watch=tuple(args.watch),
            worktrees=args.client == "claude-code" and WORKTREE_COMMAND in plugins_here().commands,
        )
        changes = [plans.plan_hooks(path, groups)]
        if args.client == "codex" and args.scope != "managed":
            changes.append(plans.plan_codex_feature())

    _apply(changes, args, console, unchanged=f"Already installed in {path}.")
    if had_token and not (args.http or args.dry_run):
        await _revoke(path)
    if args.http:
        console.print(
            "Over HTTP, Claude Code lets every call run while the daemon is down.", "yellow"
        )
    if args.client == "codex" and args.scope != "managed":
        console.print(
            "Codex skips hooks, in silence, until you trust them: start it, and run /hooks.",
            "yellow",
        )
    if not args.dry_run:
        console.print("Start a new session to use it. `hookstead doctor` checks each link.")


async def uninstall(args: Namespace, console: Console) -> None:
    """Take hookstead out of a client's settings."""
    path = _settings_path(args, console)
    if args.client == "opencode":
        _apply(_opencode(args, path, None), args, console, unchanged=f"Not installed in {path}.")
        return

    had_token = _installed_token(path)
    _apply([plans.plan_hooks(path, {})], args, console, unchanged=f"Not installed in {path}.")
    if had_token and not args.dry_run:
        await _revoke(path)


def _settings_path(args: Namespace, console: Console) -> Path:
    if args.scope != "managed" and args.root != Path("/"):
        console.warn("--root is ignored without --scope managed.")
    return plans.settings_path(args.client, args.scope, args.root.absolute())


def _opencode(args: Namespace, path: Path, command: list[str] | None) -> list[Change]:
    changes = [plans.plan_plugin(path, command)]
    if args.scope == "managed":
        changes.append(plans.plan_managed_listing(path, args.root.absolute(), listed=bool(command)))
    return changes


def _installed_token(path: Path) -> str | None:
    for *_, handler in plans.our_handlers(plans.read_settings(path)[1].value):
        if isinstance(headers := handler.get("headers"), dict):
            return str(headers.get("Authorization")).removeprefix("Bearer ")
    return None


def _token_name(path: Path) -> str:
    # Each file has its own. Claude Code lets every call run where a token has been revoked.
    return f"{HTTP_HOOK_TOKEN}-{digest(str(path))}"


async def _revoke(path: Path) -> None:
    async with open_store() as store:
        if _token_name(path) in await list_tokens(store):
            await revoke_token(store, _token_name(path))


async def _http_access(path: Path, *, dry_run: bool) -> tuple[str, str]:
    if dry_run:
        return "http://127.0.0.1:PORT", "TOKEN"
    url, token = ensure_daemon()["url"], _installed_token(path)
    async with open_store() as store:
        if token and await is_current(store, _token_name(path), token):
            return url, token
        await _revoke(path)
        return url, await create_token(store, _token_name(path), ["hook"])


def _apply(changes: list[Change], args: Namespace, console: Console, unchanged: str) -> None:
    changes = [change for change in changes if change.after != change.before]
    if not changes:
        console.print(unchanged)
    for change in changes:
        if args.dry_run:
            old, new, name = change.before.splitlines(), change.after.splitlines(), str(change.path)
            console.print("\n".join(difflib.unified_diff(old, new, name, name, lineterm="")))
        elif change.after:
            has_token = getattr(args, "http", False)
            if has_token and change.path.exists():
                change.path.chmod(0o600)
            write_atomically(change.path, change.after, 0o600 if has_token else 0o644)
            console.print(f"Wrote {change.path}.")
        else:
            change.path.unlink()
            console.print(f"Removed {change.path}.")
