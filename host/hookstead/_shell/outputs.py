"""What a command would print, as far as that can be told without running it."""

import posixpath
import re
from collections.abc import Callable

from .find import matched_globs
from .operations import DOWNLOADED, ENVIRONMENT, LOCAL, OPAQUE, SECRET, UNKNOWN, Command, names
from .paths import is_glob
from .patterns import Pattern
from .place import Place
from .scope import SECRET_NAME, SECRET_WORD

DOWNLOADERS = names("curl wget fetch http https xh aria2c lynx nc ncat netcat socat")
MKTEMP_PATH = "/tmp/tmp.XXXXXXXXXX"

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u00[0-9a-fA-F]{2}|0?[0-7]{1,3}|.)", re.DOTALL)
_FORMAT = re.compile(r"%[-\d.]{0,8}[a-z]")

_LINE_FILTERS = names("head tail sort uniq grep egrep fgrep rg tee tac shuf pv less more")
_TRANSFORMERS = names("base64 xxd od rev cut tr sed awk jq yq")
_PRINT_ONE_WORD = names("date whoami id hostname uname uuidgen seq nproc wc")
_SETUP_SUBCOMMANDS = names(
    "init env shellenv hook shell-hook shell.bash activate export completion completions docker-env"
)
_SETUP_TOOLS = names("ssh-agent dircolors lesspipe dbus-launch keychain luarocks fzf")
_PRINT_SECRETS = [
    Pattern.parse(text)
    for text in (
        "gh|glab auth token",
        "gh auth status -t|--show-token",
        "gcloud auth ... print-access-token|print-identity-token",
        "gcloud secrets versions access",
        "az account get-access-token",
        "az keyvault secret show",
        "aws secretsmanager get-secret-value",
        "aws ssm get-parameter* --with-decryption",
        "aws configure export-credentials",
        "aws configure get *secret*|*token",
        "kubectl|oc get secret|secrets|secret/* -o*|--output",
        "kubectl|oc config view --raw",
        "vault kv get",
        "op read",
        "pass show",
        "security find-*-password -w|-g",
        "security dump-keychain",
        "secret-tool lookup",
        "gpg|gpg2 --export-secret-*",
        "git credential fill",
    )
]
_SECRET_PROGRAMS = {program for pattern in _PRINT_SECRETS for program in pattern.programs}


def output(command: Command, place: Place, read: Callable[[str], str]) -> str:
    """`read` gives the content of the file that a word names."""
    program, args = command.family, command.args
    if program in _SECRET_PROGRAMS and any(pattern.matches(command) for pattern in _PRINT_SECRETS):
        return SECRET
    if program in DOWNLOADERS:
        return DOWNLOADED
    if program in _PRINT_ONE_WORD:
        return "name\n"
    if program in _LINE_FILTERS and command.stdin:
        picks_secrets = ENVIRONMENT in command.stdin and any(map(SECRET_WORD.search, args))
        return SECRET if picks_secrets else command.stdin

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
        case "env" | "printenv" | "set", []:
            return ENVIRONMENT
        case "printenv", _ if any(map(SECRET_NAME.search, operands)):
            return SECRET
        case "find" | "fd" | "fdfind", _:
            return "\n".join(matched_globs(command))
        case "ls", _ if "-d" in args or all(map(is_glob, operands)):
            return "\n".join(operands or ["*"])
        case "docker" | "podman", ["ps" | "images"] | ["container" | "image", "ls"]:
            return UNKNOWN if any(arg.startswith("--filter") for arg in args) else "*"
        case "pgrep" | "pidof", [*_, name]:
            return f"pid-of-{name}"
        case "git", ["ls-files", _, *_]:
            return "\n".join(f"{word}/*" if word == "." else word for word in operands[1:])
        case "grep" | "rg", [_, *roots] if command.parse().has("-l --files-with-matches"):
            return "\n".join(f"{root}/some" for root in roots or ["."])
        case "git", ["rev-parse"] if "--show-toplevel" in args:
            return place.repository(command.cwd)
        case "git", ["rev-parse" | "describe", *_] if not any("dir" in arg for arg in args):
            return "name\n"

    if DOWNLOADED in command.stdin:
        return DOWNLOADED
    if SECRET in command.stdin and program in _TRANSFORMERS:
        return SECRET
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
    rounds = -(-len(values) // slots) if slots and values else 1
    if rounds > 1 and len(template) > 100:
        return UNKNOWN
    rest = iter(values)
    return _FORMAT.sub(lambda _: next(rest, ""), template * rounds)
