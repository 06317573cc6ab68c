"""Translates inline Python, Node and similar code into equivalent shell commands.

It does not parse. It finds well-known calls outside string literals, and works out their first
argument when that is built from literals, the home folder and simple variables.
"""

import re
from collections.abc import Callable

from attrs import evolve

from .operations import DOWNLOADED, OPAQUE, UNKNOWN, Command, names
from .outputs import MKTEMP_PATH, unescape
from .wrappers import InnerCommands, ShellScript

INTERPRETERS = {
    **dict.fromkeys(("python", "pypy", "ipython"), "-c"),
    **dict.fromkeys(("node", "bun", "deno", "tsx", "ts-node"), "-e -p --eval --print"),
    **dict.fromkeys(("perl", "ruby", "lua", "rscript"), "-e -E"),
    **dict.fromkeys(("awk", "gawk"), ""),
    "php": "-r",
}
"""Maps each interpreter to its options that take code."""

_STRING_OR_COMMENT = re.compile(
    r"""(?s:'{3}.*?(?:'{3}|\Z)|"{3}.*?(?:"{3}|\Z))|`[^`]*+`?"""
    r"""|'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?|(?<!\S)(?:\#|// ).*"""
)
_LITERAL = re.compile("\0(\\d+)\0")
_CALL = re.compile(r"(?<![\w$])([A-Za-z_]\w*+)(?:\s?\(| (?=[\0$]|glob|ENV|Dir\.|File\.))")
_BINDING = re.compile(r"\b(\w++) ?= ?(?=([^=;\n][^;\n]{0,200}))")
_ALIAS = re.compile(r"\bimport (\w++) as (\w++)")
_TERM = re.compile("\0(\\d+)\0|([A-Za-z_][\\w.]*+)(\\(?)")
_PUNCTUATION = re.compile(r"[][(){},;\n]")
_WRITE_MODE = re.compile(r"[wa]b?\+?|r\+")
_PLACEHOLDER = re.compile(r"[$#]?\{[^{}]*\}")
_FETCHES = re.compile(r"urlopen|requests\.get|httpx\.get|fetch\(|https?\.get|URI\.open|LWP")
_EVALUATES = re.compile(r"(?<![\w.])(?:exec|eval)\b")
_VARIABLE = re.compile(
    r"(?:os\.environ(?:\.get)?|os\.getenv|process\.env|ENV)[.[(](\0\d+\0|\w+)[])]?\)"
)
_ALL_VARIABLES = re.compile(r"(?:dict\()?(?:os\.environ|process\.env)\)")
_MODULE_OPTION = re.compile("-[^-WXcm]*+m")
_WINDOW = 200

_AS_SHELL = {
    name: shell
    for shell, calls in {
        ("rm", "-r"): "rmtree remove_tree rm_rf rm_r remove_dir remove_entry remove_entry_secure "
        "rimraf rm rmSync rmdirSync removeSync emptyDirSync",
        ("rm",): "remove unlink unlinkSync delete rm_f truncate truncateSync",
        ("mv",): "rename renameSync replace move mv",
        ("cp",): "copy copy2 copyfile copytree copyFileSync cpSync",
        ("tee",): "write_text write_bytes writeFile writeFileSync appendFileSync file_put_contents",
        ("cat",): "open fopen read readlines read_text read_bytes readFile readFileSync readfile "
        "createReadStream file_get_contents readTextFile readTextFileSync dotenv_values",
    }.items()
    for name in calls.split()
}
_AMBIGUOUS = names("remove delete truncate rename replace move copy")
"""Strings and lists have these methods too, so they count only on one of `_FILE_MODULES`."""
_QUERIES = names("execute executescript query")
_PRINTS = names("print log puts")
_FLUSHES = names("flushall flushdb drop_all drop_database dropDatabase")
_FILE_MODULES = ("os.", "shutil.", "File.", "FileUtils.", "fs.", "Deno.")
_PATH_METHODS = ("read_text", "read_bytes", "write_text", "write_bytes")
_PROCESS_CALL = re.compile(
    r"system|[pP]open|run|call|check_(?:call|output)|getoutput|shell_exec|passthru"
    r"|(?:exec|spawn)(?:File)?(?:Sync)?"
)
_KNOWN_PATHS = {
    **dict.fromkeys(("home", "homedir", "HOME"), "~"),
    **dict.fromkeys(("cwd", "getcwd", "pwd"), "."),
    **dict.fromkeys(("gettempdir", "tmpdir"), "/tmp"),
    **dict.fromkeys(("mkdtemp", "mkdtempSync", "TemporaryDirectory"), MKTEMP_PATH),
    "parent": "..",
}


def inner_commands(command: Command, read: Callable[[str, Command], str]) -> InnerCommands:
    code_options = INTERPRETERS[command.family]
    other_options = "-m -W -X" if code_options == "-c" else "-I -M -r -F -v --require --import"
    parsed = command.parse(f"{code_options} {other_options}", leading=True)
    script = parsed.operands[0] if parsed.operands else "-"

    if parsed.has("-m") and any(map(_MODULE_OPTION.match, command.args)):
        # The arguments after the module's name belong to the module.
        start = next(at for at, arg in enumerate(command.args, 1) if _MODULE_OPTION.match(arg))
        attached = command.args[start - 1].partition("m")[2]
        yield command._with_argv(*filter(None, [attached]), *command.args[start:])
        return
    if not code_options:
        code = script if "system" in script else ""
    elif parsed.has(code_options):
        code = "\n".join(parsed.values(code_options))
    elif script == "eval":
        code = " ".join(parsed.operands[1:])
    elif script == "-":
        code = command.stdin
    else:
        code = read(script, command)
        # `python manage.py` runs one program, and `python /usr/bin/pip` two.
        name = script.rpartition("/")[2]
        is_program = "." not in name and " " not in name
        yield evolve(command, argv=(name, *parsed.operands[1:]), is_equivalent=not is_program)
    if code:
        yield from _Code(code, evolve(command, stdin="")).commands(DOWNLOADED in command.stdin)


class _Code:
    """Source code with its comments removed and its string literals replaced by references."""

    def __init__(self, code: str, command: Command) -> None:
        self.command = command
        self.literals: list[str] = []
        self.code = _STRING_OR_COMMENT.sub(self._extract_literal, code)
        self.bindings = dict(_BINDING.findall(self.code))
        self.aliases: dict[str, str] = {alias: name for name, alias in _ALIAS.findall(self.code)}
        globs = re.search(r"glob\((\0\d+\0)", self.code)
        self.loop_item = self._literal(globs[1]) if globs else UNKNOWN

    def _extract_literal(self, token: re.Match[str]) -> str:
        if token[0][0] in "#/":
            return ""
        self.literals.append(unescape(token[0].strip(token[0][0])))
        reference = f"\0{len(self.literals) - 1}\0"
        runs_it = token[0][0] == "`" and self.command.family in ("perl", "ruby", "php")
        return f"system({reference})" if runs_it else reference

    def _literal(self, reference: str) -> str:
        return _PLACEHOLDER.sub(UNKNOWN, self.literals[int(reference.strip("\0"))][: _WINDOW * 10])

    def commands(self, stdin_is_download: bool) -> InnerCommands:
        code, run = self.code, self.command._with_argv
        if OPAQUE.fullmatch(code.strip()[:2].strip()):
            yield run(code.strip()[0])
        if _EVALUATES.search(code) and (stdin_is_download or _FETCHES.search(code)):
            yield run(DOWNLOADED)

        for call in _CALL.finditer(code):
            if call[1] not in _AMBIGUOUS or code.endswith(_FILE_MODULES, 0, call.start()):
                yield from self._call(call)

    def _call(self, call: re.Match[str]) -> InnerCommands:
        name: str = self.aliases.get(call[1]) or call[1]
        run = self.command._equivalent
        following = self.code[call.end() : call.end() + _WINDOW]
        if name == "dotenv_values" and following.partition(")")[2].startswith(".keys("):
            return
        if name in _AS_SHELL:
            yield from self._file_call(name, call.start(), _arguments(following))
        elif _PROCESS_CALL.fullmatch(name):
            yield from self._process_call(_arguments(following))
        elif name in _FLUSHES:
            yield run("redis-cli", "flushall")
        elif name in _QUERIES and ":memory:" not in self.literals[:50]:
            yield run("sql", *self._literals(_arguments(following)[0]))
        elif name in _PRINTS and (variable := _VARIABLE.match(following)):
            yield run("printenv", *self._literals(variable[1]) or [variable[1]])
        elif name in _PRINTS and _ALL_VARIABLES.match(following):
            yield run("printenv")

    def _file_call(self, name: str, start: int, arguments: list[str]) -> InnerCommands:
        shell = _AS_SHELL[name]
        first, second = [*arguments, ""][:2]
        if name in _PATH_METHODS or (name == "unlink" and not first):
            first = _receiver(self.code[max(0, start - _WINDOW) : start])
        if name == "open" and any(map(_WRITE_MODE.fullmatch, self._literals(second))):
            shell = ("tee",)
        paths = [".env" if name == "dotenv_values" and not first else self._path(first)]
        paths += [self._path(second)] if shell[0] in ("mv", "cp") else []
        # A path in a variable is common, so report an unknown path only for a recursive delete.
        if paths != [UNKNOWN] or "-r" in shell:
            yield self.command._equivalent(*shell, "--", *paths)

    def _process_call(self, arguments: list[str]) -> InnerCommands:
        words = [
            item
            for argument in arguments
            if not re.match(r"\w+ ?[=:]|\{", argument)
            for item in (_arguments(argument[1:]) if argument.startswith("[") else [argument])
        ]
        if words[:1] == ["sys.executable"]:
            yield self.command._with_argv("python", *map(self._path, words[1:]))
        if not words or not (literals := self._literals(words[0])):
            return
        if len(words) > 1 and " " not in literals[0]:
            yield self.command._with_argv(*map(self._path, words))
        else:
            is_built = "+" in words[0] or "%" in words[0]
            yield ShellScript(UNKNOWN.join(literals) + UNKNOWN * is_built, self.command)

    def _literals(self, expression: str) -> list[str]:
        return [self._literal(found) for found in _LITERAL.findall(expression)]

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
            elif last in _KNOWN_PATHS:
                parts.append(_KNOWN_PATHS[last])
            elif not called and name not in ("f", "r", "os.environ", "ENV", "glob"):
                parts.append(self.loop_item)
        parts = [part for part in parts if part not in ("os", "path", "fs", "pathlib")]
        return "/".join(parts) or UNKNOWN


def _arguments(text: str) -> list[str]:
    """Split what follows a call's `(` into its arguments."""
    found, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(f"{text};"):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        argument = text[start : mark.start()].strip()
        if depth < 0 or mark[0] == ";" or (depth == 0 and mark[0] == "\n" and argument):
            found.append(argument)
            break
        if depth == 0 and mark[0] == ",":
            found.append(argument)
            start = mark.end()
    return found


def _receiver(text: str) -> str:
    """Return the expression that ends at the `.` before a method's name."""
    depth = 0
    for at in range(len(text) - 1, -1, -1):
        depth += (text[at] == ")") - (text[at] == "(")
        if depth < 0 or (depth == 0 and text[at] in " =;,\n"):
            return text[at + 1 : -1]
    return text[:-1]
