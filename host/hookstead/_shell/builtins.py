"""Shell builtins that change the scope: variables, aliases, arguments and the working folder."""

from collections.abc import Callable

from . import dotenv
from .operations import DOTENV, UNKNOWN, Command
from .place import Place
from .scope import READ_IFS, SEPARATOR, TRACING, ShellScope

_MAX_DIRSTACK = 4096


def _alias(command: Command, scope: ShellScope, place: Place) -> None:
    # Aliases are stored as variables, under a name that no variable can have.
    for name, _, value in (arg.partition("=") for arg in command.args):
        scope.variables[f"alias {name}"] = value


def _cd(command: Command, scope: ShellScope, place: Place) -> None:
    target = (command.parse().operands or ["~"])[0]
    target = scope.variables["OLDPWD"] if target == "-" else target
    scope.variables.update(OLDPWD=scope.cwd, PWD=place.resolve(target, scope.cwd))


def _pushd(command: Command, scope: ShellScope, place: Place) -> None:
    stack = scope.variables.get("DIRSTACK", UNKNOWN)
    below = stack if len(stack) < _MAX_DIRSTACK else UNKNOWN
    scope.variables["DIRSTACK"] = scope.cwd + SEPARATOR + below
    _cd(command, scope, place)


def _popd(command: Command, scope: ShellScope, place: Place) -> None:
    top, _, rest = scope.variables.get("DIRSTACK", UNKNOWN).partition(SEPARATOR)
    scope.variables["DIRSTACK"] = rest or UNKNOWN
    _cd(command._with_argv("cd", top), scope, place)


def _read(command: Command, scope: ShellScope, place: Place) -> None:
    # A loop reads each line in turn, so the variable stands for all of them at once.
    lines = SEPARATOR.join(dict.fromkeys(command.stdin.splitlines())) or UNKNOWN
    variables = command.parse("-d -n -p -u").operands or ["REPLY"]
    value = lines if len(variables) == 1 else UNKNOWN
    values = dict.fromkeys(variables, value)
    if dotenv.has_lines(lines):
        has_name = len(variables) > 1 and scope.variables.get(READ_IFS) == "="
        values |= dict.fromkeys(variables[has_name:], DOTENV)
    scope.variables.update({name: value for name, value in values.items() if name != "PWD"})


def _printf(command: Command, scope: ShellScope, place: Place) -> None:
    scope.variables.update(dict.fromkeys(command.parse("-v", leading=True).values("-v"), UNKNOWN))


def _set(command: Command, scope: ShellScope, place: Place) -> None:
    if command.args[:1] == ("--",):
        scope.arguments = (scope.arguments[0], *command.args[1:])
    elif traces(command):
        scope.variables[TRACING] = "on"
    elif "+x" in command.args:
        scope.variables[TRACING] = ""


def traces(command: Command) -> bool:
    """Whether `set`, or a shell, is told to print each command that it runs."""
    parsed = command.parse("-o", leading=True)
    return parsed.has("-x -v") or "xtrace" in parsed.values("-o")


def _shift(command: Command, scope: ShellScope, place: Place) -> None:
    by_one = command.args in ((), ("1",)) and len(scope.arguments) < 100
    scope.arguments = (scope.arguments[0], *(scope.arguments[2:] if by_one else [UNKNOWN]))


BUILTINS: dict[str, Callable[[Command, ShellScope, Place], None]] = {
    **dict.fromkeys(("read", "mapfile", "readarray"), _read),
    "alias": _alias,
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
    "printf": _printf,
    "set": _set,
    "shift": _shift,
}
