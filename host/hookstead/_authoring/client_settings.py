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
"""The values of `hookstead install --scope`."""

_VARIABLE = re.compile(r"\$\{(\w+):-([^}]*)\}")


@frozen
class Change:
    """A planned edit of one file."""

    path: Path
    """The file to edit."""
    before: str
    """The file's text as it is. Empty if the file does not exist."""
    after: str
    """The file's new text. Empty if the file is to be deleted."""


@frozen(kw_only=True)
class InstalledHook:
    """How a client reaches hookstead's hook: by a command, or else at a URL."""

    command: Sequence[str] = ()
    """The command, which reads a payload on stdin."""
    url: str | None = None
    """The address of a hook over HTTP."""
    token: str | None = field(default=None, repr=False)
    """The bearer token for `url`."""


@frozen(kw_only=True)
class Installation:
    """What `hookstead install` or `uninstall` asks of `ClientSettings.plan`."""

    scope: InstallScope
    """The value of `--scope`."""
    path: Path
    """The settings file for that scope."""
    root: Path
    """The folder that stands for `/` in the managed scope."""
    command: Sequence[str] | None
    """The command that the client is to run as its hook. `None` to uninstall."""
    events: Mapping[str, Moment]
    """The events to install the hook for, with their moments."""
    http: InstalledHook | None = None
    """With `--http`, the URL and the token to use in place of the command."""
    watch: Sequence[str] = ()
    """The values of `--watch`: the files whose changes the client is to report."""
    has_plugin_command: Callable[[str], bool] = lambda name: False
    """Says whether some plugin registers the `/command` of this name."""


@frozen(kw_only=True)
class ClientSettings(ABC):
    """A client's settings files, and how hookstead's hook is installed in them.

    Subclass it for a format that `JsonSettings` does not fit. A path may start with `~` or with
    `${VARIABLE:-DEFAULT}`, and any other relative path is in the project. The guard plugin keeps
    agents from changing all the files named here, and from using the bypass flags and variables.
    """

    user: str
    """The file that holds the hook for `--scope user`."""
    project: str | None = None
    """The file for `--scope project`, if the client has one."""
    managed: str | None = None
    """The file for `--scope managed`, if the client has one."""
    project_hooks: Sequence[str] = ()
    """The files and folders with a project's own hooks, which `hookstead trust` then covers. List
    one only if a plugin runs it: adding one ends the trust in every project that has it."""
    hook_keys: Sequence[str] = ()
    """If those files are JSON settings that the client rewrites, the top-level keys that trust
    covers. List every key that can start, stop or alter a hook. By default, the whole file counts.
    """
    protected: Sequence[str] = ()
    """Further files and folders through which an agent could switch hooks off."""
    bypass_flags: Sequence[str] = ()
    """The flags with which the client starts without the hook."""
    bypass_variables: Sequence[str] = ()
    """The environment variables with which the client starts without the hook."""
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
        """Return the file for a scope, or `None`. `root` stands for `/` in the managed scope."""
        if scope == "managed":
            return root / self.managed.lstrip("/") if self.managed else None
        template = self.user if scope == "user" else self.project
        return Path(expand_path(template, environ)).absolute() if template else None

    def protected_paths(self, environ: Mapping[str, str]) -> list[str]:
        """Return every path that these settings name, both under `environ` and by default."""
        own = filter(None, (self.user, self.project, self.managed))
        usual = {"HOME": environ.get("HOME", "")}
        templates = (*own, *self.project_hooks, *self.protected)
        paths = (expand_path(template, each) for template in templates for each in (environ, usual))
        return list(dict.fromkeys(paths))

    @abstractmethod
    def plan(self, installation: Installation) -> Iterable[Change]:
        """Return the edits that install or uninstall the hook. It must write nothing."""

    @abstractmethod
    def find(self, path: Path, event: str) -> InstalledHook | None:
        """Return hookstead's hook for an event, if this settings file has it."""

    def advice(self, installation: Installation) -> Iterable[str]:
        """Return lines for `install` and `setup` to show: what the user must know or do next."""
        return ()

    def problems(self, scope: InstallScope, path: Path) -> Iterable[str]:
        """Return lines for `doctor`: what keeps the client from running the hook in this file."""
        return ()

    def is_expected_after_install(self, problem: str) -> bool:
        """Say whether one of `problems` is usual after an install, and is left to the user.

        `doctor` fails for it, as for any other. `setup` succeeds, and ends with the `advice`.
        """
        return False

    def times_run(self, hooks: Sequence[InstalledHook]) -> int:
        """Say how many times the client runs the hook for one event, if several scopes have it."""
        return len(hooks)


def expand_path(template: str, environ: Mapping[str, str]) -> str:
    """Fill in each `${VARIABLE:-DEFAULT}` and a leading `~/`."""
    path = _VARIABLE.sub(lambda found: environ.get(found[1]) or found[2], template)
    return (environ.get("HOME") or str(Path.home())) + path[1:] if path.startswith("~/") else path
