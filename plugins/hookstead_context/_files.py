"""Reading a configured file for the model's instructions."""

import os
import stat
from pathlib import Path

from hookstead import HooksteadError

from ._errors import AbsentError


def describe_file(name: str, project: str | None, cwd: str, limit: int) -> str:
    """A relative name starts at `project`, the trusted root, or else at `cwd`."""
    try:
        text = _read(name, project, cwd, limit + 1)
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        kind = AbsentError if isinstance(error, FileNotFoundError) else HooksteadError
        raise kind(
            f"{name!r} was left out: {cause}. Fix it, or change files in [plugins.context]."
        ) from None
    cut = "\n[The rest is left out.]" if len(text) > limit else ""
    return f"The file {name}, as this turn starts:\n{text[:limit].rstrip()}{cut}"


def _read(name: str, project: str | None, cwd: str, size: int) -> str:
    named = Path(name).expanduser()
    path = Path(os.path.normpath(Path(project or cwd).resolve() / named))
    # A cloned repository could link NOTES.md to a private key, which would then go to the model.
    if not (named.is_absolute() or project) and path.resolve() != path:
        raise ValueError("it is behind a link, and the project is not trusted")
    if not stat.S_ISREG(path.stat().st_mode):
        raise ValueError("it is not a regular file")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(size)
    if "\0" in text:
        raise ValueError("it is not UTF-8 text")
    return text
