"""The command line. Each module adds its own commands; what they need is imported when they run."""

import argparse
import asyncio
import inspect
from collections.abc import Sequence

from hookstead_launcher import VERSION

from .._values.errors import HooksteadError
from . import approvals, authoring, clients, daemon, demo, plugins, run, team, threads
from .console import Console, log_to_terminal


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="hookstead",
        description="Write a hook once, and every agent obeys it. Start with `hookstead demo`.",
    )
    root.add_argument("--version", action="version", version=f"hookstead {VERSION}")
    root.add_argument("--debug", action="store_true", help="log everything, with tracebacks")
    commands = root.add_subparsers(title="commands", metavar="COMMAND")
    for module in (demo, run, threads, approvals, plugins, authoring, clients, daemon, team):
        module.add_commands(commands)
    return root


def main(arguments: Sequence[str]) -> int:
    root = parser()
    args = root.parse_args(arguments)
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
