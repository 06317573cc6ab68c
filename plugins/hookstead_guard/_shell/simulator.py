"""The pretend machine that a script is followed on: its files, its programs and its record."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from attrs import evolve
from tree_sitter import Node

from .._operations import (
    DOWNLOADED,
    LOCAL,
    OPAQUE,
    UNKNOWN,
    Access,
    Command,
    Deed,
    Origin,
    Sign,
    TooComplexError,
    Verb,
)
from .._paths import is_glob, matches, within
from .._workspace import Places
from . import interpreters, syntax
from .accesses import accesses
from .normalize import INLINE
from .outputs import DOWNLOADERS, output
from .wrappers import SHELLS, Runs, Script, Wrappers

_DEEPEST = 60
"""A level takes up to ten of the interpreter's thousand stack frames."""
_DESCRIPTOR = re.compile(r"\d?-?")
_SHEBANG = re.compile(r"#!.{0,100}?\b(python|node|perl|ruby|php)")
_SUSPECTS = ("rm", "git", "terraform", "kubectl", "docker", "chmod", "dd", "cat")


class Machine:
    def __init__(self, places: Places, length: int) -> None:
        self.places = places
        self.deeds: list[tuple[Deed, Origin]] = []
        self._files: dict[str, str] = {}
        self._wrappers = Wrappers(places, self.read)
        self._cited: Sequence[Node | None] = ()
        self._citation = ""
        self._depth = 0
        self._budget = 500_000 + 6 * length

    def spend(self, characters: int) -> None:
        """Count work. Loops and variables can multiply it, and time must grow only with length."""
        self._budget -= characters
        if self._budget < 0:
            raise TooComplexError

    @contextlib.contextmanager
    def deeper(self) -> Iterator[None]:
        self.spend(1)
        self._depth += 1
        if self._depth > _DEEPEST:
            raise TooComplexError
        yield
        self._depth -= 1

    @contextlib.contextmanager
    def citing(self, nodes: Sequence[Node | None]) -> Iterator[None]:
        """Let the deeds inside be reported as these nodes, whose variables are not expanded."""
        outer = self._cited, self._citation
        self._cited, self._citation = nodes, ""
        yield
        self._cited, self._citation = outer

    def note(self, deed: Deed, command: Command | None = None, text: str = "") -> None:
        self._citation = self._citation or syntax.cite(self._cited)
        self.deeds.append((deed, Origin(text or self._citation, command)))

    def run(self, command: Command) -> Runs:
        """Note what a program does itself, and yield what it runs in turn."""
        name = command.argv[0]
        self.note(command, command)
        for access in accesses(command):
            self.access(access, command)
            if access.verb is Verb.WRITE and command.program in DOWNLOADERS | {"tee"}:
                self._files[self.places.resolve(access.path, command.cwd)] = self.output(command)

        if OPAQUE.search(command.program) or is_glob(command.program):
            yield from self._unnamed(command)
        elif "/" in name and (content := self.read(name, command)) != LOCAL:
            shebang = _SHEBANG.match(content)
            yield (
                command.running(shebang[1], name)
                if shebang
                else Script(content, command, command.argv)
            )
        elif command.program in interpreters.INTERPRETERS:
            yield from interpreters.runs(command, self.read)
        else:
            yield from self._wrappers.runs(command)

    def _unnamed(self, command: Command) -> Runs:
        """Judge a program whose name is not known by its arguments: `$RM -rf ~` is an `rm`."""
        name, args = command.argv[0], command.args
        if name.startswith(DOWNLOADED):
            self.note(Sign.RUNS_DOWNLOAD, command)
        elif is_glob(name):
            yield from (command.running(s, *args) for s in _SUSPECTS if matches(command.program, s))
        elif name != LOCAL and not args and OPAQUE.match(name):
            self.note(Sign.RUNS_UNKNOWN)
        elif args:
            if any(arg.startswith("-") for arg in args):
                self.note(command.running("git", *args))
                self.note(command.running("terraform", *args))
            if args[0].lower() in ("-rf", "-fr", "-rfv"):
                yield command.running("rm", *args)
            elif args[0] in ("rm", "git", "sh", "bash"):
                yield command.running(*args)

    def output(self, command: Command) -> str:
        printed = output(command, self.places, lambda word: self.read(word, command))
        self.spend(len(printed) // 8)
        return printed

    def access(self, access: Access, command: Command) -> None:
        path = self.places.resolve(access.path, command.cwd)
        self.spend(len(path) // 32)
        if command.mounts is None:
            self.note(Access(access.verb, path, access.recursive), command)
        for inside, outside in command.mounts or ():
            if within(path, inside):
                self.note(
                    evolve(access, path=self.places.resolve(f"./{path[len(inside) :]}", outside)),
                    command,
                )
            elif access.recursive and within(inside, path.removesuffix("*")):
                self.note(evolve(access, path=outside), command)

    def read(self, word: str, command: Command) -> str:
        """Return a file's content, which is known only if this script wrote it."""
        if word in ("-", "/dev/stdin"):
            return command.stdin
        content = self._files.get(self.places.resolve(word, command.cwd), LOCAL)
        self.spend(len(content) // 8)
        return "" if word == "/dev/null" else content

    def redirect_input(self, command: Command, redirects: list[tuple[str, str]]) -> Command:
        for operator, word in redirects:
            if word.startswith(INLINE):
                command = evolve(command, stdin=word[1:])
            elif word.startswith(("/dev/tcp/", "/dev/udp/")) and command.program in SHELLS:
                command = evolve(command, stdin=DOWNLOADED)
            elif operator.endswith("<"):
                self.access(Access(Verb.READ, word), command)
                command = evolve(command, stdin=self.read(word, command))
        return command

    def redirect_output(
        self, command: Command, redirects: list[tuple[str, str]], printed: str
    ) -> str:
        """Write the files, and return what is left of the output."""
        for operator, word in redirects:
            if ">" not in operator or _DESCRIPTOR.fullmatch(word):
                continue
            self.access(Access(Verb.EDIT if ">>" in operator else Verb.WRITE, word), command)
            if operator[0] in ">&1":
                self._store(word, printed, command, append=">>" in operator)
                printed = ""
        return printed

    def _store(self, word: str, content: str, command: Command, *, append: bool) -> None:
        path = self.places.resolve(word, command.cwd)
        if path.startswith((UNKNOWN, "/dev/")):
            return
        if not append and not content.strip():
            self.access(Access(Verb.DELETE, word), command)
        self._files[path] = f"{self.read(word, command)}\n{content}" if append else content

    def pipe(self, content: str) -> str:
        """Return the name of a file that holds `content`, for `<(...)`."""
        name = f"/dev/fd/{len(self._files)}"
        self._files[name] = content
        return name
