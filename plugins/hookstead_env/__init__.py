"""Shell variables from config, a command or named dotenv files."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve, field, frozen
from attrs.validators import gt, le

from hookstead import Session, ThreadState, hookimpl
from hookstead.process import missing_program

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
    """Names and their values. They override those of `command` and `dotenv`."""
    dotenv: tuple[str, ...] = ()
    """Files to load, of up to 100,000 bytes each. A later file overrides an earlier one.

    A relative name starts at the root of the project that sets `dotenv`, or else at the innermost
    trusted project.
    """
    dotenv_root: str | None = field(default=None, metadata={"hookstead": "root", "of": "dotenv"})
    """The project that set `dotenv`. The host fills it in."""
    command: str | tuple[str, ...] = ""
    """A string for the shell, or a list of arguments. Its variables override those of `dotenv`.

    It prints `NAME=value` lines or one JSON object, of up to 100,000 bytes. It runs in the root of
    the project that sets it, or else in the innermost trusted project.
    """
    command_root: str | None = field(default=None, metadata={"hookstead": "root", "of": "command"})
    """The project that set `command`. The host fills it in."""
    run_untrusted: bool = False
    """Use `command` and relative `dotenv` files outside trusted projects too.

    That is a risk, because a variable such as `BASH_ENV` can run code.
    """
    time_limit: float = field(default=10.0, validator=[gt(0), le(_MAX_TIME_LIMIT)])
    """Seconds for `command`, up to 120."""

    @variables.validator
    def _check_variables(self, _: object, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            if not is_variable(name, value):
                raise ValueError(
                    f"variables: {name!r} cannot be set. A name has only letters, digits and _, "
                    "and a value has no NUL."
                )


@hookimpl
def plugin_check(session: Session, settings: Settings) -> list[str]:
    if not (settings.variables or settings.dotenv or settings.command):
        return ["env has nothing to set. Give variables, dotenv or command in [plugins.env]."]
    problems = [_load_file(name, session, settings).problem for name in settings.dotenv]
    root = _root(settings.command_root, session)
    if settings.command and not _is_trusted(session, settings):
        problems.append(_skipped("its command", session).problem)
    elif program := missing_program(settings.command, cwd=root, env=session.environ):
        advice = "Install it, or change command in [plugins.env]."
        problems.append(f"env cannot find {program!r}. {advice}")
    return [problem for problem in problems if problem]


@hookimpl
async def shell_env(
    session: Session, thread: ThreadState, settings: Settings
) -> Mapping[str, str] | None:
    sources = [
        await asyncio.to_thread(_load_file, name, session, settings) for name in settings.dotenv
    ]
    if settings.command:
        sources.append(await _load_command(session, settings))

    variables: dict[str, str] = {}
    for loaded in sources:
        variables |= loaded.variables
        if loaded.problem:
            thread.notify(loaded.problem, problem=True)
    return {**variables, **settings.variables} or None


def _load_file(name: str, session: Session, settings: Settings) -> LoadedEnv:
    if not (_is_trusted(session, settings) or name.startswith(("/", "~/"))):
        return _skipped(repr(name), session)
    return _named(from_file(_root(settings.dotenv_root, session), name))


async def _load_command(session: Session, settings: Settings) -> LoadedEnv:
    if not _is_trusted(session, settings):
        return _skipped("its command", session)
    root = _root(settings.command_root, session)
    return _named(await from_command(settings.command, root, session.environ, settings.time_limit))


def _is_trusted(session: Session, settings: Settings) -> bool:
    # A variable such as BASH_ENV or PATH runs code as surely as a command does.
    return bool(session.projects or settings.run_untrusted)


def _root(configured: str | None, session: Session) -> Path:
    return Path(configured or next(iter(session.projects), session.cwd))


def _skipped(what: str, session: Session) -> LoadedEnv:
    return LoadedEnv(problem=f"env skipped {what} in {session.cwd}: {_UNTRUSTED}")


def _named(loaded: LoadedEnv) -> LoadedEnv:
    return evolve(loaded, problem=loaded.problem and f"env: {loaded.problem}")
