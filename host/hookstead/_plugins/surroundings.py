"""The projects around a folder, and what counts of each."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from attrs import define, evolve, field

from .._authoring.clients import ClientAdapter
from . import projects
from .config import Config
from .plugin import Plugin
from .projects import Project
from .saving import read_saved
from .tables import Layer
from .trust import Trust

Roots = tuple[Path, ...]
"""The roots of some nested projects, the innermost first."""

_UNTRUSTED = "is not trusted, so its rules are off. Read its files, then run `hookstead trust`."


@define
class Surroundings:
    """The nested projects around a folder. Every trusted one counts, not only the innermost.

    Otherwise anyone could switch a project's rules off by putting an untrusted one inside it.
    """

    roots: Roots
    trusted: list[Project] = field(factory=list)
    """Their files as they are in force, the outermost first."""
    with_hooks: Path | None = None
    """The innermost trusted root, if its clients' hooks are trusted too."""
    problems: list[str] = field(factory=list)
    untrusted: list[str] = field(factory=list)
    """A notice for each project that has never been trusted."""
    inactive: list[Plugin] = field(factory=list)
    """The projects' plugin files that do not count."""

    @classmethod
    def read(
        cls, roots: Roots, home: Path, clients: Mapping[str, ClientAdapter], *, remembers: bool
    ) -> "Surroundings":
        found = cls(roots)
        for root in reversed(roots):
            trust, counted = Trust(root, home), set[Path]()
            if trust.exists:
                # Half a file could pass for an earlier, weaker version.
                current = Project.read(root, projects.hook_paths(clients), read_saved)
                in_force = trust.in_force(current, clients, remembers=remembers)
                found.trusted.append(in_force.project)
                found.with_hooks = root if in_force.has_trusted_hooks else None
                found.problems += filter(None, [in_force.problem])
                counted = {*in_force.project.plugins}
            elif (current := Project.read(root, ())).files:
                found.untrusted.append(f"The project {root} {_UNTRUSTED}")
            error = "It is not trusted as it stands. Read it, then run `hookstead trust`."
            found.inactive += [
                Plugin(name=path.stem, origin=str(path), status="inactive", error=error)
                for path in current.plugins
                if path not in counted
            ]
        return found

    def plugin_files(self) -> dict[str, tuple[Path, bytes]]:
        """Return the trusted plugin files, by the names of their plugins."""
        return {
            self._name(project, path.stem): (path, content)
            for project in self.trusted
            for path, content in project.plugins.items()
        }

    def layers(self) -> Iterator[Layer]:
        for project in self.trusted:
            layer = project.layer()
            if isinstance(tables := layer.data.get("plugins"), dict):
                tables = {self._name(project, name): table for name, table in tables.items()}
                layer = evolve(layer, data={**layer.data, "plugins": tables})
            yield layer

    def _name(self, project: Project, name: str) -> str:
        """A plugin file stays beside an inner project's of the same name, as `NAME@FOLDER`."""
        having = [each for each in self.trusted if name in (path.stem for path in each.plugins)]
        return f"{name}@{project.root.name}" if project in having[:-1] else name

    def owns(self, origin: str) -> bool:
        return any(Path(origin) in project.plugins for project in self.trusted)

    def drop_clients(self, plugins: Iterable[Plugin], config: Config) -> None:
        for plugin in plugins:
            if self.owns(plugin.origin) and plugin.registered.pop("register_clients", None):
                config.notices.append(
                    f"The clients of {plugin.origin} are ignored: a project cannot add one. "
                    "Install the plugin, or move it to your own plugins folder."
                )
