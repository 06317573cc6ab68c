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
    """What `register_cli_commands` returns."""

    name: str
    run: Callable[..., Awaitable[int | None] | int | None]
    """Sync or async. Its docstring is the help, and it returns the exit status.

    It gets argparse's namespace and, if it has a parameter `mask`, what `session.mask` is here.
    """
    add_arguments: Callable[["ArgumentParser"], object] | None = None
    person_only: bool = field(default=False, kw_only=True)
    """The host refuses a call that would run it, as it does `hookstead allow`."""

    def __attrs_post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", self.name):
            raise InvalidError(f"{self.name!r} cannot name a command. Use a to z, digits and -.")
