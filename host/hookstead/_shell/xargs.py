"""Analyzes `xargs` and GNU `parallel`: the commands that they make from a list of items."""

import itertools
import re
from collections.abc import Iterator

from attrs import evolve

from .operations import UNKNOWN, Command, TooComplexError

_XARGS_OPTIONS = "-I -J -n -P -L -s -d -E -a --arg-file --max-args --max-procs --delimiter"
_PARALLEL_OPTIONS = (
    f"{_XARGS_OPTIONS} -j -N -S -C --jobs --sshlogin --colsep --joblog --results --timeout "
    "--delay --halt --retries --tagstring --tmpdir --workdir --id"
)
_ITEM = re.compile(r"""(?:'[^'\n]*+'|"[^"\n]*+"|\S)++""")
_QUOTED = re.compile(r"""'([^'\n]*+)'|"([^"\n]*+)\"""")
_PARALLEL_MARKER = re.compile(r"\{\d?\.?\}")
_MAX_EXPANSION = 4_000_000


def xargs(command: Command) -> Iterator[Command]:
    parsed = command.parse(_XARGS_OPTIONS, leading=True)
    argv = parsed.operands or ["echo"]
    marker = next(iter(parsed.values("-I -J --replace")), "{}")
    replaces = parsed.has("-I -J") or any(marker in word for word in argv)
    if parsed.has("-a --arg-file"):
        items = [UNKNOWN]
    elif parsed.has("-0 --null -d --delimiter"):
        delimiter = next(iter(parsed.values("-d --delimiter")), "\n")
        items = _lines(command.stdin.replace(delimiter, "\n"))
    else:
        by_line = replaces and not parsed.has("-J")
        items = _lines(command.stdin) if by_line else _ITEM.findall(command.stdin) or [UNKNOWN]
        items = [_QUOTED.sub(r"\1\2", item) for item in items]

    if replaces:
        yield from for_each_item(command, argv, marker, items)
    elif parsed.values("-n --max-args") == ["1"]:
        yield from for_each_item(command, [*argv, marker], marker, items)
    else:
        yield evolve(command, argv=(*argv, *items), stdin="")


def parallel(command: Command) -> Iterator[Command]:
    parsed = command.parse(_PARALLEL_OPTIONS, leading=True)
    if parsed.has("--dry-run --dryrun --version --help --citation"):
        return
    argv = list(itertools.takewhile(lambda word: not word.startswith(":::"), parsed.operands))
    sources = parsed.operands[len(argv) :]
    items = [word for word in sources if not word.startswith(":::")] or _lines(command.stdin)
    if parsed.has("-a --arg-file") or "::::" in sources:
        items = [UNKNOWN]

    marker = next(iter(parsed.values("-I")), "{}")
    argv = [_PARALLEL_MARKER.sub("{}", word) for word in argv]
    is_source = len(argv) < 2  # With no command at all, each item is shell source.
    if not any(marker in word for word in argv):
        argv.append(marker)
    argv = ["sh", "-c", " ".join(argv)] if is_source else argv
    yield from for_each_item(command, argv, marker, items)


def for_each_item(
    command: Command, argv: list[str], marker: str, items: list[str]
) -> Iterator[Command]:
    """Yield the command for each item, with the item in place of `marker`."""
    count = sum(word.count(marker) for word in argv)
    for item in dict.fromkeys(items) if argv else ():
        if count * len(item) > _MAX_EXPANSION:
            raise TooComplexError
        yield evolve(command, argv=tuple(word.replace(marker, item) for word in argv), stdin="")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()] or [UNKNOWN]
