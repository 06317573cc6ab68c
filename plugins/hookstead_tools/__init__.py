"""The built-in tools: a shell, files and search.

- A timeout or a cancel kills the command's process group. A process that has left the group, as a
  daemon does, goes on running.
- `search` obeys `.gitignore` and `.git/info/exclude`, but not git's global ignore file. It does
  search a hidden or ignored `path` that the call names.
"""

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
