"""The state of the simulated shell, and the patterns for names of secrets."""

import re
from collections import ChainMap
from collections.abc import Sequence

from attrs import define, field
from tree_sitter import Node

from .operations import SECRET, UNKNOWN

SEPARATOR = "\ue011"
"""Separates the fields of a word, and the items of an array."""

SECRET_NAME = re.compile(
    r"(?:SECRET|TOKEN|PASSWORD|PASSWD|_PASS|(?:API|SECRET|PRIVATE|ACCESS|MASTER)_?KEY)$"
)
SECRET_WORD = re.compile("secret|token|passw|key|credential|begin|akia", re.IGNORECASE)
"""Words that mark a search, such as a `grep`, as a search for secrets."""


@define
class ShellScope:
    """The variables, functions, arguments and input at one point of a script."""

    variables: ChainMap[str, str]
    """The working folder is here too, as `PWD`, so that branches treat it like any variable."""
    functions: ChainMap[str, Node] = field(factory=ChainMap)
    arguments: Sequence[str] = ("bash", UNKNOWN)
    """`$0`, `$1` and so on."""
    stdin: str = ""
    mounts: tuple[tuple[str, str], ...] | None = None

    @property
    def cwd(self) -> str:
        return self.variables["PWD"]

    def get(self, name: str) -> str | None:
        """Return a variable's value, or `None` if it is not known to be set."""
        if name in ("@", "*"):
            return SEPARATOR.join(self.arguments[1:])
        if name.isdecimal():
            position = int(name[:9])
            return self.arguments[position] if position < len(self.arguments) else None
        return self.variables.get(name, SECRET if SECRET_NAME.search(name) else None)

    def child(self) -> "ShellScope":
        """Return a nested scope. Changes to it do not affect this one."""
        variables, functions = self.variables.new_child(), self.functions.new_child()
        return ShellScope(variables, functions, self.arguments, self.stdin, self.mounts)

    def merge(self, branch: "ShellScope") -> None:
        """Merge a branch that may not have run: a variable that it changed becomes unknown."""
        self.functions.update(branch.functions.maps[0])
        for name, value in branch.variables.maps[0].items():
            self.variables[name] = value if self.variables.get(name, value) == value else UNKNOWN
