"""Editing the user's config.toml, with its comments and layout kept."""

import contextlib
import tomllib
from collections.abc import Mapping
from pathlib import Path

from .._plugins.config import default_home, parse_toml
from .._values.errors import HooksteadError
from ..files import read_text, write_atomically


def set_plugin_keys(name: str, keys: Mapping[str, object]) -> Path:
    """Give a plugin a table if it has none, set these keys in it, and return the file."""
    import tomlkit

    path = default_home() / "config.toml"
    text = read_text(path)
    wanted = parse_toml(text.encode(), path)
    wanted.setdefault("plugins", {}).setdefault(name, {}).update(keys)

    document = tomlkit.parse(text)
    tables = document.setdefault("plugins", tomlkit.table(is_super_table=True))
    if name in tables:
        tables[name].update(keys)
    else:
        tables[name] = dict(keys)

    # Among dotted keys, tomlkit puts a new table where it takes over the keys that follow.
    table = tomlkit.dumps({"plugins": {name: dict(keys)}})
    for edited in (tomlkit.dumps(document), f"{text}\n{table}"):
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(edited) == wanted:
                write_atomically(path, edited)
                return path
    raise HooksteadError(f"Cannot edit {path} as it is laid out. Add this by hand:\n{table}")
