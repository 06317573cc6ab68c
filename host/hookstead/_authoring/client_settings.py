"""Where a client keeps its hooks, and how ours is installed there: the base classes."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from attrs import field, frozen

from .._values.errors import InvalidError
from .._values.requests import Moment

InstallScope = Literal["user", "project", "managed"]

_VARIABLE = re.compile(r"\$\{(\w+):-([^}]*)\}")


@frozen
class Change:
    """A planned edit of one file."""

    path: Path
    before: str
    after: str
    """Empty for a file that is to go."""


@frozen(kw_only=True)
class InstalledHook:
    """How to reach our hook: a command that reads a payload on stdin, or else a URL."""

    command: Sequence[str] = ()
    url: str | None = None
    token: str | None = field(default=None, repr=False)


@frozen(kw_only=True)
class Installation:
    """What `hookstead install` or `uninstall` is to bring about."""

    scope: InstallScope
    path: Path
    root: Path
    """Stands for `/` in the managed scope."""
    command: Sequence[str] | None
    """What the client is to run. `None` to uninstall."""
    events: Mapping[str, Moment]
    http: InstalledHook | None = None
    watch: Sequence[str] = ()
    has_plugin_command: Callable[[str], bool] = lambda name: False
    """Says whether some plugin registers a `/command`."""


@frozen(kw_only=True)
class ClientSettings(ABC):
    """A client's files. A path may start with `~`, or with `${VARIABLE:-DEFAULT}`.

    Any other relative path is in the project.
    """

    user: str
    project: str | None = None
    managed: str | None = None
    """The file that holds our hook, in each scope that the client has."""
    project_hooks: Sequence[str] = ()
    """The files and folders with a project's own hooks, which `hookstead trust` covers."""
    hook_keys: Sequence[str] = ()
    """If those files are JSON settings: the keys that bear on hooks. Trust ignores the rest."""
    protected: Sequence[str] = ()
    """Further files and folders through which an agent could switch hooks off."""
    bypass_flags: Sequence[str] = ()
    """The flags with which the client starts without our hook."""
    bypass_variables: Sequence[str] = ()
    """The environment variables that can do the same."""
    install_options: Sequence[Literal["http", "watch"]] = ()
    """The options of `hookstead install` that `plan` obeys."""

    def __attrs_post_init__(self) -> None:
        if not all(
            isinstance(each, str | None) for each in (self.user, self.project, self.managed)
        ):
            raise InvalidError(
                "A client's settings paths are strings, such as '~/.acme/hooks.json'."
            )
        if not self.user.startswith(("~/", "/", "${")):
            raise InvalidError(
                f"user={self.user!r} is relative. Start it with ~/, / or a variable."
            )

    def path(
        self, scope: InstallScope, root: Path = Path("/"), environ: Mapping[str, str] = os.environ
    ) -> Path | None:
        """Return the file that holds our hook. `root` stands for `/` in the managed scope."""
        if scope == "managed":
            return root / self.managed.lstrip("/") if self.managed else None
        template = self.user if scope == "user" else self.project
        return Path(expanded(template, environ)).absolute() if template else None

    def protected_paths(self, environ: Mapping[str, str]) -> list[str]:
        """Return all the paths above: as `environ` moves them, and at their defaults."""
        own = filter(None, (self.user, self.project, self.managed))
        usual = {"HOME": environ.get("HOME", "")}
        templates = (*own, *self.project_hooks, *self.protected)
        return [*{expanded(t, each): None for t in templates for each in (environ, usual)}]

    @abstractmethod
    def plan(self, installation: Installation) -> Iterable[Change]:
        """Return the edits to make. Write nothing."""

    @abstractmethod
    def find(self, path: Path, event: str) -> InstalledHook | None:
        """Return our hook for an event in one of the scopes' files."""

    def advice(self, installation: Installation) -> Iterable[str]:
        """Return what the user must know or do after an install."""
        return ()

    def problems(self, scope: InstallScope, path: Path) -> Iterable[str]:
        """Return what keeps the client from running our hook in this file, for `doctor`."""
        return ()

    def is_expected_after_install(self, problem: str) -> bool:
        """Say whether one of `problems` is usual after an install, and is left to the user.

        `doctor` fails for it, as for any other. `setup` succeeds, and ends with the `advice`.
        """
        return False

    def times_run(self, hooks: Sequence[InstalledHook]) -> int:
        """Say how often the client runs our hook, where several scopes have it."""
        return len(hooks)


def expanded(template: str, environ: Mapping[str, str]) -> str:
    path = _VARIABLE.sub(lambda found: environ.get(found[1]) or found[2], template)
    return (environ.get("HOME") or str(Path.home())) + path[1:] if path.startswith("~/") else path
