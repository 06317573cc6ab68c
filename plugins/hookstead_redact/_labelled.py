"""Secrets with no fixed format, recognized by their context: a URL, a header or a name."""

import re
from collections.abc import Callable, Iterator

from . import _assignments, _named
from ._heuristics import has_random_run, is_data, is_dummy, is_password, is_random, is_uuid

KINDS = ("url-password", "authorization", "secret")

_URL = re.compile(r"""://[^\s:/"'<>\\]*+:(?!\d++[?#])(?P<value>(?:[^\s/@"'<>\\]*+@)++)""")
_CURL = re.compile(r"""-(?<= -)(?:u|-user)[ =]++["']?+[\w.@-]*+:["']?+(?P<value>[^\s"'\\]++)""")
_FLAG = re.compile(r"""--(?:password|token|secret|api-key) (?!--)["']?+(?P<value>[^\s"'\\]{6,}+)""")
_NETRC = re.compile(r"login \S{1,100}+\s{1,20}+password (?P<value>\S{6,}+)")

_AUTHORIZATION = (
    r"""authorization[\\"'\]]{0,3}+ *+(?:=>|:=|[:=,]|(?<= )(?=")) *+(?:[bf\\]?+["'`])?+"""
)
_ANY_SCHEME = _AUTHORIZATION + r"[a-z][\w.-]{1,40}+ ++"
_HEADER = re.compile(
    _AUTHORIZATION + r"(?:bearer|basic|bot|negotiate|ntlm|jwt|ssws|[a-z-]{0,20}?(?:token|key)) ++"
    r"(?P<value>[\w.~+/=-]{8,}+(?::[\w.~+/=-]++)*+)"
)
_OTHER_HEADER = re.compile(_ANY_SCHEME + r"(?P<value>[\w.~+/:|-]{14,}+=*+)(?![\w(])")
# Digest, OAuth 1, Hawk and AWS list parameters, of which one proves the caller's identity.
_SIGNED_HEADER = re.compile(
    _ANY_SCHEME + r"""(?:\w{1,30}+=[^,\n]{0,200}+,\s{0,20}+){0,12}?"""
    r"""(?:response|(?:oauth_)?signature|mac)=\\?+"?+(?P<value>[\w.~+/=%-]{8,}+)"""
)
_BEARER = re.compile(r"bearer (?P<value>[\w.~+/=-]{16,}+)")


def _is_credential(value: str) -> bool:
    """Whether what follows an unknown scheme is a credential, and not prose or code."""
    return is_uuid(value) or has_random_run(value) or (is_random(value) and len(value) >= 32)


# A word that the text must hold, the pattern, the kind, and the test for a value. Each pattern but
# curl's starts with its word.
_LOCATIONS: tuple[tuple[str, re.Pattern[str], str, Callable[[str], bool]], ...] = (
    ("://", _URL, "url-password", lambda value: len(value) >= 3),
    ("curl ", _CURL, "url-password", is_password),
    ("authorization", _HEADER, "authorization", is_data),
    ("authorization", _OTHER_HEADER, "authorization", _is_credential),
    ("authorization", _SIGNED_HEADER, "authorization", is_data),
    ("bearer ", _BEARER, "authorization", is_random),
    ("--", _FLAG, "secret", is_password),
    ("login ", _NETRC, "secret", is_password),
)
_WORDS = dict.fromkeys(location[0] for location in _LOCATIONS)
KEYWORDS = (*_WORDS, *_assignments.KEYWORDS)


def find(text: str, lower: str) -> Iterator[tuple[int, int, str]]:
    """`lower` is the text in lower case, with each character at its own offset."""
    first = {word: lower.find(word) for word in _WORDS}
    for word, pattern, kind, is_secret in _LOCATIONS:
        if first[word] >= 0:
            for match in pattern.finditer(lower, 0 if pattern is _CURL else first[word]):
                start, end = match.span("value")
                value = text[start:end].removesuffix("@" if pattern is _URL else "")
                if is_secret(value) and not is_dummy(value):
                    yield start, start + len(value), kind

    for start, end in _named.find(text, lower):
        yield start, end, "secret"
