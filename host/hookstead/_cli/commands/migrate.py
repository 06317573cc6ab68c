"""`hookstead migrate`."""

import contextlib
import os
from argparse import Namespace

from hookstead_launcher.starting import is_running

from ..._plugins.config import default_home
from ..._stores import migration
from ..._stores.store import is_postgres, open_database
from ..._values.errors import HooksteadError, InvalidError
from ..arguments import Commands, add_command
from ..console import Console


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "migrate", migrate)
    parser.add_argument("url", nargs="?", help="postgresql://…; by default, HOOKSTEAD_STORE")


def migrate(args: Namespace, console: Console) -> None:
    """Copy this home's SQLite journal to an empty PostgreSQL database, and verify the copy.

    Close your coding clients first, since a hook would start the daemon again, and run `hookstead
    stop`. Threads, waiting approvals, effects and tokens are copied, and a hash of each table is
    compared. Event cursors stay valid, and journal.db is left as it is. If it is cut off, run it
    again: it goes on from where it was.
    """
    home, url = default_home(), args.url or os.environ.get("HOOKSTEAD_STORE", "")
    if not is_postgres(url):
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
            is_targets = type(error).__module__.startswith("psycopg")
            raise (target if is_targets else source).explain(error) from None
    console.print(
        f"Copied and verified {counts['threads']:,} threads and {counts['entries']:,} entries."
    )
    console.print(
        f"Now set `store` to that URL in {home / 'config.toml'}. journal.db is unchanged."
    )
