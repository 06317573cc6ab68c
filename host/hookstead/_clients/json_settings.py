"""Installing our hook in a JSON file of the form `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from hookstead_launcher import CLIENT_TIMEOUT

from .._authoring.client_settings import Change, ClientSettings, Installation, InstalledHook
from .json_file import JsonFile

FORWARDED = {"X-Hookstead-Path": "PATH", "X-Hookstead-Virtual-Env": "VIRTUAL_ENV"}
"""The headers in which a hook over HTTP sends the caller's variables."""

_FAIL_CLOSED = (
    "/bin/sh",
    "-c",
    '"$@" || { echo "hookstead cannot start. Try again. If it was removed, delete its hooks from '
    'the settings of this client." >&2; exit 2; }',
    "-",
)

_OUR_COMMAND = re.compile(r"hookstead_launcher|hookstead hook \w")
_END_TIMEOUT = 3
"""Some clients allow no more at a session's end."""


def fail_closed(command: Iterable[str]) -> list[str]:
    """Return a command that exits with 2 if this one fails, as while hookstead is reinstalled.

    Most clients refuse a call only for that status.
    """
    return [*_FAIL_CLOSED, *command]


class JsonSettings(ClientSettings):
    """Edits a JSON file of the form `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`.

    It keeps all else that is in the file. It wraps the command for a call, a prompt or a result, so
    that it exits with 2 if hookstead cannot start. Override `group` where a client's entries
    differ, as in `{"matcher": "*", **super().group(installation, event)}`.
    """

    allows_comments = False
    """Whether the client reads a file that has comments."""

    def group(self, installation: Installation, event: str) -> dict[str, Any] | None:
        """Return hookstead's item in an event's list, or `None` to leave the event out."""
        command = [*(installation.command or ())]
        if installation.events[event] in ("call", "prompt", "result"):
            command = fail_closed(command)
        handler: dict[str, Any] = {"type": "command", "command": shlex.join(command)}
        if http := installation.http:
            headers = {header: f"${name}" for header, name in FORWARDED.items()}
            handler = {"type": "http", "url": http.url}
            handler["headers"] = {"Authorization": f"Bearer {http.token}", **headers}
            handler["allowedEnvVars"] = list(FORWARDED.values())
        is_ending = installation.events[event] in ("end", "interrupt")
        return {"hooks": [handler | {"timeout": _END_TIMEOUT if is_ending else CLIENT_TIMEOUT}]}

    def plan(self, installation: Installation) -> Iterable[Change]:
        """Return the edit that installs or uninstalls the hook.

        A new hook goes last and an old one is updated in place, since a client may trust a hook by
        its position.
        """
        events = installation.events if installation.command else ()
        missing = {event: group for event in events if (group := self.group(installation, event))}
        file = JsonFile(installation.path, allows_comments=self.allows_comments)
        hooks = file.value.get("hooks", {})
        if not isinstance(hooks, dict) or not all(
            isinstance(hooks.get(e, []), list) for e in missing
        ):
            raise file.error("has a `hooks` that is not an object of lists")

        unwrapped = None if installation.http else shlex.join(installation.command or ())
        for event, group, index, old in reversed(list(self.handlers(file))):
            hooks, at_group = file.value["hooks"], ("hooks", event, group)
            at_handler = (*at_group, "hooks", index)
            is_alone = len(hooks[event][group]["hooks"]) == 1
            if ours := missing.pop(event, None):
                if unwrapped and old.get("command") == unwrapped:
                    # Keep an earlier version's form: a client may distrust a command that changes.
                    ours["hooks"][0]["command"] = old["command"]
                if is_alone:
                    file.replace(at_group, ours)
                else:
                    file.replace(at_handler, ours["hooks"][0])
            elif not is_alone:
                file.remove(at_handler)
            elif len(hooks[event]) > 1:
                file.remove(at_group)
            elif len(hooks) > 1 or missing:
                file.remove(["hooks", event])
            else:
                file.remove(["hooks"])

        for event, ours in missing.items():
            if "hooks" not in file.value:
                file.add([], {}, "hooks")
            if event not in file.value["hooks"]:
                file.add(["hooks"], [], event)
            file.add(["hooks", event], ours)
        return [file.change()]

    def find(self, path: Path, event: str) -> InstalledHook | None:
        file = JsonFile(path, allows_comments=self.allows_comments)
        for found, _, _, handler in self.handlers(file):
            if found == event and "headers" in handler:
                token = str(handler["headers"].get("Authorization")).removeprefix("Bearer ")
                return InstalledHook(url=handler.get("url"), token=token)
            if found == event:
                return InstalledHook(command=("sh", "-c", handler["command"]))
        return None

    def handlers(self, file: JsonFile) -> Iterator[tuple[str, int, int, Mapping[str, Any]]]:
        """Yield each of hookstead's handlers as `(event, group index, handler index, handler)`."""
        hooks = file.value.get("hooks")
        for event, groups in hooks.items() if isinstance(hooks, dict) else ():
            for group_index, group in enumerate(groups if isinstance(groups, list) else ()):
                handlers = group.get("hooks") if isinstance(group, dict) else None
                for index, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                    if isinstance(handler, dict) and _is_ours(handler):
                        yield event, group_index, index, handler


def _is_ours(handler: Mapping[str, Any]) -> bool:
    if "headers" in handler:
        headers = handler["headers"]
        return isinstance(headers, dict) and headers.keys() >= FORWARDED.keys()
    return bool(_OUR_COMMAND.search(str(handler.get("command"))))
