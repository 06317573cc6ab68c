"""Simulates programs and redirections. Nothing is run or written."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from attrs import evolve
from tree_sitter import Node

from . import interpreters, syntax
from .accesses import accesses
from .normalize import INLINE
from .operations import (
    DOWNLOADED,
    LOCAL,
    OPAQUE,
    UNKNOWN,
    Access,
    Command,
    Finding,
    Operation,
    Origin,
    TooComplexError,
    Verb,
)
from .outputs import DOWNLOADERS, output
from .paths import glob_matches, is_glob, within
from .place import Place
from .wrappers import SHELLS, InnerCommands, ShellScript, Wrappers

_MAX_DEPTH = 60
"""A level takes up to ten of the interpreter's thousand stack frames."""
_DESCRIPTOR = re.compile(r"\d?-?")
_SHEBANG = re.compile(r"#!.{0,100}?\b(python|node|perl|ruby|php)")
_DANGEROUS = ("rm", "git", "terraform", "kubectl", "docker", "chmod", "dd", "cat")


class Simulator:
    """Tracks the operations of one script, the files it writes and the analysis budget."""

    def __init__(self, place: Place, length: int) -> None:
        self.place = place
        self.operations: list[tuple[Operation, Origin]] = []
        self._files: dict[str, str] = {}
        self._wrappers = Wrappers(place, self.read)
        self._origin_nodes: Sequence[Node | None] = ()
        self._origin_text = ""
        self._depth = 0
        self._budget = 500_000 + 6 * length

    def spend(self, characters: int) -> None:
        """Charge the budget, which keeps time linear even when loops and variables multiply."""
        self._budget -= characters
        if self._budget < 0:
            raise TooComplexError

    @contextlib.contextmanager
    def nested(self) -> Iterator[None]:
        self.spend(1)
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise TooComplexError
        yield
        self._depth -= 1

    @contextlib.contextmanager
    def attributed_to(self, nodes: Sequence[Node | None]) -> Iterator[None]:
        """Report the operations in the block with these nodes' source, variables unexpanded."""
        outer = self._origin_nodes, self._origin_text
        self._origin_nodes, self._origin_text = nodes, ""
        yield
        self._origin_nodes, self._origin_text = outer

    def record(self, operation: Operation, command: Command | None = None, text: str = "") -> None:
        self._origin_text = self._origin_text or syntax.excerpt(self._origin_nodes)
        self.operations.append((operation, Origin(text or self._origin_text, command)))

    def run(self, command: Command) -> InnerCommands:
        """Record a command and its file accesses, and yield the commands that it runs."""
        name = command.argv[0]
        self.record(command, command)
        for access in accesses(command):
            self.access(access, command)
            if access.verb is Verb.WRITE and command.family in DOWNLOADERS | {"tee"}:
                self._files[self.place.resolve(access.path, command.cwd)] = self.output(command)

        if OPAQUE.search(command.family) or is_glob(command.family):
            yield from self._unknown_program(command)
        elif "/" in name and (content := self.read(name, command)) != LOCAL:
            if shebang := _SHEBANG.match(content):
                yield command.with_argv(shebang[1], name)
            else:
                yield ShellScript(content, command, command.argv)
        elif command.family in interpreters.INTERPRETERS:
            yield from interpreters.inner_commands(command, self.read)
        else:
            yield from self._wrappers.inner_commands(command)

    def _unknown_program(self, command: Command) -> InnerCommands:
        """Guess an unknown program from its arguments: `$RM -rf ~` is an `rm`."""
        name, args = command.argv[0], command.args
        if name.startswith(DOWNLOADED):
            self.record(Finding.RUNS_DOWNLOAD, command)
        elif is_glob(name):
            yield from (
                command._equivalent(s, *args) for s in _DANGEROUS if glob_matches(command.family, s)
            )
        elif name != LOCAL and not args and OPAQUE.match(name):
            self.record(Finding.RUNS_UNKNOWN)
        elif args:
            if any(arg.startswith("-") for arg in args):
                self.record(command._equivalent("git", *args))
                self.record(command._equivalent("terraform", *args))
            if args[0].lower() in ("-rf", "-fr", "-rfv"):
                yield command._equivalent("rm", *args)
            elif args[0] in ("rm", "git", "sh", "bash"):
                yield command.with_argv(*args)

    def output(self, command: Command) -> str:
        printed = output(command, self.place, lambda word: self.read(word, command))
        self.spend(len(printed) // 8)
        return printed

    def access(self, access: Access, command: Command) -> None:
        path = self.place.resolve(access.path, command.cwd)
        self.spend(len(path) // 32)
        if command.mounts is None:
            self.record(Access(access.verb, path, access.recursive), command)
        for inside, outside in command.mounts or ():
            if within(path, inside):
                on_host = self.place.resolve(f"./{path[len(inside) :]}", outside)
                self.record(evolve(access, path=on_host), command)
            elif access.recursive and within(inside, path.removesuffix("*")):
                self.record(evolve(access, path=outside), command)

    def read(self, word: str, command: Command) -> str:
        """Return a file's content, which is known only if this script wrote it."""
        if word in ("-", "/dev/stdin"):
            return command.stdin
        content = self._files.get(self.place.resolve(word, command.cwd), LOCAL)
        self.spend(len(content) // 8)
        return "" if word == "/dev/null" else content

    def redirect_input(self, command: Command, redirects: list[tuple[str, str]]) -> Command:
        for operator, word in redirects:
            if word.startswith(INLINE):
                command = evolve(command, stdin=word[1:])
            elif word.startswith(("/dev/tcp/", "/dev/udp/")) and command.family in SHELLS:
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
        path = self.place.resolve(word, command.cwd)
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
