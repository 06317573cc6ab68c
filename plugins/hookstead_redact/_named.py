"""Secrets that are known by the name that they are given.

Source code is full of such names, so each value must also look like data and not like code.
"""

import re
from collections.abc import Iterator

from . import _assignments, _expressions
from ._assignments import MIN_LENGTH, Assignment
from ._heuristics import has_random_run, is_dummy, is_password, is_random, is_uuid
from ._names import Role

_BINARY_OPERATORS = (" ?? ", " || ", " && ", " + ", " ? ", " ?: ")
_ONLY_IN_MAKE = ("?=", "::=", ":::=")
_FIRST_ARGUMENT = re.compile(r"""\(\s*+(?:[@L\\]?["']|:)\Z""")
_STORES = re.compile(
    r"(?:set|put|(?<!errors\.)add|insert|append|define|fetch|env|property|variable|default|header"
    r"|item|attribute|option|config|setting|param|parameter|value|string)\Z",
    re.IGNORECASE,
)
_SETTER = re.compile(r"(?:^|\.)(?:set|with)|(?:^|\.)pass\w*+$", re.IGNORECASE)
_GETTER = re.compile(
    r"(?:^|\.)_?(?:get|find|read|load|fetch|lookup|has|is|delete|remove|create|generate|new)",
    re.IGNORECASE,
)
_PATH_OR_ARITHMETIC = re.compile(r"/|^[a-z_]++[*+-]\d++$")
_FIELD_NAME = re.compile(r"[a-z_]*?pass(?:word)?[a-z_]*+\d?|[A-Z\d]++(?:_[A-Z\d]++)++|.*:")


def find(text: str, lower: str) -> Iterator[tuple[int, int]]:
    for assignment in _assignments.find(text, lower):
        secret_of = _secret_of_literal if assignment.is_literal else _secret_of_setting
        if not is_dummy(assignment.value) and (secret := secret_of(assignment)):
            yield assignment.start, assignment.start + len(secret)


def _secret_of_setting(setting: Assignment) -> str | None:
    """Return the secret with which a setting's value begins, if it is one."""
    match, role, value = setting.match, setting.role, setting.value
    operator = match["operator"] or ": "
    if setting.name.isupper() and (operator == ":=" or operator.strip() in _ONLY_IN_MAKE):
        operator = "="
    if match["element"]:
        is_tag = setting.before.endswith(("<", 'name="', 'key="'))
        is_closed = "</" in value or setting.after.lstrip().startswith("</")
        return _fitting(value.partition("<")[0], role) if is_tag and is_closed else None
    if not match["quote"] and _is_source(setting, operator):
        return None

    if operator == "=" and setting.name.isupper():
        # As in a dotenv file or the output of `env`: the name is enough, unless it is a count.
        is_count = role is Role.TOKEN and value.isdigit()
        if role in (Role.PASSWORD, Role.TOKEN) and not is_count:
            return value.removesuffix(";")
        if role in (Role.KEY, Role.LOOKUP_KEY):
            role = Role.TOKEN
    if not match["quote"] and not (role is Role.PASSWORD and operator.strip() == ":"):
        value = _expressions.first_item(value)
    return _fitting(value, role)


def _is_source(setting: Assignment, operator: str) -> bool:
    """Whether an unquoted value is a part of a program, or of a test's report."""
    is_result, is_type = setting.name.lower() == "pass", setting.after.startswith(" = ")
    return (
        operator.startswith("] ")  # [user, password] = pair
        or (operator.endswith("= ") and setting.after.startswith(_BINARY_OPERATORS))
        or (operator.strip() == ":" and (is_result or is_type))
        or _expressions.is_code(setting.value, operator, setting.name)
    )


def _secret_of_literal(literal: Assignment) -> str | None:
    """Return the content of a string literal, if it is a secret."""
    match, role, value = literal.match, literal.role, literal.value
    if role is Role.LOOKUP_KEY:
        return None
    if match["method"]:
        is_setter = bool(_SETTER.search(literal.name))
        if _GETTER.search(literal.name) or (role is Role.KEY and not is_setter):
            return None
    elif match["argument"]:
        call = _FIRST_ARGUMENT.search(literal.before)
        is_setter = call is not None and (
            literal.name.isupper() or bool(_STORES.search(literal.before[: call.start()][-20:]))
        )
    else:
        return _fitting(value, role)
    # The string may be just the next of a list, or the name of a field.
    is_given = is_setter and not _FIELD_NAME.fullmatch(value[:100])
    return _fitting(value, role if is_given else Role.KEY)


def _fitting(value: str, role: Role) -> str | None:
    """Return a value if it looks like a secret. The less the name says, the more it must."""
    match role:
        case Role.PASSWORD:
            fits = is_password(value)
        case Role.SHORT_PASSWORD:
            # `pwd` is also the working folder, and `pw` a width.
            fits = is_password(value) and not _PATH_OR_ARITHMETIC.search(value)
        case Role.TOKEN:
            fits = is_random(value)
        case Role.KEY:
            fits = is_uuid(value) or (is_random(value) and has_random_run(value))
        case Role.LOOKUP_KEY:
            fits = False
    return value if fits and len(value) >= MIN_LENGTH else None
