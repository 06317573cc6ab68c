"""What the home remembers of its deciding plugins, so that none fails or goes in silence."""

import contextlib
import shlex
import sys
import time
from collections.abc import Collection
from pathlib import Path

from attrs import evolve, frozen

from .._hooks.hook import Hook
from .._hooks.points import POINTS
from .._values.answers import FAILURE_RULE, Deny
from .._values.outcomes import Failure
from .config import system_config
from .plugin import MASKS, Plugin
from .saving import CHANGE_SECONDS, fingerprint, seconds_since_change
from .state_files import read_state, write_state

FOLDER = "deciding"

_CALL = "tool.execute.before"
_REVIEWS = (
    *("turn.before", "step.after", "turn.after", "tool.execute.after"),
    *("message.create.before", "messages.filter", "history.prefilter"),
)
"""The points at which a plugin reviews a prompt, a result or an answer."""


@frozen(kw_only=True)
class Note:
    """One plugin, as it last loaded. In format 1 its file is empty."""

    name: str = ""
    duties: tuple[str, ...] = ()
    """Its deciding points, `masks` if it has any, and other plugins' deciding hooks."""
    places: tuple[str, ...] = ()
    """The files and folders that make it active everywhere. Empty if only a project or app does."""
    environments: tuple[str, ...] = ()
    """For an installed package: the Python environments that have it."""
    excused: tuple[str, ...] = ()
    """The environments that the person has confirmed to be without the package."""
    missing_since: float | None = None

    @property
    def is_expected(self) -> bool:
        return bool(self.places) and sys.prefix not in self.excused

    @property
    def is_from_config(self) -> bool:
        return all(place.endswith(".toml") for place in self.places)

    @property
    def other_environments(self) -> tuple[str, ...]:
        return tuple(each for each in self.environments if each != sys.prefix and fingerprint(each))

    @property
    def is_of_another_environment(self) -> bool:
        return sys.prefix not in self.environments and bool(self.other_environments)

    def also_in(self, site: str) -> "Note":
        """Return the note for a package that this environment has too."""
        return Note(
            places=tuple(sorted({site, *filter(fingerprint, self.places)})),
            environments=tuple(sorted({sys.prefix, *self.other_environments})),
            excused=tuple(each for each in self.excused if each != sys.prefix),
        )

    @property
    def emptied(self) -> str | None:
        """One of `places` that has just been emptied, as at the start of a save."""
        if self.environments:
            return None
        for place in self.places:
            found = fingerprint(place)
            if found and found[1] == 0 and seconds_since_change(place) < CHANGE_SECONDS:
                return place
        return None

    @property
    def gone_notice(self) -> str:
        state = "is gone, and no longer protects anything. Put it back"
        if self.is_from_config:
            state = f"is gone from {self.places[-1]}, with its rules. Put it back"
        elif self.is_of_another_environment:
            state = (
                f"is installed in {self.other_environments[0]}, so it does not protect the hooks "
                f"that run from {sys.prefix}. Install it there too"
            )
        return f"Plugin {self.name!r} {state}, or confirm that with `{self._forget_command}`."

    @property
    def changing_notice(self) -> str:
        what = f"{self.emptied} is empty" if self.emptied else "Its package is missing"
        return (
            f"{what}, perhaps for a moment. If it is gone for good, run `{self._forget_command}`."
        )

    @property
    def _forget_command(self) -> str:
        return shlex.join(["hookstead", "plugins", "forget", self.name])


class Notes:
    """The notes in one home, by plugin. Unless it `remembers`, it writes none."""

    def __init__(self, home: Path, *, remembers: bool = True) -> None:
        self._home, self._remembers = home, remembers
        self.all: dict[str, Note] = {}
        for path in (home / FOLDER).glob("[!.]*"):
            note = read_state(path, Note) or Note(name=path.name)
            self.all[note.name] = note

    def keep(self, note: Note) -> None:
        if self._remembers and note != self.all.get(note.name):
            write_state(note_path(self._home, note.name), note)

    def forget(self, name: str) -> None:
        if self._remembers and name in self.all:
            with contextlib.suppress(OSError):
                note_path(self._home, name).unlink()

    def confirm_gone(self, name: str) -> None:
        """Another environment that has the package would note it again, so excuse this one."""
        note = self.all.get(name)
        if note and (others := note.other_environments):
            excused = (*note.excused, sys.prefix)
            self.keep(evolve(note, environments=others, excused=excused, missing_since=None))
        else:
            self.forget(name)

    def change_ends(self, note: Note) -> float:
        """Return when a missing plugin counts as gone. Later installs must not move that time."""
        since = note.missing_since or time.time() - min(map(seconds_since_change, note.places))
        self.keep(evolve(note, missing_since=since))
        return since + CHANGE_SECONDS


def note_path(home: Path, name: str) -> Path:
    return home / FOLDER / name.replace("/", "_")


def fail_closed(plugin: Plugin, duties: Collection[str]) -> None:
    """Have a plugin that cannot load deny calls, and withhold what it would have reviewed."""
    advice = f"Fix it, or run `hookstead plugins disable {plugin.name}`."
    if plugin.policy.required:
        advice = f"{system_config()} requires it, so ask an administrator to fix it."
    start = f"Plugin {plugin.name!r} could not load"
    reason = f"{start}, so tool calls are denied.\n{plugin.error}\n{advice}"
    _answer(plugin, _CALL, Deny(reason, rule=FAILURE_RULE))
    for point in _REVIEWS:
        if point in duties:
            _answer(plugin, point, Failure(f"{start}: {plugin.error}\n{advice}"))
    plugin.lacks_masks = MASKS in duties


def fail_set_aside(plugin: Plugin, duties: Collection[str]) -> None:
    """Have a plugin that was set aside fail at each of its own points, and at no other."""
    decides_through_another = any(each not in POINTS and each != MASKS for each in duties)
    for point in POINTS:
        if point in duties or (point == _CALL and decides_through_another):
            _answer(plugin, point, Failure(plugin.problem))
    plugin.lacks_masks = MASKS in duties


def _answer(plugin: Plugin, point: str, answer: Deny | Failure) -> None:
    async def give() -> Deny | Failure:
        return answer

    policy = plugin.policy
    shadow, fail_open = policy.mode == "shadow", policy.on_error == "open"
    hook = Hook(plugin=plugin.name, function=give, shadow=shadow, fail_open=fail_open)
    plugin.hooks[point] = [hook]
