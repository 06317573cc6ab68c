"""Installing `extension.js` where Pi loads it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from hookstead import InvalidError
from hookstead.adapters import Change, ClientSettings, Installation, InstalledHook, InstallScope
from hookstead.files import read_text

from ._loading import is_trusted, obstacles

_BANNER = "// Written by `hookstead install pi`"
_UNTRUSTED = (
    "Pi loads a project's extensions only once you trust it, and `pi -p` skips them in silence. "
    "Start `pi` here, and trust the folder when it asks, or with /trust."
)


class PiSettings(ClientSettings):
    """Our hook is a file of its own, in a folder of Pi's extensions."""

    def plan(self, installation: Installation) -> Iterator[Change]:
        path, command = installation.path, installation.command
        before = read_text(path)
        if before and not before.startswith(_BANNER):
            raise InvalidError(
                f"{path} was not written by hookstead, and was left untouched. Move it."
            )
        source = read_text(Path(__file__).with_name("extension.js"))
        yield Change(
            path, before, source.replace("__COMMAND__", json.dumps(command)) if command else ""
        )

    def find(self, path: Path, event: str) -> InstalledHook | None:
        found = re.search(r"^const COMMAND = (\[.*\]);$", read_text(path), re.MULTILINE)
        try:
            return InstalledHook(command=json.loads(found[1])) if found else None
        except ValueError:
            raise InvalidError(f"{path} is damaged. Run `hookstead install pi` again.") from None

    def advice(self, installation: Installation) -> Iterator[str]:
        return self.problems(installation.scope, installation.path)

    def problems(self, scope: InstallScope, path: Path) -> Iterator[str]:
        yield from obstacles(path, project=Path.cwd())
        agent_folder = Path(self.path("user") or "").parents[1]
        if scope == "project" and not is_trusted(path.parents[2], agent_folder):
            yield _UNTRUSTED

    def is_expected_after_install(self, problem: str) -> bool:
        return problem == _UNTRUSTED
