"""A plugin's own subcommand of `hookstead`."""

import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from attrs import field, frozen

from .._values.errors import InvalidError

if TYPE_CHECKING:  # Every plugin imports this module, and few need argparse.
    from argparse import ArgumentParser


@frozen(eq=False)
class CliCommand:
    """A plugin's own subcommand of `hookstead`. Return it from `register_cli_commands`."""

    name: str
    """The word after `hookstead`: up to 40 lower-case letters, digits and hyphens."""
    run: Callable[..., Awaitable[int | None] | int | None]
    """The function to run, sync or async. Its docstring is the command's help.

    It gets argparse's namespace, and returns the exit status or `None`. Raise a `HooksteadError` to
    fail with one line. If it has a parameter `mask`, it also gets the plugins' masks as a function
    from text to text. Put whatever may hold a secret through that.
    """
    add_arguments: Callable[["ArgumentParser"], object] | None = None
    """A function that adds the command's arguments to its argparse parser."""
    person_only: bool = field(default=False, kw_only=True)
    """Refuse an agent's call that would run this command, as for `hookstead allow`."""

    def __attrs_post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", self.name):
            raise InvalidError(f"{self.name!r} cannot name a command. Use a to z, digits and -.")
