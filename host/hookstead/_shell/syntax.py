"""Parsing with tree-sitter-bash, and reading its trees without recursion."""

import functools
import time
from collections.abc import Iterable, Iterator

import tree_sitter_bash
from attrs import frozen
from tree_sitter import Language, Node, Parser

from .normalize import INLINE, PIPE, normalize
from .operations import TooComplexError, shorten

_CHUNK = 1024
_PIPE = PIPE.encode()
_CHAINS = ("list", "pipeline", "negated_command", "redirected_statement")


@frozen
class Statement:
    """One statement of a chain such as `a | b && c > f`, with the operator before it."""

    operator: str
    node: Node | None
    redirects: list[Node]


@frozen
class StatementParts:
    """The pieces of a statement. A redirection is its operator, such as `2>`, and its target."""

    assignments: list[Node]
    words: list[Node]
    redirects: list[tuple[str, list[Node]]]


@functools.cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def parse(script: str) -> Node:
    source = normalize(script).encode(errors="replace")
    # Recovery from some syntax errors is quadratic. CPU time does not depend on system load.
    deadline = time.thread_time() + 0.5 + len(source) * 1e-5
    parsing, start, end = True, 0, 0

    def read(offset: int, _: object) -> bytes:
        nonlocal start, end
        if parsing:
            return b"" if time.thread_time() > deadline else source[offset : offset + _CHUNK]
        # The tree goes on calling this for the text of its nodes. It copies all that it has so far
        # for each chunk, so the chunks of a long text double.
        size = 2 * (end - start) if offset == end > 0 else _CHUNK
        start, end = offset, offset + size
        return source[start:end]

    tree = Parser(_bash()).parse(read)
    parsing = False
    if time.thread_time() > deadline:
        raise TooComplexError
    return tree.root_node


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def excerpt(nodes: Iterable[Node | None]) -> str:
    """Return the start of some nodes' source, close to how it was typed."""
    source = shorten(" ".join(map(text, nodes)))
    return source.replace(f"&& {PIPE} &&", "|").replace(f"< {INLINE}", "<<< ")


def pipeline_excerpt(pipeline: Iterable[Statement]) -> str:
    return " | ".join(excerpt([each.node, *each.redirects[:3]]) for each in pipeline)


def statements(chain: Node) -> list[Statement]:
    """Flatten a chain. The grammar puts a redirection on the chain; move it to the last item."""
    found: list[Statement] = []
    operator = ""
    pending = [chain]
    while pending:
        node = pending.pop()
        if node.type in _CHAINS:
            if node.type == "redirected_statement" and not node.child_by_field_name("body"):
                found.append(Statement(operator, None, []))
            pending += reversed(node.children)
        elif node.type == "file_redirect":
            found = found or [Statement(operator, None, [])]
            found[-1].redirects.append(node)
        elif node.end_byte - node.start_byte == len(_PIPE) and node.text == _PIPE:
            operator = "|"
        elif node.is_named:
            found.append(Statement(operator, node, []))
            operator = ""
        elif node.type != "!" and operator != "|":
            operator = node.type
    return found


def parts(statement: Statement) -> StatementParts:
    found = StatementParts([], [], [])
    command = statement.node
    children = command.children if command and command.type == "command" else []
    for node in (*children, *statement.redirects):
        if node.type == "variable_assignment":
            found.assignments.append(node)
        elif node.type == "file_redirect":
            # The grammar takes the arguments after a redirection for more of its targets.
            target, *arguments = list(words(node.children_by_field_name("destination"))) or [[]]
            operator = "".join(text(child) for child in node.children[:2] if child not in target)
            found.redirects.append((operator, target))
            found.words.extend(piece for word in arguments for piece in word)
        else:
            found.words.append(node)
    return found


def words(nodes: Iterable[Node]) -> Iterator[list[Node]]:
    """Group nodes into words: the grammar leaves some words in pieces that touch."""
    word: list[Node] = []
    for node in nodes:
        if word and word[-1].end_byte != node.start_byte:
            yield word
            word = []
        word.append(node)
    if word:
        yield word
