"""The shell's own commands that change what later words mean."""

from collections.abc import Callable

from .._deeds import UNKNOWN, Command
from .._places import Places
from .scope import BREAK, Scope


def _cd(command: Command, scope: Scope, places: Places) -> None:
    target = (command.parse().operands or ["~"])[0]
    if target == "-" or command.program == "popd":
        target = scope.variables["OLDPWD"]
    scope.variables.update(OLDPWD=scope.cwd, PWD=places.resolve(target, scope.cwd))


def _read(command: Command, scope: Scope, places: Places) -> None:
    # A loop reads each line in turn, so the variable stands for all of them at once.
    lines = BREAK.join(dict.fromkeys(command.stdin.splitlines())) or UNKNOWN
    variables = command.parse("-d -n -p -u").operands or ["REPLY"]
    value = lines if len(variables) == 1 else UNKNOWN
    scope.variables.update({name: value for name in variables if name != "PWD"})


def _shift(command: Command, scope: Scope, places: Places) -> None:
    if command.args in ((), ("1",)) and len(scope.arguments) < 100:
        scope.arguments = [scope.arguments[0], *scope.arguments[2:]]
    else:
        scope.arguments = (UNKNOWN, UNKNOWN)


BUILTINS: dict[str, Callable[[Command, Scope, Places], None]] = {
    **dict.fromkeys(("cd", "pushd", "popd"), _cd),
    **dict.fromkeys(("read", "mapfile", "readarray"), _read),
    "shift": _shift,
}
