"""Searching with a user's regular expression, which can backtrack for years.

A search holds the GIL and cannot be interrupted, so one that might be slow runs in a subprocess.
"""

import functools
import json
import re
import signal
import subprocess
import sys

from hookstead import HooksteadError

_SECONDS = 1
"""Seconds of processor time, so that a busy machine fails no hook."""
_PROGRAM = f"""\
import json, re, signal, sys
pattern, names = json.load(sys.stdin)
signal.setitimer(signal.ITIMER_PROF, {_SECONDS})
print(any(re.search(pattern, name) for name in names))
"""
_MAX_INLINE_STEPS = 10**7
_HARD_TO_BOUND = re.compile(r"\)[*+]|\(\?|\{")


def try_compile(text: str) -> re.Pattern[str] | None:
    try:
        # JavaScript names a group without the P.
        return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", text))
    except (re.error, OverflowError, RecursionError, ValueError):
        return None


def search(expression: re.Pattern[str], names: tuple[str, ...]) -> bool:
    if _is_quick(expression.pattern, max(map(len, names))):
        return any(map(expression.search, names))
    if (found := _search_in_subprocess(expression.pattern, names)) is None:
        raise HooksteadError(
            f"{expression.pattern!r:.80} took over {_SECONDS} s to match. Simplify its repeats."
        )
    return found


def _is_quick(pattern: str, length: int) -> bool:
    """With no repeated group, each `*` or `+` tries every length, and each `?` or `|` two ways."""
    if _HARD_TO_BOUND.search(pattern):
        return False
    repeats, choices = (sum(map(pattern.count, marks)) for marks in ("*+", "?|"))
    ways: int = (length + 1) ** (1 + repeats) * 2**choices
    return ways * len(pattern) < _MAX_INLINE_STEPS


@functools.lru_cache(maxsize=1024)
def _search_in_subprocess(pattern: str, names: tuple[str, ...]) -> bool | None:
    """Return `None` if the time ran out. Tool names repeat, so the cache saves most starts."""
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _PROGRAM],
            input=json.dumps([pattern, names]).encode(),
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise HooksteadError(f"its matcher could not be tried: {error.strerror}.") from None
    if done.returncode == -signal.SIGPROF:
        return None
    if done.returncode:
        raise HooksteadError(f"the search for its matcher died (status {done.returncode}).")
    return done.stdout.strip() == b"True"
