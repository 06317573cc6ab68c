"""The built-in tools: a shell, files and search."""

from hookstead import Capability, capability, hookimpl

from ._files import edit, read, write
from ._search import search
from ._settings import Settings
from ._shell import shell

__all__ = ["Settings", "register_capabilities"]


@hookimpl
def register_capabilities() -> list[Capability]:
    return [  # Clients and frameworks have such tools of their own.
        capability("shell", tools=[shell], portable=False),
        capability("files", tools=[read, write, edit], portable=False),
        capability("search", tools=[search], portable=False),
    ]
