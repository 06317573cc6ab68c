"""Declaring commands to argparse."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = Any


def add_command(
    commands: Commands, name: str, function: Callable[..., Any]
) -> argparse.ArgumentParser:
    """Add a command whose help is its function's docstring."""
    text = (function.__doc__ or "").strip()
    summary = text.partition("\n")[0].rstrip(".").replace("%", "%%")
    parser = commands.add_parser(name, help=summary[:1].lower() + summary[1:], description=text)
    parser.set_defaults(command=function)
    return parser


def add_listing(
    commands: Commands, name: str, function: Callable[..., Any]
) -> tuple[argparse.ArgumentParser, argparse.ArgumentParser, Commands]:
    """Add a command that lists, bare or as `list`. Return both parsers, and its other actions."""
    root = add_command(commands, name, function)
    actions = root.add_subparsers(metavar="ACTION")
    listing = actions.add_parser("list", help="the default", argument_default=argparse.SUPPRESS)
    for parser in (root, listing):
        parser.add_argument("--json", action="store_true", help="print JSON")
    return root, listing, actions


def count(text: str) -> int:
    """The type of an argument that is a number of things."""
    if not 0 <= (number := int(text)) < 2**31:
        raise ValueError
    return number


def add_scope(parser: argparse.ArgumentParser) -> "argparse._MutuallyExclusiveGroup":
    """Add `--session` and `--always`, as `scope`. Return the group of flags that exclude them."""
    group = parser.add_mutually_exclusive_group()
    for scope, text in (("session", "for the rest of that session"), ("always", "until revoked")):
        group.add_argument(f"--{scope}", action="store_const", dest="scope", const=scope, help=text)
    return group
