"""Walks a script's syntax tree in execution order, and records each operation."""

import contextlib
import itertools
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence

from attrs import evolve
from tree_sitter import Node

from . import dotenv, syntax
from .builtins import BUILTINS, traces
from .operations import (
    OPAQUE,
    UNKNOWN,
    Command,
    Finding,
    Operation,
    Origin,
    TooComplexError,
    names,
)
from .place import Place
from .scope import LOADED, READ_IFS, SEPARATOR, TRACING, ShellScope
from .secret_names import SECRET_NAME
from .simulator import Simulator
from .words import Expander
from .wrappers import SHELLS, ShellScript

_MAX_LENGTH = 2_000_000
_ENTRY_COST = 20
"""The fixed cost of entering a script or a body, charged on top of its length."""
_QUOTED_STAGES = 6
_RESERVED = re.compile("[\0\ue000-\ue01f]")
_CHAINS = names("list pipeline redirected_statement negated_command command file_redirect")
_BRANCHES = names("if_statement elif_clause else_clause case_item while_statement")
_WORDS = names("string concatenation expansion command_substitution process_substitution")


def analyze(script: str, cwd: str, place: Place) -> list[tuple[Operation, Origin]]:
    """Return the operations that a script would perform, each with its origin."""
    if len(script) > _MAX_LENGTH:
        return [(Finding.TOO_COMPLEX, Origin(script))]
    script = _RESERVED.sub("_", script)
    # Leave out secret variables, so that their values cannot appear in a denial's reason.
    environ = {name: v for name, v in place.environ.items() if not SECRET_NAME.search(name)}
    overrides = {"HOME": place.home, "PWD": cwd, "OLDPWD": UNKNOWN, "IFS": " "}
    usual_home = f"{place.home}/.local/share/hookstead"
    defaults = {"TMPDIR": "/tmp", "SHELL": "sh", "HOOKSTEAD_HOME": usual_home}

    walker = _Walker(place, len(script))
    simulator = walker.simulator
    try:
        scope = ShellScope(ChainMap({}, defaults | environ | overrides))
        simulator.show(walker.source(script, scope))
        walker.finish()
    except TooComplexError:
        simulator.exposes_dotenv = True
        simulator.record(Finding.TOO_COMPLEX, text=script)

    return simulator.finish(script)


class _Walker:
    """Visits a syntax tree. A method handles one kind of node, and returns what it would print."""

    def __init__(self, place: Place, length: int) -> None:
        self.place = place
        self.simulator = Simulator(place, length)
        self.expander = Expander(self._substitute, self.simulator.spend)
        self.call_stack: list[str] = []
        self.uncalled: dict[str, ShellScope] = {}
        self.traps: list[tuple[str, ShellScope]] = []
        """The bodies of traps and aliases, which are visited last."""
        self.is_quotable = True
        """Whether the current script is all known text, as one that `curl` prints is not."""

    def finish(self) -> None:
        """Visit traps, aliases and uncalled functions, with the variables' final values."""
        while self.traps or self.uncalled:
            if self.traps:
                source, scope = self.traps.pop()
                self.simulator.spend(len(scope.variables.maps))  # A trap can set another trap.
                self.simulator.show(self.source(source, scope.child()))
            else:
                # Check the body now: a later tool call would show only the function's name.
                name, scope = self.uncalled.popitem()
                printed = self._call(name, (name, UNKNOWN), scope.child())
                self.simulator.exposes_dotenv |= dotenv.has_lines(printed)

    def source(self, script: str, scope: ShellScope) -> str:
        self.simulator.spend(len(script) + _ENTRY_COST)
        if dotenv.has_lines(script):
            self._load_dotenv(scope)
            script = dotenv.without_lines(script)
        root = syntax.parse(script)
        if root.has_error:
            self.simulator.record(Finding.BAD_SYNTAX, text=script)
        outer, self.is_quotable = self.is_quotable, not OPAQUE.search(script)
        printed = self._visit(root, scope)
        self.is_quotable = outer
        return printed

    def _load_dotenv(self, scope: ShellScope) -> None:
        self.simulator.loads_dotenv = True
        scope.variables[LOADED] = "yes"
        self.simulator.exposes_dotenv |= bool(scope.variables.get(TRACING))

    def _visit(self, node: Node, scope: ShellScope) -> str:
        kind = node.type
        with self.simulator.nested():
            if kind in _CHAINS:
                return self._chain(syntax.statements(node), scope)
            if kind in _BRANCHES:
                with self._branch(scope) as branch:
                    return self._children(node, branch)
            if kind == "for_statement":
                return self._loop(node, scope)
            if kind == "declaration_command":
                return self._declare(node, scope)
            if kind == "variable_assignment":
                self._assign(node, scope)
            elif kind == "function_definition":
                self._define(node, scope)
            elif kind == "unset_command":
                scope.variables.update(dict.fromkeys(map(syntax.text, node.named_children), ""))
            elif kind in _WORDS:
                self.expander.value([node], scope)
            else:
                return self._children(node, scope.child() if kind == "subshell" else scope)
            return ""

    def _body(self, node: Node, scope: ShellScope) -> str:
        """Visit a loop's or a function's body, and charge the budget for each visit."""
        self.simulator.spend(node.end_byte - node.start_byte + _ENTRY_COST)
        return self._visit(node, scope)

    def _children(self, node: Node, scope: ShellScope) -> str:
        return "".join([self._visit(child, scope) for child in node.named_children])

    @contextlib.contextmanager
    def _branch(self, scope: ShellScope) -> Iterator[ShellScope]:
        branch = scope.child()
        yield branch
        scope.merge(branch)

    def _chain(self, statements: list[syntax.Statement], scope: ShellScope) -> str:
        printed: list[str] = []
        pipeline: list[syntax.Statement] = []
        for statement, following in itertools.zip_longest(statements, statements[1:]):
            earlier = pipeline[1 - _QUOTED_STAGES :] if statement.operator == "|" else []
            pipeline = [*earlier, statement]
            if statement.operator == "|" and printed:
                piped = evolve(scope.child(), stdin=printed.pop())
                printed.append(self._statement(pipeline, piped))
            elif following and following.operator == "|":
                printed.append(self._statement(pipeline, scope.child()))
            elif statement.operator == "||":
                with self._branch(scope) as branch:
                    printed.append(self._statement(pipeline, branch))
            else:
                printed.append(self._statement(pipeline, scope))
        return "".join(printed)

    def _statement(self, pipeline: list[syntax.Statement], scope: ShellScope) -> str:
        """Visit the last statement of a pipeline, with its redirections."""
        statement = pipeline[-1]
        parts = syntax.parts(statement)
        argv = self.expander.fields(parts.words, scope)
        targets = [
            (operator, self.expander.value(target, scope).replace(SEPARATOR, " "))
            for operator, target in parts.redirects
        ]
        if parts.assignments:
            # Prefix assignments apply to this command only, after its words are expanded.
            local = scope.child()
            for assignment in parts.assignments:
                self._assign(assignment, local)
            if argv[:1] == ["read"]:
                scope.variables[READ_IFS] = local.variables["IFS"]
            scope = scope if argv and argv[0] in BUILTINS else local

        with self.simulator.attributed_to(pipeline if self.is_quotable else None):
            command = Command(tuple(argv), scope.cwd, scope.stdin, scope.mounts)
            command = self.simulator.redirect_input(command, targets)
            if statement.node and statement.node.type != "command":
                printed = self._visit(statement.node, evolve(scope, stdin=command.stdin))
            elif argv:
                printed = self._run(command, scope)
            else:
                printed = command.stdin
                self.simulator.spend(len(printed) // 8)
            return self.simulator.redirect_output(command, targets, printed)

    def _run(self, command: Command, scope: ShellScope) -> str:
        with self.simulator.nested():
            name, args = command.argv[0], command.args
            alias = scope.variables.get(f"alias {name}", "")
            size = sum(len(word) or 1 for word in command.argv)
            self.simulator.spend(size + (len(alias) + len(command.stdin)) // 8)
            if name in scope.functions and name not in self.call_stack:
                return self._call(name, command.argv, evolve(scope, stdin=command.stdin))
            if words := alias.split():
                expanded = scope.child()
                expanded.variables[f"alias {name}"] = ""
                return self._run(command._with_argv(*words, *args), expanded)
            if name in BUILTINS:
                BUILTINS[name](command, scope, self.place)
            if dotenv.loads_for_child(command):
                scope = scope.child()
                self._load_dotenv(scope)
            if name == "eval":
                return self.source(" ".join(args), scope)
            if name in ("trap", "alias") and args:
                body = args[0].partition("=")[2] if name == "alias" else args[0]
                self.traps.append((body, scope))
                return ""

            printed = [self._inner(inner, scope) for inner in self.simulator.run(command)]
            if name in ("source", ".") and args:
                printed.append(self.source(self.simulator.read(args[0], command), scope))
            return (
                "".join(printed)
                or dotenv.printed_variables(command.family, args, scope)
                or self.simulator.output(command)
            )

    def _inner(self, inner: Command | ShellScript, scope: ShellScope) -> str:
        if isinstance(inner, Command):
            return self._run(inner, scope) if inner.argv else ""
        shell = evolve(
            scope.child(),
            arguments=inner.arguments or ("sh",),
            stdin=inner.command.stdin,
            mounts=inner.command._mounts,
        )
        shell.variables["PWD"] = inner.command.cwd
        if inner.command.family in SHELLS and traces(inner.command):
            shell.variables[TRACING] = "on"
        return self.source(inner.source, shell)

    def _declare(self, node: Node, scope: ShellScope) -> str:
        """Visit `export`, `declare`, `local` and the like."""
        args = []
        for child in node.named_children:
            if child.type == "variable_assignment":
                self._assign(child, scope)
                args.append("name=")
            else:
                args.append(self.expander.value([child], scope))
        if any(map(dotenv.has_lines, args)):
            self._load_dotenv(scope)
        return dotenv.printed_variables(syntax.text(node.children[0]), args, scope)

    def _assign(self, node: Node, scope: ShellScope) -> None:
        name = syntax.text(node.child_by_field_name("name")).partition("[")[0]
        parts = node.children_by_field_name("value")
        value = self.expander.value(parts, scope)
        if any(child.type == "+=" for child in node.children):
            is_array = bool(parts) and parts[0].type == "array"
            value = (scope.get(name) or "") + SEPARATOR * is_array + value
            self.simulator.spend(len(value))
        if name != "PWD":
            scope.variables[name] = value

    def _loop(self, node: Node, scope: ShellScope) -> str:
        name = syntax.text(node.child_by_field_name("variable"))
        values = self.expander.fields(node.children_by_field_name("value"), scope)
        values = values or [*scope.arguments[1:]] or [UNKNOWN]
        self.simulator.spend(len(values))
        printed = []
        for value in dict.fromkeys(values):
            scope.variables[name] = value
            printed += [self._body(body, scope) for body in node.children_by_field_name("body")]
        return "".join(printed)

    def _define(self, node: Node, scope: ShellScope) -> None:
        name, body = syntax.text(node.child_by_field_name("name")), node.child_by_field_name("body")
        if body is None:
            return
        scope.functions[name] = body
        if f"{name}|{name}&" in "".join(syntax.excerpt([body]).split()):
            self.simulator.record(Finding.FORK_BOMB, text=syntax.excerpt([node]))
        self.uncalled[name] = scope

    def _call(self, name: str, argv: Sequence[str], scope: ShellScope) -> str:
        self.uncalled.pop(name, None)
        self.call_stack.append(name)
        printed = self._body(scope.functions[name], evolve(scope, arguments=argv))
        self.call_stack.pop()
        return printed

    def _substitute(self, node: Node, scope: ShellScope) -> str:
        with self.simulator.nested():
            if node.type == "expansion":
                return self.expander.value(node.named_children[1:], scope)
            printed = self._children(node, scope.child())
            if node.type == "process_substitution":
                return self.simulator.pipe(printed)
            return printed
