"""Choosing the checkers for a file."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from hookstead import Session, ThreadState
from hookstead.process import missing_program

from ._settings import Settings, split_command

# These read a project's config but run none of its code, so they need no trust. Ruff's config can
# switch fixing on, and a fix could remove the import that the next edit needs.
_RUFF = "ruff check --no-fix --no-fix-only --no-cache --force-exclude --output-format=concise"
_DEFAULTS = {"*.py": _RUFF, "*.pyi": _RUFF, "*.sh": "shellcheck --format=gcc"}

_TRUST_ADVICE = (
    "Run `hookstead trust` beside the project's hookstead.toml, or set run_untrusted = true in "
    "[plugins.lint]."
)


def folder_for(session: Session, settings: Settings) -> str:
    return settings.root or next(iter(session.projects), session.cwd)


def problems(session: Session, settings: Settings) -> list[str]:
    """A missing default checker is a problem only if it leaves lint with none at all."""

    def missing(checker: tuple[str, ...]) -> str | None:
        return missing_program(checker, cwd=folder_for(session, settings), env=session.environ)

    configured = [each for each in map(split_command, settings.checkers.values()) if each]
    if configured and not (session.projects or settings.run_untrusted):
        return [f"lint skips its checkers, since {session.cwd} is not trusted. {_TRUST_ADVICE}"]
    if configured:
        programs = dict.fromkeys(filter(None, map(missing, configured)))
        advice = "Install it, or change [plugins.lint.checkers]."
        return [f"lint cannot find {program!r}. {advice}" for program in programs]

    defaults = (text for pattern, text in _DEFAULTS.items() if pattern not in settings.checkers)
    if "*" in settings.checkers or all(missing(split_command(text)) for text in defaults):
        advice = "Install ruff or shellcheck, or name one in [plugins.lint.checkers]."
        return [f"lint has no checker to run. {advice}"]
    return []


def checkers_for(
    file: Path, session: Session, thread: ThreadState, settings: Settings
) -> list[tuple[str, ...]]:
    if not os.path.isfile(file):  # noqa: PTH113 (a patch may have deleted it; this never raises)
        return []
    name = os.path.relpath(file, folder_for(session, settings))
    chosen = _matching(settings.checkers, name)
    if any(chosen) and not (settings.run_untrusted or _is_trusted(file, session)):
        thread.notify(
            f"lint skipped a configured checker for the session in {session.cwd}: the file is not "
            f"in a trusted project. {_TRUST_ADVICE}",
            problem=not session.projects,  # A stray file, such as one in /tmp, leaves lint at work.
        )
        return []
    return [checker for checker in chosen or _matching(_DEFAULTS, name) if checker]


def _matching(checkers: Mapping[str, str | tuple[str, ...]], name: str) -> list[tuple[str, ...]]:
    return [
        split_command(command)
        for pattern, command in checkers.items()
        if fnmatchcase(name if "/" in pattern else Path(name).name, pattern)
    ]


def _is_trusted(file: Path, session: Session) -> bool:
    # A checker finds its config beside the file, so the file must be inside a project.
    return any(file.resolve().is_relative_to(Path(root).resolve()) for root in session.projects)
