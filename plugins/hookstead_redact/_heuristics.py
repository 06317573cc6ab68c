"""Tells a secret from words, examples and code, by the value alone."""

import re

_DUMMY = re.compile(
    r"""
      ^\$(?: \( | \w++(?:$|[-/,;:)]) ) | \$\{ | ^%(?: \( | \w++%?$ ) | \{[\w.]*+\}  # a variable
    | ^[<{(\[] | ^\w++://                                    # a template, an address
    | ^[.~]{1,2}/ | ^/(?-i:[A-Z]?[a-z_.-]{3,}+)/             # a path
    | \*\*\* | \.\.\. | xxxx | your[_ -] | [_-]here$ | change[_-]?me | placeholder  # an example
    | ^0{8}-0{4}- | ^(?:\\u[\da-f]{4})++$                    # the nil UUID, escaped characters
    | ^[\w-]{0,9}hmac-sha\d++$ | ^sha\d{3}-                  # a way to sign, a checksum
    | ^(?:my|the)?[_-]?(?: pass(?:word|wd)? | pwd? | secret | token )$
    | ^(?: none | null | true | false | undefined | example | redacted )$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_WORDS = re.compile(r"[a-z_.-]++|[A-Z_.-]++|[a-z]*+(?:[A-Z][a-z]{2,}+)++")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_TOKEN = re.compile(r"[\w.~+/=:%!@#$^&*()|-]++")
_DIGITS = re.compile(r"\d++")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_SYMBOL = re.compile(r"[\d!@#$%^&*+?]")
_RUN = re.compile(r"[A-Za-z0-9]{14,}+")
_WORD = re.compile(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++")
_NO_VOWELS = re.compile(r"[^aeiouy\d]{6}", re.IGNORECASE)


def is_dummy(value: str) -> bool:
    """Whether a value is a reference to a secret, or an example of one."""
    return bool(_DUMMY.search(value[:100]))


def is_data(value: str) -> bool:
    return not _WORDS.fullmatch(value)


def is_uuid(value: str) -> bool:
    return bool(_UUID.fullmatch(value))


def is_password(value: str) -> bool:
    """Whether a value has letters and no spaces, and a digit or a symbol, or else looks random."""
    plain = " " in value or value.lower() == value.upper()
    return (not plain and bool(_SYMBOL.search(value))) or is_random(value)


def is_random(value: str) -> bool:
    """Whether a value is long, and mixes its characters more than an identifier does."""
    sample = value[:64]
    if len(sample) < 14 or not _TOKEN.fullmatch(sample):
        return False
    if is_uuid(sample):
        return True
    if sample.lower() == sample.upper():
        return sample.isdigit() and len(sample) > 20  # Too long for a time or a 64-bit id.
    if len(sample) >= 16 and (
        len(_DIGITS.findall(sample)) >= 2 or len(_CASE_CHANGE.findall(sample)) * 5 >= len(sample)
    ):
        return True
    return has_random_run(sample)


def has_random_run(value: str) -> bool:
    """Whether a value has 14 letters and digits in a row that do not read as words."""
    for run in _RUN.findall(value[:100]):
        words = _WORD.findall(run)
        is_choppy = len(words) * 3 >= len(run)
        if is_choppy or len(_DIGITS.findall(run)) >= 3:
            return True
        if any(map(_NO_VOWELS.search, words)):
            return True
    return False
