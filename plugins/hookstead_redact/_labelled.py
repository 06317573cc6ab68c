"""Secrets with no fixed format, recognized by their context: a URL, a header or a setting.

Source code is full of such contexts, so each value must also look like data and not like code.
"""

import re
from collections.abc import Callable, Iterator

KINDS = ("url-password", "authorization", "secret")

_URL = re.compile(r"""://[^\s:/"'<>\\]*+:(?!\d++[?#])(?P<value>(?:[^\s/@"'<>\\]*+@)++)""")
_CURL = re.compile(r""" -(?:u|-user) ["']?+[\w.@-]++:(?P<value>[^\s"'\\]++)""")
_FLAG = re.compile(r"""--(?:password|token|secret|api-key) ["']?+(?P<value>[^\s"'\\]{6,}+)""")
_NETRC = re.compile(r"login \S{1,100}+\s{1,20}+password (?P<value>\S{6,}+)")
_HEADER = re.compile(
    r"""authorization[\\"'\]]{0,3}+ *+[:=,] *+(?:[bf\\]?+["'])?+"""
    r"(?:bearer|basic|token|bot|apikey|negotiate|ntlm) ++(?P<value>[\w.~+/=-]{8,}+)"
)
_BEARER = re.compile(r"bearer (?P<value>[\w.~+/=-]{16,}+)")

# The last word of a name, split into the literal that is searched for and the rest.
_LABELS = {
    "pass": "(?:word|wd|phrase)?+",
    "pwd": "",
    "secret": "",
    "token": "",
    "key": "(?:_base|-data)?+",
    "credential": "s?+",
    "auth": "(?:orization)?+",
    "sig": "",
}
# Once a value starts to match, it matches to its end without backtracking.
_ASSIGNED = r"""
    (?P<operator> [\\"'\]]{0,3}+ [ \t]{0,40}+ (?: := | => | =(?!=) | :(?!:) ) [ \t]{0,40}+ | > )
    (?: b?+ (?P<escaped>\\)?+ (?P<quote>["'`]) )?+
    (?P<value> (?(quote) (?: (?!(?P=quote)) [^\n\\] | (?(escaped) (?!) | \\. ) ){6,}+
                       | [^\s"'`\\]{6,}+ ) )
"""
_ASSIGNMENTS = {
    word: re.compile(word + rest + _ASSIGNED, re.VERBOSE) for word, rest in _LABELS.items()
}

_NAME_BACKWARDS = re.compile(r"[\w.-]*+<?+")
_PASSWORD_NAME = re.compile(r"(?:pass(?:word|wd|phrase)|(?:[_.-]|^pg|^db)(?:pass|pwd)|secret)$")
_TOKEN_NAME = re.compile(
    r"(?:token|credentials?|authorization|(?:^|[_.-])auth|^sig|key_base|key-data|"
    r"(?:api|access|secret|private|signing|encryption|master|auth|license|account|app|client"
    r"|subscription)[_.-]?key)$"
)
_PUBLIC_NAME = re.compile(r"public|publishable|page_?token|next_?token")

_DUMMY = re.compile(
    r"""
      ^\$(?: \( | \w++(?:$|[-/,;:)]) ) | \$\{ | ^%(?: \( | \w++%?$ ) | \{[\w.]*+\}  # a variable
    | ^[<{(\[] | ^\w++://                                    # a template, an address
    | ^[.~]{1,2}/ | ^/(?-i:[A-Z]?[a-z_.-]{3,}+)/             # a path
    | \*\*\* | \.\.\. | xxxx | your[_ -] | [_-]here$ | change[_-]?me | placeholder  # an example
    | ^(?:my|the)?[_-]?(?: pass(?:word|wd)? | pwd? | secret | token )$
    | ^(?: none | null | true | false | undefined | example | redacted )$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_EXPRESSION = re.compile(
    r"""
    [A-Za-z_]\w*+ (?:\.[A-Za-z_]\w*+)*+
    (?: [,;:)\]}]++$                        # a name in a list or a statement
      | [(\[] .*+ (?<=[,;:()\[\]]) )        # a call or an index
    """,
    re.VERBOSE,
)
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)++")
_CALL = re.compile(r"[A-Za-z_][\w.]*+[(\[]")
_IDENTIFIER_PART = re.compile(r"_[a-z]{3}|[a-z]{3}_|(?:Key|Token|Secret)$")
_WORDS = re.compile(r"[a-z_.-]++|[A-Z_.-]++|[a-z]*+(?:[A-Z][a-z]{2,}+)++")
_BARE = re.compile(r"[^&<,;)\]}]*+")
_TOKEN = re.compile(r"[\w.~+/=:%!@#$^&*()-]++")
_DIGITS = re.compile(r"\d++")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_SYMBOL = re.compile(r"[\d!@#$%^&*+?]")


def _is_data(value: str) -> bool:
    return not _WORDS.fullmatch(value)


def _is_password(value: str) -> bool:
    """Whether a value has letters and no spaces, and has a digit or a symbol or looks random."""
    plain = " " in value or value.lower() == value.upper()
    return not plain and bool(_SYMBOL.search(value) or _is_random(value))


def _is_random(value: str) -> bool:
    """Whether a value is long, and mixes cases and digits more than an identifier does."""
    sample = value[:64]
    if len(sample) < 16 or sample.lower() == sample.upper() or not _TOKEN.fullmatch(sample):
        return False
    return len(_DIGITS.findall(sample)) >= 2 or len(_CASE_CHANGE.findall(sample)) * 5 >= len(sample)


# A word that the text must hold, the pattern, the kind, and the test for a value.
_LOCATIONS: tuple[tuple[str, re.Pattern[str], str, Callable[[str], bool]], ...] = (
    ("://", _URL, "url-password", lambda value: len(value) >= 3),
    ("curl ", _CURL, "url-password", _is_password),
    ("authorization", _HEADER, "authorization", _is_data),
    ("bearer ", _BEARER, "authorization", _is_random),
    ("--", _FLAG, "secret", _is_password),
    ("login ", _NETRC, "secret", _is_password),
)
KEYWORDS = (*(location[0] for location in _LOCATIONS), *_LABELS)


def find(text: str) -> Iterator[tuple[int, int, str]]:
    # Not `text.lower()`, which can change the length and so move every offset.
    lower = text.encode("ascii", "replace").lower().decode()

    for word, pattern, kind, is_secret in _LOCATIONS:
        if word in lower:
            for match in pattern.finditer(lower):
                start, end = match.span("value")
                value = text[start:end].removesuffix("@" if pattern is _URL else "")
                if is_secret(value) and not _is_dummy(value):
                    yield start, start + len(value), kind

    for word in filter(lower.__contains__, _ASSIGNMENTS):
        for match in _ASSIGNMENTS[word].finditer(lower):
            if secret := _assigned_secret(text, match):
                yield match.start("value"), match.start("value") + len(secret), "secret"


def _assigned_secret(text: str, match: re.Match[str]) -> str | None:
    """Return the secret with which an assignment's value begins, if it is one."""
    operator, quoted = match["operator"], bool(match["quote"])
    before = text[max(0, match.start("operator") - 64) : match.start("operator")]
    name = _leading(_NAME_BACKWARDS, before[::-1])[::-1]
    is_variable = operator == "=" and name.isupper()
    label = name.lower().lstrip("<")

    for_password = bool(_PASSWORD_NAME.search(label))
    for_token = bool(_TOKEN_NAME.search(label))
    if not (for_password or for_token or (is_variable and label.endswith("_key"))):
        return None

    value = text[match.start("value") : match.end("value")]
    if _PUBLIC_NAME.search(label) or (operator == ">" and not (name[0] == "<" and "</" in value)):
        return None
    if _is_dummy(value) or (not quoted and _is_code(value, operator, label)):
        return None
    if is_variable and (for_password or for_token):
        # As in a dotenv file or the output of `env`: the name is enough, unless it is a count.
        return None if value.isdigit() and not for_password else value.removesuffix(";")
    if not quoted and not (for_password and operator.strip() == ":"):
        value = _leading(_BARE, value)
    is_secret = _is_random(value) or (for_password and len(value) >= 6 and _is_password(value))
    return value if is_secret else None


def _is_dummy(value: str) -> bool:
    """Whether a value is a reference to a secret, or an example of one."""
    return bool(_DUMMY.search(value[:100]))


def _is_code(value: str, operator: str, label: str) -> bool:
    """Whether an unquoted value is an expression."""
    if operator.endswith(("= ", "> ")) and _CALL.match(value):
        return True
    longest = max(_leading(_BARE, value[:200]).split("."), key=len)
    if _is_random(longest) and not _IDENTIFIER_PART.search(longest):
        return False

    repeats_name = label[-3:] in value.lower()
    is_dotted = bool(_DOTTED_NAME.fullmatch(value.removesuffix(";")))
    if operator == "=":
        # With no spaces it is more often a shell, a dotenv file or a connection string than code.
        value = value.removesuffix(";")
        is_name = repeats_name and is_dotted
    else:
        is_alias = "=" in operator and repeats_name and value.isidentifier()
        is_name = is_alias or is_dotted
    return is_name or bool(_EXPRESSION.match(value))


def _leading(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.match(text)
    return match[0] if match else ""
