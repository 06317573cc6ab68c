"""What a command would print, as far as that can be told without running it."""

import math
import posixpath
import re
from collections.abc import Callable

from . import dotenv, secrets
from .accesses import accesses
from .find import matched_globs
from .operations import (
    DOTENV_VALUE,
    DOWNLOADED,
    ENVIRONMENT,
    LOCAL,
    MADE_UP,
    OPAQUE,
    SECRET,
    UNKNOWN,
    Command,
    Verb,
    names,
)
from .paths import is_glob
from .place import Place

DOWNLOADERS = names("curl wget fetch http https xh aria2c lynx nc ncat netcat socat")
MKTEMP_PATH = f"/tmp/tmp.{MADE_UP}"
_ANY_NAME = f"name{MADE_UP}\n"

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u00[0-9a-fA-F]{2}|0?[0-7]{1,3}|.)", re.DOTALL)
_FORMAT = re.compile(r"%[-\d.]{0,8}[a-z]")

_LINE_FILTERS = names("head tail sort uniq grep egrep fgrep rg tee tac shuf pv less more")
_TRANSFORMERS = names("base64 xxd od rev cut tr sed awk jq yq")
_PRINT_ONE_WORD = names("date whoami id hostname uname uuidgen seq nproc wc")
_SETUP_SUBCOMMANDS = names(
    "init env shellenv hook shell-hook shell.bash activate export completion completions docker-env"
)
_SETUP_TOOLS = names("ssh-agent dircolors lesspipe dbus-launch keychain luarocks fzf")


def output(command: Command, place: Place, read: Callable[[str], str]) -> str:
    """Return what a command would print. `read` gives the content of the file that a word names."""
    program, args = command.family, command.args
    if secrets.prints_secret(command):
        return SECRET
    if program in secrets.FILTERS:
        files = [read(each.path) for each in accesses(command) if each.verb is Verb.READ]
        lines = "".join(files) + command.stdin
        if ENVIRONMENT in lines or dotenv.has_lines(lines):
            return secrets.filtered(command, lines, place.environ)
    if program in DOWNLOADERS:
        return DOWNLOADED
    if program in _PRINT_ONE_WORD:
        return _ANY_NAME
    if program in _LINE_FILTERS and command.stdin:
        return command.stdin

    operands = [arg for arg in args if not arg.startswith("-")]
    match program, operands:
        case "echo", _:
            words = args[1:] if args and re.fullmatch("-[neE]+", args[0]) else args
            return unescape(" ".join(words)) + "\n"
        case "printf", [template, *values]:
            return _printf(unescape(template), values)
        case "cat", _:
            return "".join(map(read, operands)) if operands else command.stdin
        case ":" | "true" | "false" | "test" | "exit" | "cd" | "mkdir", _:
            return ""
        case "pwd", _:
            return command.cwd
        case "mktemp", _:
            return MKTEMP_PATH
        case "realpath" | "readlink", [path]:
            return place.resolve(path, command.cwd)
        case "dirname", [path] if not OPAQUE.search(path):
            return posixpath.dirname(path.rstrip("/")) or ("/" if path.startswith("/") else ".")
        case "basename", [path, *_] if not OPAQUE.search(path):
            return posixpath.basename(path.rstrip("/"))
        case "which" | "command" | "type", [name]:
            return name
        case "find" | "fd" | "fdfind", _:
            return "\n".join(matched_globs(command))
        case "ls", _ if "-d" in args or all(map(is_glob, operands)):
            return "\n".join(operands or ["*"])
        case "docker" | "podman", ["ps" | "images"] | ["container" | "image", "ls"]:
            return UNKNOWN if any(arg.startswith("--filter") for arg in args) else "*"
        case "pgrep" | "pidof", [*_, name]:
            return f"pid-of-{name}{MADE_UP}"
        case "git", ["ls-files", _, *_]:
            return "\n".join(f"{word}/*" if word == "." else word for word in operands[1:])
        case "grep" | "rg", [_, *roots] if command.parse().has("-l --files-with-matches"):
            return "\n".join(f"{root}/some{MADE_UP}" for root in roots or ["."])
        case "git", ["rev-parse"] if "--show-toplevel" in args:
            return place.repository(command.cwd)
        case "git", ["rev-parse" | "describe", *_] if not any("dir" in arg for arg in args):
            return _ANY_NAME

    if DOWNLOADED in command.stdin:
        return DOWNLOADED
    if program in _TRANSFORMERS and not secrets.shows_only_keys(command):
        for marker in (SECRET, DOTENV_VALUE):
            if marker in command.stdin:
                return marker
    is_setup = not command.stdin and not _SETUP_SUBCOMMANDS.isdisjoint(operands[:2])
    return LOCAL if is_setup or program in _SETUP_TOOLS else UNKNOWN


def unescape(text: str) -> str:
    """Read backslash escapes, as `$'...'` and `printf` do."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) > 1 or code in "01234567":
            number = int(code[1:], 16) if code[0] in "xu" else int(code, 8)
            return chr(number) if number else "\n"
        return {"n": "\n", "t": "\t", "\\": "\\", "'": "'"}.get(code, escape[0])

    return _ESCAPE.sub(character, text)


def _printf(template: str, values: list[str]) -> str:
    slots = len(_FORMAT.findall(template))
    rounds = math.ceil(len(values) / slots) if slots and values else 1
    if rounds > 1 and len(template) > 100:
        return UNKNOWN
    rest = iter(values)
    return _FORMAT.sub(lambda _: next(rest, ""), template * rounds)
