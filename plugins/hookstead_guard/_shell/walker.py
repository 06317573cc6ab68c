"""Walking a script as a shell would, and noting each deed where a shell would do it."""

import contextlib
import itertools
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence

from attrs import evolve
from tree_sitter import Node

from .._operations import (
    SECRET,
    UNKNOWN,
    Command,
    Deed,
    Origin,
    Sign,
    TooComplexError,
    names,
)
from .._workspace import Places
from . import syntax
from .builtins import BUILTINS
from .scope import BREAK, SECRET_NAME, Scope
from .simulator import Machine
from .words import Expander
from .wrappers import Script

_LONGEST = 2_000_000
_ENTRY = 20
"""What it costs to start on a script or a body, besides its length."""
_RESERVED = re.compile("[\0\ue000-\ue01f]")
_CHAINS = names("list pipeline redirected_statement negated_command command file_redirect")
_BRANCHES = names("if_statement elif_clause else_clause case_item while_statement")
_WORDS = names("string concatenation expansion command_substitution process_substitution")
_ALARMING = re.compile(
    r"\b(?:rm|shred|dd|mkfs|chmod|chown|mv|delete|destroy|drop|truncate|reset|clean|push|restore"
    r"|checkout|prune|eval|sudo|(?:ba|z)?sh|hookstead|credentials)\b|\.(?:env|ssh|claude|codex)\b",
    re.IGNORECASE,
)


def follow(script: str, cwd: str, places: Places) -> list[tuple[Deed, Origin]]:
    """Return everything that a script would do, each with the command that does it."""
    if len(script) > _LONGEST:
        return [(Sign.TOO_COMPLEX, Origin(script))]
    script = _RESERVED.sub("_", script)
    # A secret's value is never looked at, so it can never reach a reason.
    environ = {name: v for name, v in places.environ.items() if not SECRET_NAME.search(name)}
    given = {"HOME": places.home, "PWD": cwd, "OLDPWD": UNKNOWN, "IFS": " "}
    usual = {"TMPDIR": "/tmp", "SHELL": "sh", "HOOKSTEAD_HOME": places.hookstead}

    walker = _Walker(places, len(script))
    try:
        if SECRET in walker.source(script, Scope(ChainMap(usual | environ | given))):
            walker.machine.note(Sign.PRINTS_SECRET, text=script)
        walker.finish()
    except TooComplexError:
        walker.machine.note(Sign.TOO_COMPLEX, text=script)
    return walker.machine.deeds


class _Walker:
    """Each method follows one kind of node, and returns what it would print."""

    def __init__(self, places: Places, length: int) -> None:
        self.places = places
        self.machine = Machine(places, length)
        self.words = Expander(self._substitute, self.machine.spend)
        self.calling: list[str] = []
        self.uncalled: dict[str, Scope] = {}
        self.traps: list[tuple[str, Scope]] = []

    def finish(self) -> None:
        """Follow what the script leaves behind to run later, with its variables as they end up."""
        while self.traps or self.uncalled:
            if self.traps:
                source, scope = self.traps.pop()
                self.machine.spend(len(scope.variables.maps))  # A trap can set one in turn.
                self.source(source, scope.child())
            else:
                # A later call would show the guard only the function's name.
                name, scope = self.uncalled.popitem()
                self._call(name, (name, UNKNOWN), scope.child())

    def source(self, script: str, scope: Scope) -> str:
        self.machine.spend(len(script) + _ENTRY)
        root = syntax.parse(script)
        if root.has_error and _ALARMING.search(re.sub(r"""['"\\]""", "", script)):
            self.machine.note(Sign.BAD_SYNTAX, text=script)
        return self._statement(root, scope)

    def _statement(self, node: Node, scope: Scope) -> str:
        kind = node.type
        with self.machine.deeper():
            if kind in _CHAINS:
                return self._chain(syntax.steps(node), scope)
            if kind in _BRANCHES:
                with self._branch(scope) as branch:
                    return self._children(node, branch)
            if kind == "for_statement":
                return self._loop(node, scope)
            if kind == "variable_assignment":
                self._assign(node, scope)
            elif kind == "function_definition":
                self._define(node, scope)
            elif kind == "unset_command":
                scope.variables.update(dict.fromkeys(map(syntax.text, node.named_children), ""))
            elif kind in _WORDS:
                self.words.value([node], scope)
            else:
                return self._children(node, scope.child() if kind == "subshell" else scope)
            return ""

    def _body(self, node: Node, scope: Scope) -> str:
        """Follow a loop's or a function's body, which is paid for each time."""
        self.machine.spend(node.end_byte - node.start_byte + _ENTRY)
        return self._statement(node, scope)

    def _children(self, node: Node, scope: Scope) -> str:
        return "".join([self._statement(child, scope) for child in node.named_children])

    @contextlib.contextmanager
    def _branch(self, scope: Scope) -> Iterator[Scope]:
        branch = scope.child()
        yield branch
        scope.join(branch)

    def _chain(self, steps: list[syntax.Step], scope: Scope) -> str:
        printed: list[str] = []
        for step, following in itertools.zip_longest(steps, steps[1:]):
            if step.operator == "|" and printed:
                printed.append(self._step(step, evolve(scope.child(), stdin=printed.pop())))
            elif following and following.operator == "|":
                printed.append(self._step(step, scope.child()))
            elif step.operator == "||":
                with self._branch(scope) as branch:
                    printed.append(self._step(step, branch))
            else:
                printed.append(self._step(step, scope))
        return "".join(printed)

    def _step(self, step: syntax.Step, scope: Scope) -> str:
        """Follow one statement with its redirections."""
        parts = syntax.parts(step)
        argv = self.words.fields(parts.words, scope)
        targets = [
            (operator, self.words.value(target, scope).replace(BREAK, " "))
            for operator, target in parts.redirects
        ]
        if parts.assignments:
            # They hold for this command alone, and not yet for its own words.
            own = scope.child()
            for assignment in parts.assignments:
                self._assign(assignment, own)
            scope = scope if argv and argv[0] in BUILTINS else own

        with self.machine.citing([step.node, *step.redirects[:3]]):
            command = Command(tuple(argv), scope.cwd, scope.stdin, scope.mounts)
            command = self.machine.redirect_input(command, targets)
            if step.node and step.node.type != "command":
                printed = self._statement(step.node, evolve(scope, stdin=command.stdin))
            elif argv:
                printed = self._run(command, scope)
            else:
                printed = command.stdin
                self.machine.spend(len(printed) // 8)
            return self.machine.redirect_output(command, targets, printed)

    def _run(self, command: Command, scope: Scope) -> str:
        with self.machine.deeper():
            name, args = command.argv[0], command.args
            alias = scope.variables.get(f"alias {name}", "")
            size = sum(len(word) or 1 for word in command.argv)
            self.machine.spend(size + (len(alias) + len(command.stdin)) // 8)
            if name in scope.functions and name not in self.calling:
                return self._call(name, command.argv, evolve(scope, stdin=command.stdin))
            if words := alias.split():
                expanded = scope.child()
                expanded.variables[f"alias {name}"] = ""
                return self._run(command.running(*words, *args), expanded)
            if name in BUILTINS:
                BUILTINS[name](command, scope, self.places)
            if name == "eval":
                return self.source(" ".join(args), scope)
            if name in ("trap", "alias") and args:
                self.traps.append(
                    (args[0].partition("=")[2] if name == "alias" else args[0], scope)
                )
                return ""

            printed = [self._inner(inner, scope) for inner in self.machine.run(command)]
            if name in ("source", ".") and args:
                printed.append(self.source(self.machine.read(args[0], command), scope))
            return "".join(printed) or self.machine.output(command)

    def _inner(self, inner: Command | Script, scope: Scope) -> str:
        if isinstance(inner, Command):
            return self._run(inner, scope) if inner.argv else ""
        shell = evolve(
            scope.child(),
            arguments=inner.arguments or ("sh",),
            stdin=inner.command.stdin,
            mounts=inner.command.mounts,
        )
        shell.variables["PWD"] = inner.command.cwd
        return self.source(inner.source, shell)

    def _assign(self, node: Node, scope: Scope) -> None:
        name = syntax.text(node.child_by_field_name("name")).partition("[")[0]
        parts = node.children_by_field_name("value")
        value = self.words.value(parts, scope)
        if any(child.type == "+=" for child in node.children):
            is_array = bool(parts) and parts[0].type == "array"
            value = (scope.get(name) or "") + BREAK * is_array + value
            self.machine.spend(len(value))
        if name != "PWD":
            scope.variables[name] = value

    def _loop(self, node: Node, scope: Scope) -> str:
        name = syntax.text(node.child_by_field_name("variable"))
        values = self.words.fields(node.children_by_field_name("value"), scope)
        values = values or [*scope.arguments[1:]] or [UNKNOWN]
        self.machine.spend(len(values))
        printed = []
        for value in dict.fromkeys(values):
            scope.variables[name] = value
            printed += [self._body(body, scope) for body in node.children_by_field_name("body")]
        return "".join(printed)

    def _define(self, node: Node, scope: Scope) -> None:
        name, body = syntax.text(node.child_by_field_name("name")), node.child_by_field_name("body")
        if body is None:
            return
        scope.functions[name] = body
        if f"{name}|{name}&" in "".join(syntax.cite([body]).split()):
            self.machine.note(Sign.FORK_BOMB, text=syntax.cite([node]))
        self.uncalled[name] = scope

    def _call(self, name: str, argv: Sequence[str], scope: Scope) -> str:
        self.uncalled.pop(name, None)
        self.calling.append(name)
        printed = self._body(scope.functions[name], evolve(scope, arguments=argv))
        self.calling.pop()
        return printed

    def _substitute(self, node: Node, scope: Scope) -> str:
        with self.machine.deeper():
            if node.type == "expansion":
                return self.words.value(node.named_children[1:], scope)
            printed = self._children(node, scope.child())
            if node.type == "process_substitution":
                return self.machine.pipe(printed)
            return printed
