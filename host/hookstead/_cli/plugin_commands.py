"""The subcommands that plugins add. A built-in command never loads them."""

import argparse
import contextlib
import inspect
import sys
from collections.abc import Awaitable, Iterator
from pathlib import Path

from .._authoring.cli_commands import CliCommand
from .._hooks.signatures import signature_of
from .._plugins.cache import PluginCache
from .._plugins.config import default_home
from .._plugins.loading import Loader
from .._runtime.blocking import loop_in_thread, wait_on
from .._values.errors import HooksteadError, describe
from .._values.masking import Mask
from .arguments import Commands, add_command
from .console import Console


@contextlib.contextmanager
def plugin_commands(commands: Commands) -> Iterator[None]:
    """Add them to the parser. Their resources stay open until the block ends."""

    async def open_cache() -> PluginCache:
        return PluginCache(Loader(home=default_home()))

    async def finish(status: Awaitable[int | None]) -> int | SystemExit | None:
        try:
            return await status
        except SystemExit as exit:  # It would stop the loop that the resources are left on.
            return exit

    def load_mask() -> Mask:
        with contextlib.redirect_stdout(sys.stderr):
            return wait_on(loop, cache.load_once(_cwd())).mask_or_none or str

    def add(command: CliCommand, plugin: str) -> None:
        def run(args: argparse.Namespace, console: Console) -> int | None:
            try:
                takes_mask = "mask" in signature_of(command.run).parameters
                status = command.run(args, mask=load_mask()) if takes_mask else command.run(args)
                ended = wait_on(loop, finish(status)) if isinstance(status, Awaitable) else status
            except (HooksteadError, OSError):
                raise
            except Exception as error:
                advice = "--debug shows where."
                raise HooksteadError(
                    f"Plugin {plugin!r} failed: {describe(error)}. {advice}"
                ) from error
            if isinstance(ended, SystemExit):
                raise ended
            return ended

        run.__doc__ = inspect.getdoc(command.run) or f"From the plugin {plugin}."
        if command.add_arguments:
            try:  # On a parser of its own first, since a half-built command cannot be taken back.
                command.add_arguments(argparse.ArgumentParser())
            except Exception as error:
                cause = f"its add_arguments failed: {describe(error)}"
                cache.log.warning(f"Plugin {plugin!r} has no `hookstead {command.name}`: {cause}")
                return
        parser = add_command(commands, command.name, run)
        parser.set_defaults(_plugin_command=run, command=None)  # It may have an argument `command`.
        if command.add_arguments:
            command.add_arguments(parser)

    with loop_in_thread() as loop:
        cache = wait_on(loop, open_cache())
        try:
            try:
                with contextlib.redirect_stdout(sys.stderr):
                    plugins = wait_on(loop, cache.load_once(_cwd(), "register_cli_commands"))
                for notice in plugins.notices:
                    cache.log.warning(notice)
                for command, plugin in plugins.cli_commands.values():
                    if command.name in commands.choices:
                        cache.log.warning(
                            f"Plugin {plugin.name!r} cannot replace `hookstead {command.name}`."
                        )
                    else:
                        add(command, plugin.name)
            except Exception as error:
                cache.log.warning(f"The plugins' commands are missing: {describe(error)}")
            yield
        finally:
            wait_on(loop, cache.aclose())


def _cwd() -> str:
    try:
        return str(Path.cwd())
    except FileNotFoundError:
        raise HooksteadError("The current folder was deleted. Change to one that exists.") from None
