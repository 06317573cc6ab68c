"""Simulates programs and redirections. Nothing is run or written."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from attrs import evolve

from . import dotenv, interpreters, secrets, syntax
from .accesses import accesses
from .normalize import INLINE
from .operations import (
    DOTENV,
    DOWNLOADED,
    LOCAL,
    OPAQUE,
    SECRET,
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
_STDOUT = re.compile(r"/dev/stdout|/(?:dev|proc/self)/fd/1")
_SCREEN = re.compile(r"/dev/(?:stderr|tty)|/(?:dev|proc/self)/fd/\d")
_PIPE = re.compile(r"/dev/fd/\d+")
_SHEBANG = re.compile(r"#!.{0,100}?\b(python|node|perl|ruby|php)")
_DANGEROUS = ("rm", "git", "terraform", "kubectl", "docker", "chmod", "dd", "cat")


class Simulator:
    """Tracks the operations of one script, the files it writes and the analysis budget."""

    def __init__(self, place: Place, length: int) -> None:
        self.place = place
        self.operations: list[tuple[Operation, Origin]] = []
        self._files: dict[str, str] = {}
        self._wrappers = Wrappers(place, self.read)
        self.loads_dotenv = False
        self.exposes_dotenv = False
        self._prints_secret = False
        self._pipeline: Sequence[syntax.Statement] = ()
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
    def attributed_to(self, pipeline: Sequence[syntax.Statement] | None) -> Iterator[None]:
        """Report the block's operations with the last statement's source, variables unexpanded.

        With `None`, they are reported with the statement that runs the current script.
        """
        outer = self._pipeline, self._origin_text
        if pipeline:
            self._pipeline, self._origin_text = pipeline, ""
        yield
        self._pipeline, self._origin_text = outer

    def record(self, operation: Operation, command: Command | None = None, text: str = "") -> None:
        self._origin_text = self._origin_text or syntax.pipeline_excerpt(self._pipeline[-1:])
        self.operations.append((operation, Origin(text or self._origin_text, command)))

    def show(self, printed: str) -> None:
        """Note text that the caller would read."""
        if dotenv.has_values(printed):
            self.exposes_dotenv = True
        self._prints_secret |= SECRET in printed

    def finish(self, script: str) -> list[tuple[Operation, Origin]]:
        """Return the operations, now that it is known what the whole script would show."""
        marked_a_read = self.exposes_dotenv and self._mark_dotenv_reads_as_exposing(script)
        if self._prints_secret or (self.exposes_dotenv and not marked_a_read):
            self.record(Finding.PRINTS_SECRET, text=script)
        return self.operations

    def _mark_dotenv_reads_as_exposing(self, script: str) -> bool:
        """Return whether there was any read to mark."""
        found = False
        for at, (operation, origin) in enumerate(self.operations):
            if isinstance(operation, Access) and not operation.exposes_content:
                # To quote only `source .env` would not tell what is wrong with the script.
                quoted = evolve(origin, text=script) if self.loads_dotenv else origin
                self.operations[at] = evolve(operation, exposes_content=True), quoted
                found = True
        return found

    def run(self, command: Command) -> InnerCommands:
        """Record a command and its file accesses, and yield the commands that it runs."""
        name = command.argv[0]
        self.record(command, command)
        found = list(accesses(command))
        is_followed = dotenv.is_followed(command) and all(a.verb is Verb.READ for a in found)
        if not is_followed:
            self._check_input(command)
        for access in found:
            self.access(access, command, is_followed=is_followed and name != "xargs")
            if command.family == "tee" and _SCREEN.fullmatch(access.path):
                self.show(command.stdin)
            if access.verb is Verb.WRITE and command.family in DOWNLOADERS | {"tee"}:
                self._files[self.place.resolve(access.path, command.cwd)] = self.output(command)

        if OPAQUE.search(command.family) or is_glob(command.family):
            yield from self._unknown_program(command)
        elif "/" in name and (content := self.read(name, command)) != LOCAL:
            if shebang := _SHEBANG.match(content):
                yield command._with_argv(shebang[1], name)
            else:
                yield ShellScript(content, command, command.argv)
        elif command.family in interpreters.INTERPRETERS:
            yield from interpreters.inner_commands(command, self.read)
        elif not secrets.prints_secret(command):  # `dotenv list` runs no program named `list`.
            yield from self._wrappers.inner_commands(command)

    def _check_input(self, command: Command) -> None:
        """Count `.env` lines given to a program as exposed. One value in an argument is not."""
        words = " ".join(command.argv)
        piped = (self._files.get(name, "") for name in _PIPE.findall(words))
        if DOTENV in words or any(map(dotenv.has_lines, (command.stdin, *piped))):
            self.exposes_dotenv = True

    def _unknown_program(self, command: Command) -> InnerCommands:
        """Guess an unknown program from its arguments: `$RM -rf ~` is an `rm`."""
        name, args = command.argv[0], command.args
        if name.startswith(DOWNLOADED):
            self.record(Finding.RUNS_DOWNLOAD, command, syntax.pipeline_excerpt(self._pipeline))
        elif is_glob(name):
            yield from (
                command._equivalent(s, *args) for s in _DANGEROUS if glob_matches(command.family, s)
            )
        elif name != LOCAL and not args and OPAQUE.match(name):
            self.record(Finding.RUNS_UNKNOWN, text=syntax.pipeline_excerpt(self._pipeline))
        elif args:
            if any(arg.startswith("-") for arg in args):
                self.record(command._equivalent("git", *args))
                self.record(command._equivalent("terraform", *args))
            if args[0].lower() in ("-rf", "-fr", "-rfv"):
                yield command._equivalent("rm", *args)
            elif args[0] == "-m" and args[1:]:  # As in `"$PYTHON" -m pip`.
                yield command._with_argv(*args[1:])
            elif args[0] in ("rm", "git", "sh", "bash"):
                yield command._with_argv(*args)

    def output(self, command: Command) -> str:
        printed = output(command, self.place, lambda word: self.read(word, command))
        self.spend(len(printed) // 8)
        return printed

    def access(self, access: Access, command: Command, *, is_followed: bool = False) -> None:
        path = self.place.resolve(access.path, command.cwd)
        self.spend(len(path) // 32)
        exposes = not (is_followed and dotenv.is_file(path))
        if command._mounts is None:
            self.record(
                Access(access.verb, path, access.recursive, exposes_content=exposes), command
            )
        for inside, outside in command._mounts or ():
            if within(path, inside):
                on_host = self.place.resolve(f"./{path[len(inside) :]}", outside)
                self.record(evolve(access, path=on_host), command)
            elif access.recursive and within(inside, path.removesuffix("*")):
                self.record(evolve(access, path=outside), command)

    def read(self, word: str, command: Command) -> str:
        """Return a file's content, which is known only if this script wrote it."""
        if word in ("-", "/dev/stdin"):
            return command.stdin
        path = self.place.resolve(word, command.cwd)
        content = self._files.get(path, LOCAL)
        if dotenv.is_file(path):
            content = DOTENV if content == LOCAL else f"{content}\n{DOTENV}"
        self.spend(len(content) // 8)
        return "" if word == "/dev/null" else content

    def redirect_input(self, command: Command, redirects: list[tuple[str, str]]) -> Command:
        for operator, word in redirects:
            if word.startswith(INLINE):
                command = evolve(command, stdin=word[1:])
            elif word.startswith(("/dev/tcp/", "/dev/udp/")) and command.family in SHELLS:
                command = evolve(command, stdin=DOWNLOADED)
            elif operator.endswith("<"):
                self.access(Access(Verb.READ, word), command, is_followed=True)
                command = evolve(command, stdin=self.read(word, command))
        return command

    def redirect_output(
        self, command: Command, redirects: list[tuple[str, str]], printed: str
    ) -> str:
        """Write the files, and return what is left of the output."""
        for operator, word in redirects:
            if word == "2" and operator in (">&", "1>&"):
                self.show(printed)
            is_stream = _DESCRIPTOR.fullmatch(word) or _STDOUT.fullmatch(word)
            if ">" not in operator or is_stream:
                continue
            self.access(Access(Verb.EDIT if ">>" in operator else Verb.WRITE, word), command)
            if operator[0] in ">&1":
                self._store(word, printed, command, append=">>" in operator)
                printed = ""
        return printed

    def _store(self, word: str, content: str, command: Command, *, append: bool) -> None:
        path = self.place.resolve(word, command.cwd)
        if _SCREEN.fullmatch(path):
            self.show(content)
        elif dotenv.has_lines(content) and path != "/dev/null" and not dotenv.is_private_copy(word):
            self.exposes_dotenv = True
        if path.startswith((UNKNOWN, "/dev/", "/proc/self/")):
            return
        if not append and not content.strip():
            self.access(Access(Verb.DELETE, word), command)
        self._files[path] = f"{self.read(word, command)}\n{content}" if append else content

    def pipe(self, content: str) -> str:
        """Return the name of a file that holds `content`, for `<(...)`."""
        name = f"/dev/fd/{63 + len(self._files)}"
        self._files[name] = content
        return name
