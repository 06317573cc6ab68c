"""Finds where a name that suits a secret is given a value: a setting, a declaration or a call."""

import functools
import re
import string
from collections import defaultdict
from collections.abc import Iterator

from attrs import define

from . import _names
from ._names import Role

KEYWORDS = tuple(_names.LAST_WORDS)
MIN_LENGTH = 6

# For linear time, all that comes between a name and its value is bounded.
_CLOSE = r"""[\\"'\]]{0,3}+"""
_GAP, _LINE_GAP = r"[ \t]{0,40}+", r"\s{0,80}+"
_EQUALS = r"(?: :{1,3}+ | \?\?? | \|\|? | && | // | [+.] )?+ =(?![=>])"
_QUOTE = r"""(?P<quote> \\?+ (?P<mark>["'`]) ) (?:(?P=mark){2})?+"""

# As in a configuration file, where quotes are optional.
_SETTING = rf"""
    (?: : [ ] [|>]-?+ \r?\n {_GAP}                                         # a YAML block
      | (?P<operator> {_CLOSE} {_GAP} (?: {_EQUALS} | => | :(?!:) -?+ ) {_GAP} )
      | (?P<element> ["']?+ > {_LINE_GAP} )                                # XML
      | {_CLOSE} ,?+ {_LINE_GAP} {_CLOSE} (?<!\w) value {_CLOSE} [ ]?+ [:=] [ ]?+  # name and value
      | (?P<space> [ \t]{{1,40}}+ (?=\S{{0,40}}?\d) ) )                    # a flag, a macro
    (?: b?+ {_QUOTE} | (?=[^\s"'`\\]{{6}}) )
"""

_TYPE = r"""
    (?: [\w.*&?!]{1,40}+ | :: | [ ]?\|[ ]? | '\w{1,10}+[ ] | (?<=const|.&mut)[ ]
      | [<\[(] [^\n<>\[\]()]{0,40}+ | [>\])] ){1,12}+
"""
_CONVERSION = r"""
    (?: (?:new[ ])?+ (?:\w{1,20}+(?:\.|::)){0,3}+
        (?: \[\]byte | bytes | (?:secret|secure|c)?+ str(?:ing)?+ | secret | some | new | of
          | from(?:string)?+ | borrowed | field | uuid )?+
        \( \s{0,80}+ (?:default=)?+ ){0,2}+
"""
# As in source code, where the value is a string literal.
_LITERAL = rf"""
    (?: (?: [? ]?+:[ ]?+ {_TYPE} | [ \t]{{1,40}}+ (?:as[ ]|constant[ ])?+ {_TYPE} (?=[ \t])
          | \[\w{{0,20}}+\] | [ ]\{{ [ a-z;]{{1,30}}+ \}} | {_CLOSE} )
        {_GAP} (?: {_EQUALS} | => | <- )                                   # a declaration
      | {_CLOSE} (?: : | [ ]-> | (?<=")[ ]to )                             # an entry of a map
      | {_CLOSE} \)?+ \s{{1,80}}+ (?: \|\| | \?[?:] | or )                 # a default
      | (?P<argument> {_CLOSE} [ ]?+ , )
      | (?P<method> [({{] ) )
    {_LINE_GAP} {_CONVERSION} [*&]?+ (?: u8 | r\#++ | [bfrulnc@]{{1,2}}+ )?+ {_QUOTE}
"""

_VALUES: dict[str | None, re.Pattern[str]] = {
    None: re.compile(r"""[^\s"'`\\]*+"""),
    **{quote: re.compile(rf"(?:[^\n\\{quote}]++|\\.)*+") for quote in "\"'`"},
    **{f"\\{quote}": re.compile(rf"[^\n\\{quote}]*+") for quote in "\"'`"},
}
"""The pattern for a value, by the quote that opens it."""
_IN_QUERY = re.compile(r"""[^\s"'`\\&]*+""")
_IN_EXPANSION = re.compile(r"""(?![?+])[^\s"'`\\{}]*+""")  # ${NAME:-value}

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_DEFINES = re.compile(r"\b(?:ENV|config|set|setx|setenv)(?: --?\w++)?[ \t(]++\Z")
_DEFINES_IN_CODE = re.compile(r"(?:#\s*+define|\(def)[ \t]++\Z")


@define
class Assignment:
    """A name that suits a secret, and the value after it."""

    match: re.Match[str]
    """From the name's last word to the start of the value, in the lower-case text."""
    before: str
    """The text that leads up to the name."""
    name: str
    role: Role
    value: str

    @property
    def is_literal(self) -> bool:
        """Whether it matched as source code, and not as a setting."""
        return "argument" in self.match.re.groupindex

    @property
    def start(self) -> int:
        return self.match.end()

    @property
    def after(self) -> str:
        end = self.start + len(self.value)
        return self.match.string[end : end + 80]


def find(text: str, lower: str) -> Iterator[Assignment]:
    starts = defaultdict[str, list[int]](list)
    for finder in _name_finders():
        for name in finder.finditer(lower):
            starts[name.lastgroup or ""].append(name.start())
    for word, places in starts.items():
        for syntax in _SETTING, _LITERAL:
            yield from _with_values(text, _matches_at(places, _pattern(word, syntax), lower))


@functools.cache
def _name_finders() -> list[re.Pattern[str]]:
    """One pattern for each initial, since `re` scans fast only for a leading literal."""
    by_initial = defaultdict[str, list[str]](list)
    for word, rest in _names.LAST_WORDS.items():
        by_initial[word[0]].append(f"{word[1:]}{rest}{_names.QUALIFIER}(?P<{word}>)")
    return [
        re.compile(rf"{initial}(?=(?:{'|'.join(names)})(?![\w-]))")
        for initial, names in by_initial.items()
    ]


@functools.cache
def _pattern(word: str, syntax: str) -> re.Pattern[str]:
    name = f"{word}{_names.LAST_WORDS[word]}(?P<qualifier>{_names.QUALIFIER})"
    return re.compile(rf"{name}(?![\w-]){syntax}", re.VERBOSE)


def _matches_at(starts: list[int], pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """As `finditer`, where it is known at which places a match can start."""
    end = 0
    for start in starts:
        if start >= end and (match := pattern.match(text, start)):
            end = match.end()
            yield match


def _with_values(text: str, matches: Iterator[re.Match[str]]) -> Iterator[Assignment]:
    read_to = 0
    for match in matches:
        name_end = match.start("qualifier")
        window = text[max(0, name_end - 80) : name_end]
        before = window.rstrip(_NAME_CHARACTERS)
        name = window[len(before) :]
        role = _names.role(name)
        if role is None or _is_prose(match, before, name):
            continue
        if before.endswith(("&", "&amp;")) and not match["quote"]:
            pattern = _IN_QUERY
        elif before.endswith("${") and not match["quote"]:
            pattern = _IN_EXPANSION
        elif match.end() >= read_to:
            pattern = _VALUES[match["quote"]]
        else:  # To read each value that is inside another would take quadratic time.
            continue
        if value := pattern.match(text, match.end()):
            read_to = max(read_to, value.end())
            if len(value[0]) >= MIN_LENGTH and not _ends_a_string(match, before, value[0]):
                yield Assignment(match, before, name, role, value[0])


def _is_prose(match: re.Match[str], before: str, name: str) -> bool:
    """Whether only a space follows the name, and it is neither a flag nor being defined."""
    if not match.groupdict().get("space"):
        return False
    if name.startswith("-"):
        return match.string.startswith("-", match.end())
    if name.isalpha() and name[1:].islower():
        return True
    return not (_DEFINES.search(before) or (match["quote"] and _DEFINES_IN_CODE.search(before)))


def _ends_a_string(match: re.Match[str], before: str, value: str) -> bool:
    """Whether the quote after the name closes a string, as in `"Password:" + value + "!"`."""
    quote = match["quote"]
    if not quote or not before.endswith(quote):
        return False
    return match[0].count(quote) == 1 and value[0] in " +,;)."
