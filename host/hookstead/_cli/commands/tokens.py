"""`hookstead tokens`."""

import time
from argparse import Namespace

from ..._daemon.sign_ins import SignIns
from ..._daemon.tokens import SCOPES, create_token, list_tokens, revoke_token
from ..arguments import Commands, add_command
from ..console import Console
from ..journal import open_store


def add_commands(commands: Commands) -> None:
    actions = add_command(commands, "tokens", tokens).add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="the default")
    parser = add_command(actions, "create", create)
    parser.add_argument("name", help="whose it is; the journal records this with each approval")
    parser.add_argument(
        "--scope",
        choices=SCOPES,
        action="append",
        required=True,
        help="what it allows; may be repeated",
    )
    parser = add_command(actions, "revoke", revoke)
    parser.add_argument("name", help="a token's name, or a browser's id from `tokens list`")


async def tokens(args: Namespace, console: Console) -> None:
    """List, create and revoke the daemon's named tokens. Signed-in browsers are listed too."""
    async with open_store() as store:
        records, browsers = await list_tokens(store), await SignIns(store).all()
    rows = [
        (name, ", ".join(each["scopes"]), _day(each["created"])) for name, each in records.items()
    ]
    if rows:
        console.table(("NAME", "SCOPES", "CREATED"), rows)
    else:
        console.print("There are no named tokens. `hookstead tokens create` makes one.")
    if browsers:
        console.print("")
        console.table(
            ("SIGNED IN", "AS", "SINCE", "UNTIL", "BROWSER"),
            [(b.id, b.name, _day(b.created), _day(b.expires), b.browser) for b in browsers],
        )


def _day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(seconds))


async def create(args: Namespace, console: Console) -> None:
    """Print a new token, which cannot be shown again.

    The journal keeps only its hash. It is good on every daemon that shares the journal.
    """
    async with open_store() as store:
        console.print(await create_token(store, args.name, args.scope))


async def revoke(args: Namespace, console: Console) -> None:
    """End a token or a browser's sign-in, on every node and for connections that are open."""
    async with open_store() as store:
        await revoke_token(store, args.name)
    console.print(f"Revoked {args.name}.")
