"""Changing the names that MCP allows and providers refuse."""

import hashlib
import re

_MAX_LENGTH = 64


def plain_name(name: str, *, also_allowed: str = "") -> str:
    plain = re.sub(rf"[^A-Za-z0-9_{re.escape(also_allowed)}-]", "_", name)
    if plain == name and 0 < len(name) <= _MAX_LENGTH:
        return name
    # The digest keeps `a.b` apart from `a_b`.
    digest = hashlib.sha256(ascii(name).encode()).hexdigest()[:6]
    return f"{plain[: _MAX_LENGTH - 7]}_{digest}"
