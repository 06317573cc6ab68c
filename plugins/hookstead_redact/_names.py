"""What a name, such as `dbPassword`, says about the value that it is given."""

import enum
import functools
import re

LAST_WORDS = {
    "pass": "(?:word|wo?r?d|w|phrase|code)?+",
    "pw": "d?+",
    "psw": "d?+",
    "psk": "",
    "secret": "",
    "tok": "(?:en)?+",
    "tkn": "",
    "key": "",
    "cred": "(?:ential)?+s?+",
    "auth": "(?:orization)?+",
    "sig": "",
}
"""The words that a secret's name ends in: the literal that is searched for, and the rest."""

QUALIFIER = (
    r"(?:[_-]?+(?:value|str(?:ing)?+|data|b(?:ase)?64|base|hex|prod(?:uction)?+|staging|dev|live"
    r"|test|old|new|v?\d{1,3}+)){0,2}+"
)
"""What may follow that word and leave its meaning, as in `API_KEY_PROD`."""


class Role(enum.Enum):
    PASSWORD = enum.auto()
    SHORT_PASSWORD = enum.auto()
    """`pass` or `pw`, which have other meanings too."""
    TOKEN = enum.auto()
    KEY = enum.auto()
    """A key that is named for something unknown, which is usually a service."""
    LOOKUP_KEY = enum.auto()
    """A key that usually identifies a record."""


_WORD_START = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[.-]")
_PUBLIC = re.compile(r"public|publishable|(?:^|_)pub_?key$|(?:page|next)_?token")
_ROLES = {
    Role.PASSWORD: re.compile(
        r"(?:pass(?:wo?r?d|w|phrase|code)|(?:_|^pg|^db)(?:pass|ps?wd?)|secret|(?:^|_)psk)$"
    ),
    Role.SHORT_PASSWORD: re.compile(r"^pass$|ps?wd?$"),
    Role.TOKEN: re.compile(
        r"(?:token|credentials?|authorization|(?:^|_)(?:auth|creds?|tok|tkn)|^sig|"
        r"(?:api|access|secret|private|signing|encryption|master|auth|license|account|app|client"
        r"|subscription)_?key)$"
    ),
    Role.LOOKUP_KEY: re.compile(
        r"(?:^|_)(?:primary|foreign|unique|composite|natural|surrogate|partition|sort|range|row"
        r"|shard|hash|index|lookup|search|map|cache|idempoten[ct][ye]?|dedupe?|deduplication"
        r"|correlation|routing|lock|object|s3|blob|file|storage|item|entry|record|entity|node"
        r"|parent|child|group|user|tenant|customer|order|project|issue|job|task|event|message"
        r"|request|trace|resource|component|translation|registry|reg|host|gpg"
        r"|site|socket|next|last|start|etag)_key$"
    ),
    Role.KEY: re.compile(r"[a-z\d]_key$"),
}
# A compiler, a renderer and a filter have passes too.
_OTHER_PASS = re.compile(
    r"(?:^|_)(?:first|second|third|last|next|one|two|single|multi|render|shadow|depth|compute"
    r"|forward|backward|low|high|band|by)_pass$"
)


@functools.lru_cache(maxsize=1024)
def role(name: str) -> Role | None:
    """Return what a name is for, in any naming style. The name comes without its qualifier."""
    words = _WORD_START.sub("_", name).lower().strip("_")
    if _PUBLIC.search(words) or _OTHER_PASS.search(words):
        return None
    # Also without the boundaries of a name such as `PassWord`.
    spellings = words, name.lower()
    return next((role for role, each in _ROLES.items() if any(map(each.search, spellings))), None)
