"""Expanding words: quotes, variables, substitutions and braces. Globs are left as they are."""

import re
from collections.abc import Callable, Iterable

from attrs import frozen
from tree_sitter import Node

from . import dotenv, syntax
from .operations import DOTENV_VALUE, MADE_UP, OPAQUE, UNKNOWN
from .outputs import unescape
from .paths import is_glob
from .scope import SEPARATOR, ShellScope

# Only braces and commas that were typed outside quotes expand, so those are marked.
_OPEN, _COMMA, _CLOSE = "\ue012", "\ue013", "\ue014"
_MARK = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_UNMARK = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}")
_CHOICES = re.compile(f"{_OPEN}([^{_OPEN}{_COMMA}{_CLOSE}]*+{_COMMA}[^{_OPEN}{_CLOSE}]*+){_CLOSE}")

_PARAMETER = re.compile(r"\s*\$\{([#!]?)(\w+|[@*#?$!-])(?:\[([^\]]*)\])?(:?[-=?+]|##?|%%?|[^}]?)")
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])')
_SPACE = re.compile(r"\s+")
_NUMBER = f"42{MADE_UP}"
_SUBSTITUTIONS = ("command_substitution", "process_substitution", "arithmetic_expansion")


@frozen
class Expander:
    """Expands syntax nodes to text, as the shell does before it runs a command."""

    substitute: Callable[[Node, ShellScope], str]
    """Visits the commands inside a node, and returns the text that replaces the node."""
    spend: Callable[[int], None]

    def fields(self, nodes: Iterable[Node], scope: ShellScope) -> list[str]:
        """Return the arguments that the nodes become."""
        found: list[str] = []
        for word in syntax.words(nodes):
            value = "".join([self._expand(node, scope, split=True) for node in word])
            if value:
                found += (f for v in self._braces(value) for f in v.split(SEPARATOR) if f)
            elif syntax.text(word[0])[:1] in "'\"" and "@" not in syntax.text(word[0]):
                found.append("")
        return found

    def value(self, nodes: Iterable[Node], scope: ShellScope) -> str:
        """Return the nodes as one text, as on the right of an assignment."""
        return "".join(self._expand(node, scope, split=False) for node in nodes)

    def _expand(self, node: Node, scope: ShellScope, *, split: bool) -> str:
        kind = node.type
        if kind in ("concatenation", "command_name"):
            return "".join([self._expand(child, scope, split=split) for child in node.children])
        if kind == "string":
            return self._string(node, scope)
        if kind == "array":
            return SEPARATOR.join(self.fields(node.named_children, scope))
        if kind == "expansion" or kind in _SUBSTITUTIONS:
            value = self._dynamic(node, scope)
            return _SPACE.sub(SEPARATOR, value) if split else value

        text = syntax.text(node)
        self.spend(len(text))
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return unescape(text[2:-1])
        if kind == "brace_expression":
            return _NUMBER
        if node.child_count:
            return self.substitute(node, scope) or UNKNOWN
        text = text.replace("\\", "")
        return text.translate(_MARK) if split else text

    def _string(self, node: Node, scope: ShellScope) -> str:
        # The grammar drops some white space from a string, so the text comes from the source.
        source, origin = node.text or b"", node.start_byte
        parts, done = [], 1
        for child in node.named_children:
            if child.type != "string_content":
                start = source.find(b"$", child.start_byte - origin)
                parts += [self._literal(source[done:start]), self._dynamic(child, scope)]
                done = child.end_byte - origin
        return "".join([*parts, self._literal(source[done:-1])])

    def _literal(self, source: bytes) -> str:
        self.spend(len(source))
        return _QUOTED_ESCAPE.sub(r"\1", source.decode(errors="replace"))

    def _dynamic(self, node: Node, scope: ShellScope) -> str:
        if node.type == "expansion":
            value = self._parameter(node, scope)
        else:
            value = self.substitute(node, scope).rstrip("\n")
        self.spend(len(value) + 1)
        return _NUMBER if node.type == "arithmetic_expansion" else value

    def _parameter(self, node: Node, scope: ShellScope) -> str:
        parts = _PARAMETER.match(syntax.text(node))
        prefix, name, index, operator = parts.groups() if parts else ("!", "", None, "")
        operand = self.substitute(node, scope) if operator else ""
        if prefix == "#" or name in ("$", "?", "!", "#", "RANDOM", "BASHPID", "UID", "SECONDS"):
            return _NUMBER

        value = scope.get(name)
        if prefix:  # `${!name}` is the variable that `name` names.
            value = scope.get(value) if value and scope.is_loaded else None
        self.spend(len(value or "") // 8)
        if value and index and index not in "@*":
            items = value.split(SEPARATOR)
            self.spend(len(items) // 2)
            value = items[int(index)] if index in map(str, range(len(items))) else value
        match operator.removeprefix(":"):
            case "-" | "=":
                return value or operand
            case "+":
                return operand
            case "" | "?" if operator != ":":
                return UNKNOWN if value is None else value
            case "%" | "#" | "%%" | "##" if value and not OPAQUE.search(value):
                return _trim(value, operator, operand)
        # Cutting off one end leaves a secret, unless only a name or a few characters are kept.
        is_short = (operator, operand) == ("%%", "=*") or (
            operator == ":" and value == DOTENV_VALUE
        )
        return value if value and dotenv.has_values(value) and not is_short else UNKNOWN

    def _braces(self, word: str) -> list[str]:
        done, pending = [], [word]
        while pending:
            word = pending.pop()
            if group := _CHOICES.search(word):
                choices = group[1].split(_COMMA)
                self.spend(len(word) * len(choices))
                pending += (word[: group.start()] + c + word[group.end() :] for c in choices[::-1])
            else:
                done.append(word.translate(_UNMARK))
        return done


def _trim(value: str, operator: str, pattern: str) -> str:
    """Expand `${value%pattern}` and `${value#pattern}`, for a literal pattern, `.*` and `*/`."""
    from_end, longest = operator[0] == "%", len(operator) == 2
    plain = pattern.removesuffix("*") if from_end else pattern.removeprefix("*")
    if not plain or is_glob(plain):
        return UNKNOWN
    if plain == pattern:
        return value.removesuffix(plain) if from_end else value.removeprefix(plain)
    before, found, after = (
        value.partition(plain) if from_end == longest else value.rpartition(plain)
    )
    if not found:
        return value
    return before if from_end else after
