"""The plugin's subcommands, and the store that they work on."""

import contextlib
import sqlite3
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from hookstead import CliCommand, HooksteadError

from . import _checkpoints_command, _undo_command
from ._display import Mask, Printer
from ._errors import cause_of
from ._projects import find_root
from ._settings import Settings
from ._store import Store


def commands(home: Path, settings: Settings) -> list[CliCommand]:
    def checkpoints(args: Namespace, mask: Mask) -> None:
        """List the turns and calls that changed files here, or show one as a diff."""
        with _store_here(home, settings) as store:
            _checkpoints_command.run(store, args, Printer(mask))

    def undo(args: Namespace, mask: Mask) -> int:
        """Take back what the latest turn did to the files here.

        It shows its plan and asks first. A file that was changed again since is left. Write a
        path that looks like an id as ./cafe. It exits with 1 if it changed nothing, or a step
        failed.
        """
        with _store_here(home, settings) as store:
            return _undo_command.run(store, args, Printer(mask))

    return [
        CliCommand("checkpoints", checkpoints, _checkpoints_command.add_arguments),
        CliCommand("undo", undo, _undo_command.add_arguments, person_only=True),
    ]


@contextlib.contextmanager
def _store_here(home: Path, settings: Settings) -> Iterator[Store]:
    try:
        store = Store(home, find_root(home, Path.cwd()), settings)
    except HooksteadError:
        store = None
    if not (store and store.exists):
        raise HooksteadError(f"Nothing is recorded for {Path.cwd()}. Run this where the agent ran.")
    try:
        with contextlib.closing(store):
            yield store
    except sqlite3.Error as error:
        raise HooksteadError(f"Cannot use {store.folder}. {cause_of(error)}") from error
