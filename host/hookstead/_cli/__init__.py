"""The command line: it parses, runs one command, and turns an error into a line."""

import argparse
import asyncio
import inspect
from collections.abc import Sequence

from hookstead_launcher import VERSION

from .._values.errors import HooksteadError
from .commands import MODULES
from .console import Console
from .logs import log_to_terminal


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="hookstead",
        description="Write a hook once, and every agent obeys it. Start with `hookstead demo`.",
    )
    root.add_argument("--version", action="version", version=f"hookstead {VERSION}")
    root.add_argument("--debug", action="store_true", help="log everything, with tracebacks")
    commands = root.add_subparsers(title="commands", metavar="COMMAND")
    for module in MODULES:
        module.add_commands(commands)
    return root


def main(arguments: Sequence[str]) -> int:
    root = parser()
    args, extra = root.parse_known_args(arguments)
    if extra:
        root.error(f"unrecognized arguments: {' '.join(extra)}.{_advice(args, extra)}")
    if "command" not in args:
        root.print_help()
        return 0

    console = Console.take_over()
    log_to_terminal(console, debug=args.debug)
    try:
        status = args.command(args, console)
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
