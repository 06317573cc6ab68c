"""The command line: it parses, runs one command, and turns an error into a line."""

import argparse
import asyncio
import importlib
import inspect
import sys
from collections.abc import Sequence

from hookstead_launcher import VERSION

from .._values.errors import HooksteadError
from .arguments import Commands
from .commands import MODULE_OF, MODULES
from .console import Console
from .logs import log_to_terminal

_OPTIONAL_COMMANDS = {"undo": "checkpoint", "checkpoints": "checkpoint"}
"""The plugin of each such command. One that is off is not imported, so it cannot name them."""


def parser() -> argparse.ArgumentParser:
    """Return the parser of the built-in commands."""
    return _parsers()[0]


def _parsers(modules: Sequence[str] = MODULES) -> tuple[argparse.ArgumentParser, Commands]:
    root = argparse.ArgumentParser(
        prog="hookstead",
        description="Write a hook once, and every agent obeys it. Start with `hookstead setup`.",
    )
    root.add_argument("--version", action="version", version=f"hookstead {VERSION}")
    root.add_argument("--debug", action="store_true", help="log everything, with tracebacks")
    commands = root.add_subparsers(title="commands", metavar="COMMAND")
    for module in modules:
        importlib.import_module(f".commands.{module}", __name__).add_commands(commands)
    return root, commands


def main(arguments: Sequence[str]) -> int:
    word = next((each for each in arguments if not each.startswith("-")), None)
    if word in MODULE_OF and word == arguments[0]:
        root, commands = _parsers([MODULE_OF[word]])
        if word in commands.choices:
            return _run(root, arguments)

    root, commands = _parsers()
    if word in commands.choices or "--version" in arguments:
        return _run(root, arguments)

    from .plugin_commands import plugin_commands

    log_to_terminal(Console(sys.stdout, sys.stderr), debug="--debug" in arguments)
    with plugin_commands(commands):
        if word in _OPTIONAL_COMMANDS and word not in commands.choices:
            plugin = _OPTIONAL_COMMANDS[word]
            root.error(
                f"`{word}` needs the {plugin} plugin, which is not on here. To switch it on from "
                f"now, run `hookstead plugins enable {plugin}`."
            )
        return _run(root, arguments)


def _run(root: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    args, extra = root.parse_known_args(arguments)
    if extra:
        root.error(f"unrecognized arguments: {' '.join(extra)}.{_advice(args, extra)}")
    command = vars(args).get("_plugin_command") or vars(args).get("command")
    if command is None:
        root.print_help()
        return 0

    console = Console(sys.stdout, sys.stderr) if "_plugin_command" in args else Console.take_over()
    log_to_terminal(console, debug=args.debug)
    try:
        status = command(args, console)
        return (asyncio.run(status) if inspect.iscoroutine(status) else status) or 0
    except (HooksteadError, OSError) as error:
        if args.debug:
            raise
        if isinstance(error, OSError) and error.filename:
            console.error(f"Cannot use {error.filename}: {error.strerror}.")
        else:
            console.error(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


def _advice(args: argparse.Namespace, extra: Sequence[str]) -> str:
    if "--debug" in extra:
        return " --debug goes before the command."
    if ("prompt" in args or "words" in args) and not extra[0].startswith("--"):
        return " A text of several words goes in quotes."
    return ""
