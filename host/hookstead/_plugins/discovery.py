"""Finding plugins, and importing them without letting one harm the rest."""

import contextlib
import functools
import importlib.util
import queue
import re
import sys
import threading
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import frozen

from .._hooks.interrupts import interrupt
from .._hooks.points import BY_FUNCTION
from .._values.errors import HooksteadError, describe
from .._values.ids import digest
from .plugin import MASKS
from .set_aside import package_files

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")

# The first-party plugins that hold no policy. The others wait for their table in config.
_ALWAYS_ON = re.compile("anthropic|openai|pydantic-ai|scripted|tools|client-.+")


@frozen(kw_only=True)
class Candidate:
    """A plugin that has been found, but not yet imported."""

    name: str
    origin: str
    load: Callable[[], Any]
    source: Callable[[], bytes] = bytes
    places: Callable[[], tuple[str, ...]] = tuple
    """Gives the files and folders that have its code, the most particular first."""
    site: str = ""
    """The folder that its package is installed in."""
    version: str | None = None
    opt_in: bool = False
    built_in: bool = False
    is_package: bool = False
    """Python imports it only once. Any other plugin's code runs at each `load`."""


def installed() -> list[Candidate]:
    from importlib.metadata import entry_points

    @functools.cache
    def identify(package: Any) -> tuple[str, str | None]:
        metadata = package.metadata if package else {}
        return metadata.get("Name", "an unknown package"), metadata.get("Version")

    found: dict[str, Candidate] = {}
    for entry in sorted(entry_points(group="hookstead"), key=lambda e: (e.name, e.value)):
        package, version = identify(entry.dist)
        ours = package == "hookstead"
        load, source = entry.load, functools.partial(_source_of, entry)
        if twin := found.get(entry.name):
            load = functools.partial(_refuse, f"{twin.origin} and {package} both have that name.")
            source = functools.partial(_source_of, entry, twin.source())
        found[entry.name] = Candidate(
            name=entry.name,
            origin=package,
            version=version,
            load=load,
            source=source,
            places=functools.partial(_places_of, entry),
            site=str(entry.dist.locate_file("")) if entry.dist else "",
            opt_in=ours and not twin and not _ALWAYS_ON.fullmatch(entry.name),
            built_in=ours and not twin,
            is_package=True,
        )
    return list(found.values())


def _refuse(reason: str) -> None:
    raise HooksteadError(f"{reason} Uninstall one.")


def _source_of(entry: "EntryPoint", more: bytes = b"") -> bytes:
    with contextlib.suppress(OSError):
        files = package_files(_places_of(entry)[:1])
        return b"\n".join([*(Path(file).read_bytes() for file in files), more])
    return more


def _places_of(entry: "EntryPoint") -> tuple[str, ...]:
    with contextlib.suppress(Exception):
        # Only the top package is looked up: finding a module inside it would import it.
        top, *rest = entry.module.split(".")
        spec = importlib.util.find_spec(top)
        if spec and spec.submodule_search_locations:
            folder = next(iter(spec.submodule_search_locations))
            path = Path(folder, *rest)
            module = str(path if path.is_dir() else path.with_suffix(".py"))
            return (module, folder) if rest and spec.origin else (module,)
        if spec and spec.origin:
            return (spec.origin,)
    return ()


def from_file(path: Path, read: Callable[[], bytes], owner: object) -> Candidate:
    """Each `owner` gets a module of its own, since several sets may load one file at once."""

    def load() -> types.ModuleType:
        name = f"hookstead_file_{path.stem}_{digest(path, owner)[:8]}"
        module = types.ModuleType(name)
        module.__file__ = str(path)
        sys.modules[name] = module  # attrs and dataclasses resolve type hints through this.
        exec(compile(read(), str(path), "exec", dont_inherit=True), vars(module))
        return module

    return Candidate(
        name=path.stem, origin=str(path), load=load, source=read, places=lambda: (str(path),)
    )


def from_object(name: str, plugin: object) -> Candidate:
    def outline() -> bytes:
        return "".join(f"{attribute} = ...\n" for attribute in dir(plugin)).encode()

    return Candidate(name=name, origin="the Host's plugins", load=lambda: plugin, source=outline)


def likely_duties(source: Callable[[], bytes], specs: Iterable[str] = ()) -> set[str]:
    """Return the `Plugin.duties` that a source seems to have, even under misspelt names."""
    import difflib

    duties = {name: point.name for name, point in BY_FUNCTION.items() if point.merge}
    duties |= {name: name for name in specs}
    try:
        names = {name.decode() for name in re.findall(rb"(?:def +|(?m:^))(\w+) *[(=]", source())}
    except HooksteadError:
        return set()
    nearest = (difflib.get_close_matches(name, duties, n=1, cutoff=0.85) for name in names)
    masks = {MASKS} if "register_masks" in names else set()
    return {duties[match] for matches in nearest for match in matches} | masks


def with_timeout(seconds: float, function: Callable[[], T]) -> T:
    """Run a plugin's set-up, and turn whatever goes wrong in it into one kind of error."""
    outcome: queue.SimpleQueue[tuple[bool, Any]] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcome.put((True, function()))
        except BaseException as error:
            outcome.put((False, error))

    (thread := threading.Thread(target=run, name="hookstead-load", daemon=True)).start()
    try:
        succeeded, value = outcome.get(timeout=seconds)
    except queue.Empty:
        interrupt(thread.ident or 0)  # In case it spins.
        raise HooksteadError(f"Its set-up took over {seconds:g} s.") from None
    if not succeeded:
        raise HooksteadError(describe(value) + _where_raised(value))
    return value  # type: ignore[no-any-return]


def _where_raised(error: BaseException) -> str:
    if isinstance(error, SyntaxError | HooksteadError):
        return ""
    import traceback

    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename[0] != "<"]
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
