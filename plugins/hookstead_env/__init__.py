"""Shell variables from config, a command or named dotenv files."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from attrs import field, frozen
from attrs.validators import gt, le

from hookstead import Session, ThreadState, hookimpl

from ._sources import LoadedEnv, from_command, from_file, is_variable

__all__ = ["Settings", "shell_env"]

_MAX_TIME_LIMIT = 120
HOOK_TIMEOUT = _MAX_TIME_LIMIT + 30  # Above time_limit: a hook that times out stops the shell.

_UNTRUSTED = (
    "the project is not trusted. Run `hookstead trust` beside its hookstead.toml, or set "
    "run_untrusted = true in [plugins.env]."
)


@frozen(kw_only=True)
class Settings:
    variables: Mapping[str, str] = field(factory=dict)
    dotenv: tuple[str, ...] = ()
    """Files to load. None is loaded unless it is named here."""
    dotenv_root: str | None = field(default=None, metadata={"hookstead": "root", "of": "dotenv"})
    """The project that set `dotenv`. The host fills it in."""
    command: str | tuple[str, ...] = ""
    """Prints variables, as dotenv lines or as a JSON object."""
    command_root: str | None = field(default=None, metadata={"hookstead": "root", "of": "command"})
    """The project that set `command`. The host fills it in."""
    run_untrusted: bool = False
    """Use `command` and relative `dotenv` files outside trusted projects too."""
    time_limit: float = field(default=10.0, validator=[gt(0), le(_MAX_TIME_LIMIT)])

    @variables.validator
    def _check_variables(self, _: object, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            if not is_variable(name, value):
                raise ValueError(
                    f"variables: {name!r} cannot be set. A name has only letters, digits and _, "
                    "and a value has no NUL."
                )


@hookimpl
async def shell_env(
    session: Session, thread: ThreadState, settings: Settings
) -> Mapping[str, str] | None:
    # A variable such as BASH_ENV or PATH runs code as surely as a command does.
    trusted = session.projects or settings.run_untrusted
    innermost = next(iter(session.projects), session.cwd)

    sources: list[LoadedEnv] = []
    for name in settings.dotenv:
        if trusted or name.startswith(("/", "~/")):
            root = Path(settings.dotenv_root or innermost)
            sources.append(await asyncio.to_thread(from_file, root, name))
        else:
            thread.notify(f"env skipped {name!r} in {session.cwd}: {_UNTRUSTED}", problem=True)
    if settings.command and trusted:
        root = Path(settings.command_root or innermost)
        sources.append(
            await from_command(settings.command, root, session.environ, settings.time_limit)
        )
    elif settings.command:
        thread.notify(f"env skipped its command in {session.cwd}: {_UNTRUSTED}", problem=True)

    variables: dict[str, str] = {}
    for loaded in sources:
        variables |= loaded.variables
        if loaded.problem:
            thread.notify(f"env: {loaded.problem}", problem=True)
    return {**variables, **settings.variables} or None
