r"""Rewrites a script into the subset of bash that tree-sitter-bash reads correctly.

The grammar misreads some valid scripts without reporting an error, which would hide commands. It
joins a line to the pipeline before it, splits `$a/$b/c` and words with a line continuation, takes
`\rm` at the start of a line for an argument, and misses substitutions in backticks and here
documents. Long pipelines and here documents also take it quadratic time. Each of those is
rewritten to a simpler form with the same meaning.
"""

import re
from collections.abc import Callable

from .operations import TooComplexError, names

INLINE = "\ue010"
"""Starts the target of a `<` that is the text of a here document or string, not a file's name."""

PIPE = "\ue015"
"""Marks a pipe: `a | b` is rewritten to `a && PIPE && b`."""

_MAX_DEPTH = 16
_EXPANSIONS = r"""
    (?P<escape>\\.) | (?P<backticks>`(?:[^`\\]|\\.)*+`?)
  | (?P<variable>\$(?:[A-Za-z_][A-Za-z0-9_]*|[0-9@*\#?$!-])) | (?P<open>\$\(\(|\$\(|\$\{)
"""
_QUOTES = r"""(?P<quoted>'[^']*+'?|\$'(?:[^'\\]|\\.)*+'?) | (?P<quote>\$?")"""
_CODE = re.compile(
    rf"""(?P<word>[^\s\\`$'"<>()|&;]++) | (?P<space>[^\S\n]++) | (?P<newline>\n)
    | {_EXPANSIONS} | {_QUOTES} | (?P<paren>\(\(|[<>]?\() | (?P<close>\))
    | (?P<herestring><<<[ \t]*)
    | (?P<heredoc><<-?[ \t]*+(?:'[^'\n]*+'|"[^"\n]*+"|\\.|[^\s<>()|&;'"\\])++)
    | (?P<redirect>&>>?|[<>][&|>]?) | (?P<operator>[|&;]++) | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_TEXT = re.compile(rf"""{_EXPANSIONS} | (?P<quote>") | (?P<other>[^\\`$"]++|.)""", re.X | re.S)
_BRACES = re.compile(
    rf"""{_EXPANSIONS} | {_QUOTES} | (?P<close>\}}) | (?P<other>[^\\`$"'}}]++|.)""", re.X | re.S
)
_PATTERNS = {'"': _TEXT, "<<": _TEXT, "${": _BRACES}
_OPENERS = names("if then elif else while until do { !")
_TERMINATORS = {"case": "in", "[[": "]]", "[": "]"}


def normalize(script: str, mode: str = "", depth: int = 0) -> str:
    if depth > _MAX_DEPTH:
        raise TooComplexError
    return _Normalizer(script, mode, depth).run()


def quote(text: str) -> str:
    return "'" + text.replace("'", "'\"'\"'") + "'"


class _Normalizer:
    """A one-pass rewriter. `_HANDLERS` has the method for each kind of token."""

    def __init__(self, script: str, mode: str, depth: int) -> None:
        self.script, self.depth = script, depth
        self.position = 0
        self.out = [" "]
        self.modes = [mode]
        """The open constructs, the innermost last, each as its opener: `"`, `$(`, `<<`, etc."""
        self.heredocs: list[tuple[int, str]] = []
        """The here documents whose text starts on the next line: index in `out`, and operator."""
        self.command_is_next = True
        self.word_is_next = True
        self.terminator = ""
        """The token that ends the current test, case header or case pattern."""

    def run(self) -> str:
        while token := _PATTERNS.get(self.modes[-1], _CODE).match(self.script, self.position):
            self.position = token.end()
            self.out.append(_HANDLERS[token.lastgroup](self, token[0]))
        return "".join(self.out[1:])

    def part(self, text: str) -> str:
        self.command_is_next = self.word_is_next = False
        return text

    def other(self, text: str) -> str:
        return self.part("\\$" if text == "$" and self.modes[-1] != "${" else text)

    def space(self, text: str) -> str:
        self.word_is_next = True
        return " "

    def operator(self, text: str) -> str:
        self.command_is_next = self.word_is_next = True
        if self.modes[-1] == "((":
            return text
        if text in (";;", ";&", ";;&"):
            self.terminator = ")"
        elif text.startswith(";"):
            self.terminator = ""
        return f" && {PIPE} && " if text in ("|", "|&") and not self.terminator else text

    def redirect(self, text: str) -> str:
        if self.out[-2:] == [" ", "0"]:
            # The grammar takes this descriptor for an argument.
            self.out[-1] = "" if text[0] == "<" else "9"
        self.command_is_next, self.word_is_next = False, True
        return ">>" if text == "<>" else text

    def word(self, text: str) -> str:
        if not self.word_is_next or self.modes[-1] == "((":
            return self.part(text)
        if text.startswith("#"):
            end = self.script.find("\n", self.position)
            self.position = len(self.script) if end < 0 else end
            return ""
        if self.command_is_next and text in ("time", "coproc", "-p") and not self.terminator:
            return ""
        if text == "do" and self.out[-4:-3] == ["for"] and not self.command_is_next:
            return self.operator("; do")
        if (self.terminator, text) == ("in", "in"):
            self.terminator = ")"
            return self.operator(text)
        if self.command_is_next and text in _OPENERS:
            return self.operator(text)
        if text == "{" and self.out[-4:-3] == ["function"]:
            return self.operator(text)
        if text in (self.terminator, "esac"):
            self.terminator = ""
        elif self.command_is_next and text in _TERMINATORS and not self.terminator:
            self.terminator = _TERMINATORS[text]
        like_syntax = text != "{" and text.startswith(("{", "==", "=~")) and not self.terminator
        return self.part(f"''{text}" if like_syntax else text)

    def newline(self, text: str) -> str:
        for slot, operator in self.heredocs:
            self.out[slot] = f"< {INLINE}{self._read_heredoc(operator)} "
        self.heredocs.clear()
        if self.command_is_next or self.modes[-1] in ("((", "=("):
            return self.space(text)
        return self.operator(";\n")

    def escape(self, text: str) -> str:
        if text == "\\\n":
            return ""
        if self.modes[-1] == "<<" and text == '\\"':
            return '\\\\\\"'
        return self.part(text if self.modes[-1] in _PATTERNS else quote(text[1]))

    def variable(self, text: str) -> str:
        return self.part(f"${{{text[1:]}}}")

    def backticks(self, text: str) -> str:
        script = re.sub(r"\\([\\`$])", r"\1", text[1:].removesuffix("`"))
        return self.part(f"$( {normalize(script, depth=self.depth + 1).strip() or ':'} )")

    def double_quote(self, text: str) -> str:
        if self.modes[-1] == "<<":
            return '\\"'
        if self.modes[-1] == '"':
            self.modes.pop()
        else:
            self.modes.append('"')
        return self.part('"')

    def open(self, text: str) -> str:
        self.modes += ["((", "(("] if text.endswith("((") else [text]
        return self.operator(text)

    def paren(self, text: str) -> str:
        if self.terminator == ")" and self.command_is_next:
            return " "
        if self.modes[-1] == "((":
            self.modes += ["(("] * text.count("(")
        elif text == "(" and self.out[-1].endswith("="):
            self.modes.append("=(")
        else:
            return self.open(text)
        return self.operator(text)

    def close(self, text: str) -> str:
        if self.terminator == text:
            self.terminator = ""
            return self.operator(text)
        if len(self.modes) > 1:
            self.modes.pop()
        ends_function_header = self.out[-1] == "(" and self.out[-2][-1:] != "="
        return self.operator(text) if ends_function_header else self.part(text)

    def herestring(self, text: str) -> str:
        return self.part(f"< {INLINE}")

    def heredoc(self, text: str) -> str:
        if self.modes[-1] == "((":
            return text
        self.heredocs.append((len(self.out), text))
        return self.part(f"< {INLINE}''")

    def _read_heredoc(self, operator: str) -> str:
        """Consume the lines of a here document, and return them as one word."""
        indent = "\t" if operator.startswith("<<-") else ""
        word = operator[3 if indent else 2 :].strip()
        delimiter = re.sub(r"""['"\\]""", "", word)
        lines = []
        while self.position < len(self.script):
            end = self.script.find("\n", self.position) + 1 or len(self.script)
            line, self.position = self.script[self.position : end].lstrip(indent), end
            if line.rstrip("\r\n") == delimiter:
                break
            lines.append(line)
        body = "".join(lines)
        return quote(body) if word != delimiter else f'"{normalize(body, "<<", self.depth + 1)}"'


_HANDLERS: dict[str | None, Callable[[_Normalizer, str], str]] = {
    "backticks": _Normalizer.backticks,
    "close": _Normalizer.close,
    "escape": _Normalizer.escape,
    "heredoc": _Normalizer.heredoc,
    "herestring": _Normalizer.herestring,
    "newline": _Normalizer.newline,
    "open": _Normalizer.open,
    "operator": _Normalizer.operator,
    "other": _Normalizer.other,
    "paren": _Normalizer.paren,
    "quote": _Normalizer.double_quote,
    "quoted": _Normalizer.part,
    "redirect": _Normalizer.redirect,
    "space": _Normalizer.space,
    "variable": _Normalizer.variable,
    "word": _Normalizer.word,
}
"""By the name of the regex group that matched. Each returns the token's replacement."""
