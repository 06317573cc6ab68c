"""Our hook in a client's settings: finding it, planning its install, and the command it runs."""

import contextlib
import json
import os
import shutil
import sys
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import hookstead_launcher
from hookstead_launcher import fallback

from .._authoring.client_settings import Change, Installation, InstalledHook, InstallScope
from .._authoring.clients import ClientAdapter
from .._plugins.config import default_home
from .._values.errors import InvalidError, suggest
from .._values.requests import HookRequest, undecided

HTTP_HOOKS_PYTHON = "http-hooks-python"
"""A file in the home. It names the interpreter whose plugins are to answer the HTTP hooks."""


def find_client(clients: Mapping[str, ClientAdapter], name: str) -> ClientAdapter:
    if name not in clients:
        raise InvalidError(
            f"No plugin has an adapter for the client {name!r:.60}. {suggest(name, clients)} If it "
            "had one, install or enable that plugin again, or delete the hook from its settings."
        )
    return clients[name]


def installed_hooks(client: ClientAdapter) -> Iterator[tuple[InstallScope, Path, InstalledHook]]:
    """Yield our hook in each of a client's scopes that has it."""
    scopes: dict[Path | None, InstallScope] = {}
    for scope in typing.get_args(InstallScope):  # In the home, a project's file is the user's.
        scopes.setdefault(client.settings.path(scope), scope)
    for path, scope in scopes.items():
        if path and (hook := client.settings.find(path, client.protocol._call_event)):
            yield scope, path, hook


def installation_in(
    client: ClientAdapter, scope: InstallScope, root: Path = Path("/")
) -> Installation:
    """Return a scope's installation without our hook, which is what `uninstall` wants."""
    if (path := client.settings.path(scope, root)) is None:
        raise InvalidError(f"{client.title} has no {scope} scope. Use --scope user.")
    events = client.protocol.events
    return Installation(scope=scope, path=path, root=root, command=None, events=events)


def planned_changes(client: ClientAdapter, installation: Installation) -> list[Change]:
    """Return the edits of an installation, less those that would change nothing."""
    return [each for each in client.settings.plan(installation) if each.after != each.before]


def has_own_hook(
    client: ClientAdapter, request: HookRequest, environ: Mapping[str, str], *, was_called: bool
) -> bool:
    """Say whether a client that has sent a request to another's hook sends it to its own too.

    `was_called` says that the session has called its own hook before.
    """
    settings, protocol = client.settings, client.protocol
    if not (was_called or protocol.reloads_hooks):
        return False
    event = request.name if request.name in protocol.events else protocol._event_for(request.moment)
    # A project's file proves nothing: it may be untrusted, or have come with the repository.
    project = Path(request.cwd, settings.project) if settings.project and was_called else None
    paths: dict[InstallScope, Path | None] = {
        "user": settings.path("user", environ=environ),
        "managed": settings.path("managed"),
        "project": project,
    }
    for scope, path in paths.items():
        with contextlib.suppress(InvalidError):  # The client skips a file that cannot be read.
            is_installed = event and path and settings.find(path, event)
            if path and is_installed and not any(settings.problems(scope, path)):
                return True
    return False


def is_present(client: ClientAdapter) -> bool:
    """Say whether a client's program is on PATH, or its folder is in the user's home."""
    if shutil.which(client.program):
        return True
    file = Path(client.settings.path("user") or "")
    shared = {Path.home(), *Path.home().parents, Path.home() / ".config"}
    folders = [folder for folder in file.parents if folder not in shared]
    # Our file may be in a subfolder that the client does not make, such as `plugins`.
    named = [each for each in folders if each.name.lstrip(".") in (client.name, client.program)]
    own_folder = [] if file.parent in shared else [file.parent]
    return any(map(os.path.exists, [file, *own_folder, *named[:1]]))


def launcher_command(client: str) -> list[str]:
    """Return `hookstead hook CLIENT` in a form that skips `site`, most of Python's start."""
    folder = Path(hookstead_launcher.__file__).parent.parent
    code = "import sys; sys.path.append(sys.argv.pop(1)); import hookstead_launcher as h; h.main()"
    return [sys.executable, "-I", "-S", "-c", code, str(folder), "hook", client]


def hook_command(client: ClientAdapter, *, for_everyone: bool = False) -> list[str]:
    """Return the command that a client runs."""
    command = launcher_command(client.name)
    if os.environ.get("HOOKSTEAD_HOME") and not for_everyone:
        command += ["--home", str(default_home())]
    # Left out where the launcher has the same data: a client may distrust a command that changes.
    if (data := fallback_data(client)) != fallback.packaged(client.name):
        command += ["--fallback", json.dumps(data, separators=(",", ":"))]
    return command


def fallback_data(client: ClientAdapter) -> dict[str, Any]:
    """Return a client's replies for when there is no decision, as the launcher reads them."""
    protocol, replies = client.protocol, {}
    for event, moment in protocol.events.items():
        request = HookRequest(moment=moment, name=event, session=("",), cwd="/")
        choices = protocol.fallbacks(request, undecided(moment, fallback.NO_DECISION))
        replies[event] = [choice for choice in choices if choice != {}]
    return {
        "key": protocol.event_key,
        "call": protocol._event_for("call"),
        "observesUnless": protocol.tool_call_key,
        "replies": replies,
    }


def http_token_prefix(client: str) -> str:
    """Return how the name of the token in each of a client's settings files begins."""
    return f"{client}-http"
