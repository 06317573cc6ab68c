"""Parsing with tree-sitter-bash, and reading its trees without recursion."""

import functools
import time
from collections.abc import Iterable, Iterator

import tree_sitter_bash
from attrs import frozen
from tree_sitter import Language, Node, Parser

from .._deeds import TooComplexError
from .respell import respell

_CHUNK = 1024
_CHAINS = ("list", "pipeline", "negated_command")


@frozen
class Step:
    """One statement of a chain such as `a | b && c > f`, with the operator before it."""

    operator: str
    node: Node | None
    redirects: list[Node]


@functools.cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def parse(script: str) -> Node:
    source = respell(script).encode(errors="replace")
    # Recovery from some syntax errors is quadratic. Processor time ignores a busy machine.
    deadline = time.thread_time() + 0.5 + len(source) * 1e-5
    late = False

    def read(offset: int, _: object) -> bytes:
        nonlocal late
        late = late or time.thread_time() > deadline
        return b"" if late else source[offset : offset + _CHUNK]

    tree = Parser(_bash()).parse(read)
    if late:
        raise TooComplexError
    return tree.root_node


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def steps(chain: Node) -> list[Step]:
    """Flatten a chain. The grammar hangs a redirection on the whole; it is the last step's."""
    found: list[Step] = []
    operator = ""
    pending = [chain]
    while pending:
        node = pending.pop()
        if node.type in _CHAINS or node.type == "redirected_statement":
            if node.type == "redirected_statement" and not node.child_by_field_name("body"):
                found.append(Step(operator, None, []))
            pending += reversed(node.children)
        elif node.type == "file_redirect" and found:
            found[-1].redirects.append(node)
        elif node.is_named:
            found.append(Step(operator, node, []))
        elif node.type != "!":
            operator = node.type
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
