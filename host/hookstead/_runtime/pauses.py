"""`hookstead pause`: plugins in shadow mode for a while, for every host that has this home."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from attrs import field, frozen

from .._plugins.config import system_config
from .._plugins.plugin_set import PluginSet
from .._plugins.saving import Fingerprint, fingerprint
from .._plugins.state_files import read_state
from .._values.allowances import is_plugin, plugin_of
from .._values.convert import compact
from .._values.durations import parse_duration
from .._values.errors import InvalidError, NotFoundError, suggest
from ..files import write_atomically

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

    def begin(self, plugins: PluginSet, names: Sequence[str], duration: str, by: str) -> None:
        """Pause some of `plugins`, or with no names all that can be. It holds in every project."""
        seconds = parse_duration(duration)
        if seconds is None or not 0 < seconds <= MAX_SECONDS:
            raise InvalidError(
                f"{duration!r:.60} is no length for a pause. Give one of up to 24h, such as 10m. "
                "To switch a plugin off for good, use `hookstead plugins disable`."
            )
        for name in names:
            _check_name(name, plugins)
        paused = self.current() | dict.fromkeys(names or [ALL], Pause(time.time() + seconds, by))
        write_atomically(Path(self._path), json.dumps(compact.unstructure(PauseFile(paused))))

    def end(self) -> bool:
        """End every pause. Return false if there was none."""
        was_paused = bool(self.current())
        Path(self._path).unlink(missing_ok=True)
        return was_paused

    def covers(self, plugins: PluginSet, source: str) -> bool:
        """Whether a plugin's answers are not to be enforced now."""
        paused, name = self.current(), plugin_of(source)
        if not paused or not is_plugin(source) or name in plugins.required:
            return False
        return name in paused or (ALL in paused and name not in masking_plugins(plugins))

    def still_on(self, plugins: PluginSet) -> list[str]:
        """Name what goes on deciding, with the reason where there is one."""
        notes = dict.fromkeys(masking_plugins(plugins), " (name it to pause it)")
        notes |= dict.fromkeys(plugins.failed, " (it has failed)")
        notes |= dict.fromkeys(plugins.required, " (required)")
        names = [
            each.name + notes.get(each.name, "")
            for each in plugins.plugins
            if each.deciding_points
            and (each.name in plugins.failed or not self.covers(plugins, each.name))
        ]
        return names + ["the central daemon"] * bool(plugins.options.central)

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


def _check_name(name: str, plugins: PluginSet) -> None:
    found = {each.name: each for each in plugins.plugins if each.status != "inactive"}
    deciding = [each.name for each in found.values() if each.deciding_points]
    if name in plugins.required:
        raise InvalidError(
            f"{system_config()} requires {name!r} or its rules, so it cannot be paused."
        )
    if name not in found:
        raise NotFoundError(
            f"No plugin {name!r:.60} is on in this folder. {suggest(name, deciding)}"
        )
    if found[name].status == "failed":
        raise InvalidError(
            f"A pause lifts no failure. {found[name].problem} To switch it off, run "
            f"`hookstead plugins disable {name}`."
        )
    if name not in deciding:
        raise InvalidError(
            f"The plugin {name!r} gives no answers to pause. {suggest('', deciding)}"
        )


def masking_plugins(plugins: PluginSet) -> list[str]:
    """A leaked secret cannot be taken back, so these are paused only by name."""
    return [each.name for each in plugins.plugins if each.registered.get("register_masks")]


def clock_time(seconds: float) -> str:
    return time.strftime("%a %H:%M:%S", time.localtime(seconds))


def _listed(names: Iterable[str]) -> str:
    every = "all plugins that are not required and mask no secrets"
    return ", ".join(every if name == ALL else name for name in names)
