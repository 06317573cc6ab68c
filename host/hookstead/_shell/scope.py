"""The state of the simulated shell."""

from collections import ChainMap
from collections.abc import Sequence

from attrs import define, field
from tree_sitter import Node

from .operations import DOTENV, DOTENV_LINE, DOTENV_VALUE, SECRET, UNKNOWN
from .secret_names import PLAIN_NAME, SECRET_NAME

SEPARATOR = "\ue011"
"""Separates the fields of a word, and the items of an array."""


# Kept as variables, under names that no variable can have, so that they nest and merge.
LOADED = "dotenv loaded"
TRACING = "set -x"
READ_IFS = "IFS of read"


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
        if self.is_loaded and name.isupper() and not PLAIN_NAME.search(name):
            # The last map is the caller's environment, which the file overrides.
            assigned = (each[name] for each in self.variables.maps[:-1] if name in each)
            return next(assigned, DOTENV_VALUE)
        return self.variables.get(name, SECRET if SECRET_NAME.search(name) else None)

    @property
    def is_loaded(self) -> bool:
        """Whether a `.env` file has been loaded into the variables."""
        return LOADED in self.variables

    def child(self) -> "ShellScope":
        """Return a nested scope. Changes to it do not affect this one."""
        variables, functions = self.variables.new_child(), self.functions.new_child()
        return ShellScope(variables, functions, self.arguments, self.stdin, self.mounts)

    def merge(self, branch: "ShellScope") -> None:
        """Merge a branch that may not have run: a variable that it changed becomes unknown."""
        self.functions.update(branch.functions.maps[0])
        for name, value in branch.variables.maps[0].items():
            is_kept = self.variables.get(name, value) == value or value in (DOTENV, DOTENV_LINE)
            self.variables[name] = value if is_kept else UNKNOWN
