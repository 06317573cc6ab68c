"""Tells source code from a secret, where a value has no quotes."""

import re

from ._heuristics import is_data, is_random

_DELIMITER = re.compile(r"[&<,;)\]}]")

_NAME = r"[A-Za-z_]\w*+"
_PLAIN_NAME = r"[a-z_][A-Za-z_]*+"
_KEYWORD = r"yield|await|async|function|try|typeof|lambda|self|this"
_TYPE = r"[Ss]tring|str|w?char(?:_t)?|[Bb]ytes?|[Bb]oolean|Data|Text|[A-Z]\w{1,20}(?:String|Array)"

_EXPRESSION = re.compile(
    rf"""
    {_NAME} (?:\.{_NAME})*+
    (?: [,;:)\]}}]++$                       # a name in a list or a statement
      | [(\[] .*+ (?<=[,;:()\[\]]) )        # a call or an index
    """,
    re.VERBOSE,
)
# A password may have any of these symbols, so they count only in the places that code has them.
_WITH_OPERATORS = re.compile(
    rf"""
      (?: {_KEYWORD} | {_TYPE} ) [*?!&]++ (?: [,;)\]}}(\[] | $ )        # yield*  String?
    | \??+ (?: {_TYPE} ) (?: [,;)|] | =None | $ )                       # a type
    | yield\* {_NAME} [.(]
    | (?: &(?:mut)?\[ | (?:[A-Z][a-z]{{2,}}+)++ < ) &?{_NAME} [<>\];]   # &[u8]  Vec<u8>
    | {_PLAIN_NAME} (?:\.{_NAME})*+                                     # a?.b  a->b  a||b
      (?: (?:[?!&]|!!)\. | \.\# | -> | :: | => | \|\| | && | \?\? ) [A-Za-z_(\[]
    | [A-Z][A-Za-z]++ :: {_NAME} (?: [(:<,;] | $ )                      # Type::new
    | {_PLAIN_NAME} (?:\.{_NAME})++ [(\[}}]                             # a.b(
    | {_PLAIN_NAME} (?:\.{_NAME})*+ (?: !\( | [!?]++ [,)]++ $ | \}}= )  # a!(  a!,  a}}=
    """,
    re.VERBOSE,
)
_SPACED_EXPRESSION = re.compile(
    rf"""
      [*&!@$]{{0,2}}+ {_NAME} (?:\.{_NAME})*+ [(\[]                     # a call or an index
    | {_PLAIN_NAME} (?: [+?:] {_PLAIN_NAME} )++ [,;)]*+ $               # a+b  a?b:c
    | {_PLAIN_NAME} (?:\.{_NAME})*+ (?: [!?]++ ; | \+\+ ;? ) $          # a?;  a++
    """,
    re.VERBOSE,
)
_MARKED_NAME = re.compile(
    rf"""
    (?: (?:[*&!@]{{1,2}}+|\+\+|<-) {_PLAIN_NAME} (?:\.{_NAME})*+        # *a  &a.b
      | (?: process\.env\.{_NAME} | pass(?:word)?                       # Unwrapped: a.password!
          | [a-z][\w.]*? (?:[._]|(?=[A-Z])) (?i:password|pwd?|secret|token|key|value|text) ) [!?]++
    ) [,;)\]}}]*+
    """,
    re.VERBOSE,
)
_CONSTANT = re.compile(r"(?:![01]|0x[\dA-Fa-f]{1,8}+)(?:[,;)}]|$)")
_DOTTED_NAME = re.compile(rf"{_NAME}(?:\.{_NAME})++")
_IDENTIFIER_PART = re.compile(r"_[a-z]{3}|[a-z]{3}_|(?:Key|Token|Secret)$")
_SNAKE_CASE = re.compile(r"[a-z]++\d{0,3}+(?:_(?:[a-z]++\d{0,3}+|\d{1,3}+)){2,}+")


def first_item(value: str) -> str:
    """Return an unquoted value up to what ends it in a list, a query or a connection string."""
    return _DELIMITER.split(value, maxsplit=1)[0]


def is_code(value: str, operator: str, name: str) -> bool:
    """Whether an unquoted value is an expression."""
    start = value[:200]
    is_spaced = operator.endswith(("= ", "> "))
    is_variable = operator == "=" and name.isupper()
    if _CONSTANT.match(start) or (not is_variable and _WITH_OPERATORS.match(start)):
        return True
    if operator != "=" and _MARKED_NAME.fullmatch(start):
        return True
    bare = first_item(start)
    if is_spaced and (
        _SPACED_EXPRESSION.match(start)
        or _SNAKE_CASE.fullmatch(bare)
        or (not is_data(bare) and not bare.islower())
    ):
        return True
    longest = max(bare.split("."), key=len)
    if is_random(longest) and not _IDENTIFIER_PART.search(longest):
        return False

    repeats_name = name[-3:].lower() in value.lower()
    is_dotted = bool(_DOTTED_NAME.fullmatch(value.removesuffix(";")))
    if operator == "=":
        # With no spaces it is more often a shell, a dotenv file or a connection string than code.
        value = value.removesuffix(";")
        is_name = repeats_name and is_dotted
    else:
        is_alias = "=" in operator and repeats_name and value.isidentifier()
        is_name = is_alias or is_dotted
    return is_name or bool(_EXPRESSION.match(value))
