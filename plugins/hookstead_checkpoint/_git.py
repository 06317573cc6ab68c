"""Running git, untouched by the user's config and variables."""

import contextlib
import os
import subprocess
from collections.abc import Container, Iterator
from pathlib import Path

from hookstead import HooksteadError

from ._errors import IF_DAMAGED

MISSING = "It needs git, which is not on PATH. Install git."

_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}


class GitError(HooksteadError):
    """Git ran, and failed."""


@contextlib.contextmanager
def start_git(git_dir: Path, *args: str, cwd: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Start git, and kill it if the block ends before it does."""
    try:
        process = subprocess.Popen(
            # A file monitor is the one program that a project's config could have `ls-files` run.
            ["git", f"--git-dir={git_dir}", "-c", "core.fsmonitor=", *args],
            bufsize=0,
            cwd=cwd,
            env={"PATH": os.environ.get("PATH", os.defpath), **_ENVIRONMENT},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            umask=0o077,
        )
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        raise HooksteadError(MISSING) from None
    with process:
        try:
            yield process
        finally:
            process.kill()


def finish_git(process: subprocess.Popen[bytes], stdin: bytes, ok: Container[int] = (0,)) -> bytes:
    """Send the rest of git's input, and return its output."""
    output, errors = process.communicate(stdin)
    if process.returncode not in ok:
        line = errors.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
        if "No space left" in line or "Out of diskspace" in line:  # The rest has a random name.
            raise GitError("The disk is full. Free some space.")
        raise GitError(f"Git failed: {line or f'status {process.returncode}'}. {IF_DAMAGED}")
    return output


def git(
    git_dir: Path, *args: str, cwd: Path, stdin: bytes = b"", ok: Container[int] = (0,)
) -> bytes:
    with start_git(git_dir, *args, cwd=cwd) as process:
        return finish_git(process, stdin, ok)
