"""The program behind `search`: a JSON query on stdin, matching lines on stdout.

It imports nothing of hookstead, so that it starts quickly.
"""

import codecs
import io
import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

_LINE_WIDTH = 300
_MAX_FILE_BYTES = 50_000_000

Rules = list[tuple[Path, GitIgnoreSpec]]
"""Ignore files with the folders that they apply to, the outermost first."""


def main(
    pattern: str, root: str, glob: str | None, cwd: str, remaining: int, seconds: float
) -> None:
    signal.alarm(int(seconds) + 5)  # In case the host dies before it can stop us.
    try:
        expression = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        sys.exit(f"pattern is not a regular expression: {error}. Escape literal characters.")

    for file in _files_to_search(Path(root), glob):
        name = file.relative_to(cwd) if file.is_relative_to(cwd) else file
        for number, text in _matches(file, expression):
            line = f"{name}:{number}:{text}\n"
            if remaining <= 0:
                _write("[There are more matches. Narrow the pattern, path or glob.]\n")
                return
            _write(line)
            remaining -= len(line)


def _write(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()  # What was found before a timeout still counts.


def _files_to_search(root: Path, glob: str | None) -> Iterator[Path]:
    if root.is_file():
        return iter([root])
    if not root.is_dir():
        sys.exit(f"Cannot search {root}: it is missing, or is not a file or a folder.")
    files = _walk(root, _inherited_rules(root))
    if not glob:
        return files
    try:
        wanted = GitIgnoreSpec.from_lines(_expand_braces(glob.removeprefix("./")))
    except (ValueError, re.error):
        sys.exit(f"{glob!r} is not a glob. Use one such as *.py or src/**/*.ts.")
    return (file for file in files if wanted.match_file(file.relative_to(root)))


def _expand_braces(glob: str) -> list[str]:
    """Expand `*.{js,ts}`, which git's patterns lack."""
    if not (braces := re.search(r"\{([^{}]*)\}", glob)):
        return [glob]
    before, after = glob[: braces.start()], glob[braces.end() :]
    return [each for word in braces[1].split(",") for each in _expand_braces(before + word + after)]


def _walk(folder: Path, inherited: Rules) -> Iterator[Path]:
    rules = inherited + _rules_in(folder)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
        if entry.name.startswith(".") or _is_ignored(path, is_folder, rules):
            continue
        if is_folder:
            yield from _walk(path, rules)
        elif entry.is_file(follow_symlinks=False):
            yield path


def _inherited_rules(root: Path) -> Rules:
    """Return the rules from above `root`, as far as the top of its repository."""
    rules: Rules = []
    folder = root
    while not (folder / ".git").exists():
        if folder == folder.parent:
            return []
        folder = folder.parent
        rules = _rules_in(folder) + rules
    # An ignored folder is searched if the call names it.
    return [] if _is_ignored(root, True, rules) else rules


def _rules_in(folder: Path) -> Rules:
    rules = []
    for file in (folder / ".git/info/exclude", folder / ".gitignore"):
        try:
            lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
        except OSError:
            continue
        if lines:
            # To git, `logs/**` is what is inside the folder. To pathspec it is the folder too.
            patterns = [re.sub(r"/\*\*(/?)$", r"/**/*\1", line) for line in lines]
            rules.append((folder, GitIgnoreSpec.from_lines(filter(_is_pattern, patterns))))
    return rules


def _is_pattern(line: str) -> bool:
    """Git skips a broken line and keeps the rest."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        name = str(path.relative_to(folder))
        if is_folder:  # The spec's own check is for files, and would miss a `!*/`.
            found = (
                each.include for each in reversed(spec.patterns) if each.match_file(f"{name}/")
            )
            ignored = next(found, None)
        else:
            ignored = spec.check_file(name).include
        if ignored is not None:
            return ignored
    return False


def _matches(file: Path, expression: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    try:
        with file.open("rb") as stream:
            start = stream.peek()
            utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            if b"\0" in start and not utf16:
                return
            if file.stat().st_size > _MAX_FILE_BYTES:
                _write(f"[{file} was not searched: it is over {_MAX_FILE_BYTES:,} bytes.]\n")
                return
            text = io.TextIOWrapper(stream, "utf-16" if utf16 else "utf-8-sig", "replace", "\n")
            for number, line in enumerate(text, 1):
                if match := expression.search(line.rstrip("\r\n")):
                    yield number, _excerpt(match)
    except OSError:
        return


def _excerpt(match: re.Match[str]) -> str:
    line = match.string
    if len(line) <= _LINE_WIDTH:
        return line
    start = max(0, match.start() - _LINE_WIDTH // 3)
    end = start + _LINE_WIDTH
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"


if __name__ == "__main__":
    main(**json.load(sys.stdin))
