"""Reading code that is handed to Python, Node and their kin, as the shell commands it amounts to.

This is no parser. It finds well-known calls outside string literals, and works out their first
argument when that is built from literals, the home folder and simple variables.
"""

import re
from collections.abc import Callable

from attrs import evolve

from .._deeds import DOWNLOADED, OPAQUE, UNKNOWN, Command
from .outputs import unescape
from .wrappers import Runs, Script

INTERPRETERS = {
    **dict.fromkeys(("python", "pypy", "ipython"), "-c"),
    **dict.fromkeys(("node", "bun", "deno", "tsx", "ts-node"), "-e -p --eval --print"),
    **dict.fromkeys(("perl", "ruby", "lua", "rscript"), "-e -E"),
    **dict.fromkeys(("awk", "gawk"), ""),
    "php": "-r",
}
"""Each with its options that take code."""

_STRING_OR_COMMENT = re.compile(
    r"""(?s:'{3}.*?(?:'{3}|\Z)|"{3}.*?(?:"{3}|\Z))|`[^`]*+`?"""
    r"""|'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?|(?<!\S)(?:\#|// ).*"""
)
_LITERAL = re.compile("\0(\\d+)\0")
_CALL = re.compile(r"(?<![\w$])([A-Za-z_]\w*+)(?:\s?\(| (?=\0))")
_BINDING = re.compile(r"\b(\w++) ?= ?(?=([^=;\n][^;\n]{0,200}))")
_TERM = re.compile("\0(\\d+)\0|([A-Za-z_][\\w.]*+)(\\(?)")
_PLACEHOLDER = re.compile(r"[$#]?\{[^{}]*\}")
_FETCHES = re.compile(r"urlopen|requests\.get|httpx\.get|fetch\(|https?\.get|URI\.open|LWP")
_EVALUATES = re.compile(r"(?<![\w.])(?:exec|eval)\b")
_SPAN = 200

_AS_SHELL = {
    **dict.fromkeys(
        ("rmtree", "remove_tree", "rm_rf", "rm_r", "remove_dir", "remove_entry", "rimraf"),
        ("rm", "-r"),
    ),
    **dict.fromkeys(("rmSync", "rmdirSync", "removeSync", "emptyDirSync", "rm"), ("rm", "-r")),
    **dict.fromkeys(("remove", "unlink", "unlinkSync", "delete"), ("rm",)),
    **dict.fromkeys(
        ("open", "read", "readlines", "read_text", "read_bytes", "readFile", "readFileSync"),
        ("cat",),
    ),
    **dict.fromkeys(
        ("file_get_contents", "readfile", "readTextFile", "dotenv_values", "copy", "copyfile"),
        ("cat",),
    ),
    **dict.fromkeys(
        ("write_text", "write_bytes", "writeFile", "writeFileSync", "file_put_contents"), ("tee",)
    ),
}
_PATH_METHODS = ("read_text", "read_bytes", "write_text", "write_bytes")
_STARTS = re.compile(
    r"system|[pP]open|run|call|check_(?:call|output)|getoutput|shell_exec|passthru"
    r"|(?:exec|spawn)(?:File)?(?:Sync)?"
)
_KNOWN = {
    **dict.fromkeys(("home", "homedir", "HOME"), "~"),
    **dict.fromkeys(("cwd", "getcwd", "pwd"), "."),
    **dict.fromkeys(("gettempdir", "tmpdir"), "/tmp"),
    **dict.fromkeys(("mkdtemp", "mkdtempSync", "TemporaryDirectory"), "/tmp/tmp.XXXXXXXXXX"),
    "parent": "..",
}


def runs(command: Command, read: Callable[[str, Command], str]) -> Runs:
    flags = INTERPRETERS[command.program]
    module = "-m -W -X" if flags == "-c" else "-I -M -r -F -v --require --import"
    own = command.parse(f"{flags} {module}", leading=True)
    script = own.operands[0] if own.operands else "-"

    if own.has("-m"):
        # What follows the module's name is the module's.
        start = next((at for at, arg in enumerate(command.args) if arg == "-m"), len(command.args))
        yield command.running(*command.args[start + 1 :] or own.values("-m"))
        return
    if not flags:
        code = script if "system" in script else ""
    elif own.has(flags):
        code = "\n".join(own.values(flags))
    elif script == "-":
        code = command.stdin
    else:
        code = read(script, command)
        yield command.running(script.rpartition("/")[2], *own.operands[1:])
    if code:
        yield from _Code(code, evolve(command, stdin="")).runs(DOWNLOADED in command.stdin)


class _Code:
    def __init__(self, code: str, command: Command) -> None:
        self.command = command
        self.literals: list[str] = []
        self.code = _STRING_OR_COMMENT.sub(self._lift, code)
        self.bindings = {name: value for name, value in _BINDING.findall(self.code)}
        globs = re.search(r"glob\((\0\d+\0)", self.code)
        self.loop_item = self._literal(globs[1]) if globs else UNKNOWN

    def _lift(self, token: re.Match[str]) -> str:
        if token[0][0] in "#/":
            return ""
        self.literals.append(unescape(token[0].strip(token[0][0])))
        reference = f"\0{len(self.literals) - 1}\0"
        runs_it = token[0][0] == "`" and self.command.program in ("perl", "ruby", "php")
        return f"system({reference})" if runs_it else reference

    def _literal(self, reference: str) -> str:
        return _PLACEHOLDER.sub(UNKNOWN, self.literals[int(reference.strip("\0"))][: _SPAN * 10])

    def runs(self, fed_a_download: bool) -> Runs:
        code, run = self.code, self.command.running
        if OPAQUE.fullmatch(code.strip()[:2].strip()):
            yield run(code.strip()[0])
        if _EVALUATES.search(code) and (fed_a_download or _FETCHES.search(code)):
            yield run(DOWNLOADED)

        for call in _CALL.finditer(code):
            name = call[1]
            starts = _STARTS.fullmatch(name)
            if not starts and name not in _AS_SHELL and name not in ("execute", "query"):
                continue
            first, rest = _first_argument(code[call.end() : call.end() + _SPAN])
            if name in _PATH_METHODS or (name == "unlink" and not first):
                first = _receiver(code[max(0, call.start() - _SPAN) : call.start()])
            literals = [self._literal(found) for found in _LITERAL.findall(first)]
            others = [self._literal(found) for found in _LITERAL.findall(rest)]

            if starts and literals and ("[" in first[:2] or "[" in rest[:3]):
                yield run(*literals, *(others if "[" in rest[:3] else ()))
            elif starts and literals:
                yield Script(UNKNOWN.join(literals), self.command)
            elif name in _AS_SHELL:
                writes = name == "open" and any(re.fullmatch("[wa]b?|r\\+", o) for o in others[:1])
                yield run(*(("tee",) if writes else _AS_SHELL[name]), "--", self._path(first))
            elif literals and ":memory:" not in self.literals[:50]:
                yield run("sql", *literals)

    def _path(self, expression: str, depth: int = 0) -> str:
        """Join the terms of an expression such as `Path.home() / name`."""
        parts = []
        for literal, name, called in _TERM.findall(expression)[:8]:
            last = name.rpartition(".")[2]
            if literal:
                text = self._literal(literal)
                parts.append("~" if text == "HOME" else text)
            elif name in self.bindings and depth < 2:
                parts.append(self._path(self.bindings[name], depth + 1))
            elif last in _KNOWN:
                parts.append(_KNOWN[last])
            elif not called and name not in ("f", "r", "os.environ", "ENV"):
                parts.append(self.loop_item)
        parts = [part for part in parts if part not in ("os", "path", "fs", "pathlib")]
        return "/".join(parts) or UNKNOWN


def _first_argument(text: str) -> tuple[str, str]:
    """Split what follows a call's `(` into its first argument and the others."""
    depth, comma = 0, None
    for at, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if depth < 0 or (depth == 0 and character in ";\n" and text[:at].strip()):
            text = text[:at]
            break
        if depth == 0 and character == "," and comma is None:
            comma = at
    return text[:comma].strip(), "" if comma is None else text[comma + 1 :]


def _receiver(text: str) -> str:
    """Return the expression that ends at the `.` before a method's name."""
    depth = 0
    for at in range(len(text) - 1, -1, -1):
        depth += (text[at] == ")") - (text[at] == "(")
        if depth < 0 or (depth == 0 and text[at] in " =;,\n"):
            return text[at + 1 : -1]
    return text[:-1]
