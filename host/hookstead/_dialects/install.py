"""Putting our hook into a client's settings, and taking it out. Plans here write nothing."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from attrs import frozen

import hookstead_launcher

from .._plugins.config import default_home
from .._values.errors import InvalidError
from .._values.files import decode, read_bytes
from . import claude_code, codex
from .json_text import JsonText

Scope = Literal["user", "project", "managed"]
SCOPES: tuple[Scope, ...] = ("user", "project", "managed")
Handler = Mapping[str, Any]

HTTP_HOOK_TOKEN = "claude-code-http"
"""How the name of each settings file's own token begins."""
FORWARDED = {"X-Hookstead-Path": "PATH", "X-Hookstead-Virtual-Env": "VIRTUAL_ENV"}
PLUGIN_BANNER = "// Written by `hookstead install opencode`"

_END_TIMEOUT = 3
"""Codex allows no more at a session's end."""

_NEW_FILE = "{}\n\n"
"""The blank line tells a file that we made, and may remove, from a user's empty one."""


@frozen
class Change:
    path: Path
    before: str
    after: str
    """Empty for a file that is to go."""


def hook_command(client: str, *, for_everyone: bool = False) -> list[str]:
    """Return the command that a client runs. It skips `site`, which is most of Python's start."""
    folder = Path(hookstead_launcher.__file__).parent.parent
    code = "import sys; sys.path.append(sys.argv.pop(1)); import hookstead_launcher as h; h.main()"
    command = [sys.executable, "-I", "-S", "-c", code, str(folder), "hook", client]
    if os.environ.get("HOOKSTEAD_HOME") and not for_everyone:
        command += ["--home", str(default_home())]
    return command


def is_ours(handler: Any) -> bool:
    if not isinstance(handler, dict):
        return False
    if isinstance(headers := handler.get("headers"), dict):
        return headers.keys() >= FORWARDED.keys()
    by_hand = (f"hookstead hook {name}" for name in hookstead_launcher.CLIENTS)
    return any(mark in str(handler.get("command")) for mark in ("hookstead_launcher", *by_hand))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def settings_path(client: str, scope: Scope, root: Path = Path("/")) -> Path:
    """Return the file that holds our hook. `root` stands for `/` in the managed scope."""
    is_mac, user = sys.platform == "darwin", Path.home()
    system = root / ("Library/Application Support" if is_mac else "etc")
    places = {
        "claude-code": (
            _folder("CLAUDE_CONFIG_DIR", user / ".claude") / "settings.json",
            # The command holds this machine's paths, so it goes in the file that is not shared.
            Path.cwd() / ".claude/settings.local.json",
            system
            / ("ClaudeCode" if is_mac else "claude-code")
            / "managed-settings.d/hookstead.json",
        ),
        "codex": (
            _folder("CODEX_HOME", user / ".codex") / "hooks.json",
            Path.cwd() / ".codex/hooks.json",
            root / "etc/codex/hooks.json",
        ),
        "opencode": (
            _folder("XDG_CONFIG_HOME", user / ".config") / "opencode/plugins/hookstead.js",
            Path.cwd() / ".opencode/plugins/hookstead.js",
            system / "opencode/hookstead.js",
        ),
    }
    return places[client][SCOPES.index(scope)]


def wanted_groups(
    client: str,
    command: list[str],
    *,
    http: tuple[str, str] | None = None,
    watch: tuple[str, ...] = (),
    worktrees: bool = False,
) -> dict[str, dict[str, Any]]:
    """Return our group of handlers for each event. `http` is a daemon's URL and a token for it."""
    events = claude_code.EVENTS if client == "claude-code" else codex.EVENTS
    groups: dict[str, dict[str, Any]] = {}
    for event in (*events, *["WorktreeCreate"] * worktrees):
        handler: dict[str, Any] = {"type": "command", "command": shlex.join(command)}
        # Claude Code never sends a start over HTTP, and that command also starts the daemon.
        if http and event not in ("SessionStart", "WorktreeCreate"):
            headers = {header: f"${name}" for header, name in FORWARDED.items()}
            handler = {"type": "http", "url": f"{http[0]}/hooks/{client}"}
            handler["headers"] = {"Authorization": f"Bearer {http[1]}", **headers}
            handler["allowedEnvVars"] = list(FORWARDED.values())
        handler["timeout"] = (
            _END_TIMEOUT
            if event in ("SessionEnd", "Interrupt")
            else hookstead_launcher.CLIENT_TIMEOUT
        )
        matcher = {"matcher": "|".join(watch)} if watch and event == "FileChanged" else {}
        groups[event] = {**matcher, "hooks": [handler]}
    return groups


def read_settings(path: Path, *, allows_comments: bool = False) -> tuple[str, JsonText]:
    content = read_bytes(path)
    try:
        before = content.decode()
        text = before.removeprefix("\ufeff")
        document = JsonText(text if text.strip() else _NEW_FILE)
        if not allows_comments:  # The client would skip the whole file, and our hook with it.
            json.loads(document.text)
    except (ValueError, RecursionError) as error:
        raise _untouched(path, f"is not valid JSON: {error}") from None
    if not isinstance(document.value, dict):
        raise _untouched(path, "does not hold a JSON object")
    return before, document


def _untouched(path: Path, cause: str) -> InvalidError:
    return InvalidError(f"{path} {cause}. It was left untouched; fix it, and try again.")


def _change(path: Path, before: str, document: JsonText, untouched: str) -> Change:
    if document.text == untouched:
        return Change(path, before, before)
    if document.text == _NEW_FILE and not path.is_symlink():
        return Change(path, before, "")
    return Change(path, before, "\ufeff" * before.startswith("\ufeff") + document.text)


def our_handlers(settings: Mapping[str, Any]) -> Iterator[tuple[str, int, int, Handler]]:
    """Yield the event, the group's index and the handler's, for each handler of ours."""
    hooks = settings.get("hooks")
    for event, groups in hooks.items() if isinstance(hooks, dict) else ():
        for group_index, group in enumerate(groups if isinstance(groups, list) else ()):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for index, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if is_ours(handler):
                    yield event, group_index, index, handler


def plan_hooks(path: Path, wanted: Mapping[str, dict[str, Any]]) -> Change:
    """Make a hooks file hold exactly these groups of ours.

    Ours go last and are updated in place, since Codex's trust in a hook depends on its position.
    """
    before, document = read_settings(path)
    untouched, hooks = document.text, document.value.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(e, []), list) for e in wanted):
        raise _untouched(path, "has a `hooks` that is not an object of lists")

    missing = dict(wanted)
    for event, group, index, _ in reversed(list(our_handlers(document.value))):
        location: list[str | int] = ["hooks", event, group, "hooks", index]
        is_alone = len(document.value["hooks"][event][group]["hooks"]) == 1
        if event in missing:
            ours = missing.pop(event)
            document.replace(*((location[:3], ours) if is_alone else (location, ours["hooks"][0])))
        elif not is_alone:
            document.remove(location)
        elif len(document.value["hooks"][event]) > 1:
            document.remove(location[:3])
        else:
            document.remove(
                location[:2] if len(document.value["hooks"]) > 1 or missing else ["hooks"]
            )

    for event, ours in missing.items():
        if "hooks" not in document.value:
            document.add([], {}, "hooks")
        if event not in document.value["hooks"]:
            document.add(["hooks"], [], event)
        document.add(["hooks", event], ours)
    return _change(path, before, document, untouched)


def plan_plugin(path: Path, command: list[str] | None) -> Change:
    before = decode(read_bytes(path), path)
    if before and not before.startswith(PLUGIN_BANNER):
        raise InvalidError(f"{path} was not written by hookstead, and was left untouched. Move it.")
    source = resources.files("hookstead._dialects").joinpath("opencode.js").read_text()
    return Change(
        path, before, source.replace("__COMMAND__", json.dumps(command)) if command else ""
    )


def plan_managed_listing(plugin: Path, root: Path, *, listed: bool) -> Change:
    """OpenCode does not look in its managed folder, so the managed config must name the plugin."""
    path, url = plugin.with_name("opencode.json"), (Path("/") / plugin.relative_to(root)).as_uri()
    before, document = read_settings(path, allows_comments=True)
    untouched, plugins = document.text, document.value.get("plugin", [])
    if not isinstance(plugins, list):
        raise _untouched(path, "has a `plugin` that is not a list")
    if listed and url not in plugins:
        if "plugin" not in document.value:
            document.add([], [], "plugin")
        document.add(["plugin"], url)
    elif url in plugins and not listed:
        document.remove(["plugin", plugins.index(url)] if len(plugins) > 1 else ["plugin"])
    return _change(path, before, document, untouched)


def codex_config() -> Path:
    return settings_path("codex", "user").with_name("config.toml")


def plan_codex_feature() -> Change:
    """Hooks are on by default, so the flag is touched only where it has been switched off."""
    import tomlkit

    path = codex_config()
    before = decode(read_bytes(path), path)
    try:
        document = tomlkit.parse(before)
    except ValueError as error:
        raise _untouched(path, f"is not valid TOML: {error}") from None
    features = document.get("features")
    for flag in ("hooks", "codex_hooks") if isinstance(features, dict) else ():
        if features and features.get(flag) is False:
            features[flag] = True
    return Change(path, before, tomlkit.dumps(document))
