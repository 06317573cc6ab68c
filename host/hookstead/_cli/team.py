"""`hookstead tokens` and `hookstead migrate`."""

import contextlib
import os
import time
from argparse import Namespace

from hookstead_launcher.starting import is_running

from .._daemon.tokens import SCOPES, create_token, list_tokens, revoke_token
from .._hooks.config import default_home
from .._stores import migration
from .._stores.store import open_database
from .._values.errors import HooksteadError, InvalidError
from .console import Commands, Console, add_command
from .threads import open_store


def add_commands(commands: Commands) -> None:
    actions = add_command(commands, "tokens", tokens).add_subparsers(metavar="ACTION")
    add_command(actions, "list", tokens)
    parser = add_command(actions, "create", create)
    parser.add_argument("name", help="whose it is; the journal records this with each approval")
    parser.add_argument("--scope", choices=SCOPES, action="append", required=True)
    add_command(actions, "revoke", revoke).add_argument("name")

    parser = add_command(commands, "migrate", migrate)
    parser.add_argument("url", nargs="?", help="postgresql://…; by default, HOOKSTEAD_STORE")


async def tokens(args: Namespace, console: Console) -> None:
    """List, create and revoke the daemon's named tokens."""
    async with open_store() as store:
        records = await list_tokens(store)
    rows = [
        (
            name,
            ", ".join(record["scopes"]),
            time.strftime("%Y-%m-%d", time.gmtime(record["created"])),
        )
        for name, record in records.items()
    ]
    if rows:
        console.table(("NAME", "SCOPES", "CREATED"), rows)
    else:
        console.print("There are no named tokens. `hookstead tokens create` makes one.")


async def create(args: Namespace, console: Console) -> None:
    """Print a new token, which cannot be shown again."""
    async with open_store() as store:
        console.print(await create_token(store, args.name, args.scope))


async def revoke(args: Namespace, console: Console) -> None:
    """End a token, on every node and for connections that are open."""
    async with open_store() as store:
        await revoke_token(store, args.name)
    console.print(f"Revoked {args.name}.")


def migrate(args: Namespace, console: Console) -> None:
    """Copy this home's SQLite journal to an empty PostgreSQL database, and verify the copy.

    If it is cut off, run it again: it goes on from where it was.
    """
    home, url = default_home(), args.url or os.environ.get("HOOKSTEAD_STORE", "")
    if not url.startswith(("postgresql://", "postgres://")):
        raise InvalidError("Give the database as postgresql://USER@HOST/NAME.")
    if not (home / "journal.db").exists():
        raise InvalidError(f"There is no journal in {home}. Just set `store` in config.toml.")
    if is_running(home):
        raise HooksteadError("The daemon is still writing to the journal. Run `hookstead stop`.")

    source, target = open_database(None, home), open_database(url, home)
    with contextlib.closing(source), contextlib.closing(target):
        try:
            source.connect()
            target.connect()
            counts = migration.migrate(source, target, console.progress)
        except HooksteadError:
            raise
        except Exception as error:
            is_ours = type(error).__module__.startswith("psycopg")
            raise (target if is_ours else source).explain(error) from None
    console.print(
        f"Copied and verified {counts['threads']:,} threads and {counts['entries']:,} entries."
    )
    console.print(
        f"Now set `store` to that URL in {home / 'config.toml'}. journal.db is unchanged."
    )
