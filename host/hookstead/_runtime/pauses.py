"""`hookstead pause`: plugins in shadow mode for a while, for every host that has this home."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from attrs import field, frozen

from .._plugins.plugin_set import PluginSet
from .._plugins.saving import Fingerprint, fingerprint
from .._plugins.state_files import read_state
from .._values.allowances import is_plugin, plugin_of

PAUSE_FILE = "pause.json"
MAX_SECONDS = 86_400
ALL = "*"


@frozen
class Pause:
    until: float
    by: str


@frozen
class PauseFile:
    plugins: Mapping[str, Pause] = field(factory=dict)
    """By name, or under `ALL`."""


class Pauses:
    """Reads the file again whenever it has changed. A damaged one pauses nothing."""

    def __init__(self, home: Path | None) -> None:
        self._path = str(home / PAUSE_FILE) if home else ""
        self._read: tuple[Fingerprint, PauseFile] = None, PauseFile()

    def current(self) -> dict[str, Pause]:
        if (version := fingerprint(self._path)) != self._read[0]:
            self._read = version, read_state(Path(self._path), PauseFile) or PauseFile()
        pauses = self._read[1].plugins.items()
        return {name: each for name, each in pauses if 0 < each.until - time.time() <= MAX_SECONDS}

    def covers(self, plugins: PluginSet, source: str) -> bool:
        """Whether a plugin's answers are not to be enforced now."""
        paused, name = self.current(), plugin_of(source)
        if not paused or not is_plugin(source) or name in plugins.required:
            return False
        return name in paused or (ALL in paused and name not in masking_plugins(plugins))

    def notices(self) -> list[str]:
        """Say what is paused, in words that stay the same while it lasts."""
        names: dict[Pause, list[str]] = {}
        for name, pause in self.current().items():
            names.setdefault(pause, []).append(name)
        return [
            f"Paused by {pause.by} until {clock_time(pause.until)}: {_listed(paused)}. Their "
            "answers are recorded, but not enforced. `hookstead resume` ends that now."
            for pause, paused in names.items()
        ]


def masking_plugins(plugins: PluginSet) -> list[str]:
    """A leaked secret cannot be taken back, so these are paused only by name."""
    return [each.name for each in plugins.plugins if each.registered.get("register_masks")]


def clock_time(seconds: float) -> str:
    return time.strftime("%a %H:%M:%S", time.localtime(seconds))


def _listed(names: Iterable[str]) -> str:
    every = "all plugins that are not required and mask no secrets"
    return ", ".join(every if name == ALL else name for name in names)
