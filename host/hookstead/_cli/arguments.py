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
