"""Installing `plugin.js` where OpenCode loads it."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from hookstead import InvalidError
from hookstead.adapters import Change, ClientSettings, Installation, InstalledHook, JsonFile
from hookstead.files import read_text

_BANNER = "// Written by `hookstead install opencode`"

# Loads the installed plugin as OpenCode would, and calls its hook with the payload on stdin.
_NODE_PROBE = """
const { readFileSync } = require("node:fs");
const payload = JSON.parse(readFileSync(0, "utf8"));
import("data:text/javascript," + encodeURIComponent(readFileSync(process.argv[1], "utf8")))
  .then((module) => module.Hookstead({ client: {}, directory: payload.directory }))
  .then((hooks) => hooks[payload.hook](payload.input, payload.output))
  .catch((error) => console.log(error.message));
"""


class OpenCodeSettings(ClientSettings):
    """Our hook is a file of its own, in a folder of OpenCode's plugins."""

    def plan(self, installation: Installation) -> Iterator[Change]:
        path, command = installation.path, installation.command
        before = read_text(path)
        if before and not before.startswith(_BANNER):
            raise InvalidError(
                f"{path} was not written by hookstead, and was left untouched. Move it."
            )
        source = Path(__file__).with_name("plugin.js").read_text()
        yield Change(
            path, before, source.replace("__COMMAND__", json.dumps(command)) if command else ""
        )
        if installation.scope == "managed":
            yield _listed(path, installation.root, is_wanted=bool(command))

    def find(self, path: Path, event: str) -> InstalledHook | None:
        command = re.search(r"^const COMMAND = (.*);$", read_text(path), re.MULTILINE)
        if command is None:
            return None
        if node := shutil.which("node"):
            return InstalledHook(command=(node, "-e", _NODE_PROBE, str(path)))
        try:
            return InstalledHook(command=json.loads(command[1]))
        except ValueError:
            advice = "Run `hookstead install opencode` again."
            raise InvalidError(f"{path} is damaged. {advice}") from None

    def times_run(self, hooks: Sequence[InstalledHook]) -> int:
        return 1  # A second copy of the plugin sees the first, and does nothing.


def _listed(plugin: Path, root: Path, *, is_wanted: bool) -> Change:
    """OpenCode does not look in its managed folder, so the managed config must name the plugin."""
    file = JsonFile(plugin.with_name("opencode.json"), allows_comments=True)
    url, plugins = (Path("/") / plugin.relative_to(root)).as_uri(), file.value.get("plugin", [])
    if not isinstance(plugins, list):
        raise file.error("has a `plugin` that is not a list")
    if is_wanted and url not in plugins:
        if "plugin" not in file.value:
            file.add([], [], "plugin")
        file.add(["plugin"], url)
    elif url in plugins and not is_wanted:
        file.remove(["plugin", plugins.index(url)] if len(plugins) > 1 else ["plugin"])
    return file.change()
