"""Choosing the checkers for a file."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from hookstead import Session, ThreadState

from ._settings import Settings, split_command

# These read a project's config but run none of its code, so they need no trust. Ruff's config can
# switch fixing on, and a fix could remove the import that the next edit needs.
_RUFF = "ruff check --no-fix --no-fix-only --no-cache --force-exclude --output-format=concise"
_DEFAULTS = {"*.py": _RUFF, "*.pyi": _RUFF, "*.sh": "shellcheck --format=gcc"}


def folder_for(session: Session, settings: Settings) -> str:
    return settings.root or next(iter(session.projects), session.cwd)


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
            "in a trusted project. Run `hookstead trust` beside the project's hookstead.toml, or "
            "set run_untrusted = true in [plugins.lint].",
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
