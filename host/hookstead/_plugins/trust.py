"""Which versions of a project's files the user has trusted, and which one is in force.

`trust/HASH` lists the files that were trusted last, each with its SHA-256. The folder
`trust/HASH.kept` has every trusted listing in `versions/`, the files' content in `files/`, and in
`in-force/` the listing that each checkout used last.
"""

import ast
import contextlib
import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from os.path import exists
from pathlib import Path

from attrs import frozen

from .._authoring.clients import ClientAdapter
from .._values.errors import HooksteadError
from .._values.json_text import parse
from ..files import read_bytes, write_atomically
from .projects import CONFIG, PLUGINS, Project, is_own
from .saving import fingerprint
from .worktrees import in_main_checkouts

Version = Mapping[str, str]
"""Each file's SHA-256, by its path from the project's root."""

_MAX_VERSIONS = 200
_MAX_CLIENT_FILE = 1_000_000
"""A larger file of a client's is not copied. Its copy would serve only to show a difference."""


def roots_above(cwd: Path, home: Path, hook_paths: Sequence[str] = ()) -> list[Path]:
    """Return the folders, from `cwd` up, that are trusted or have files to trust.

    A worktree inside its own repository hides that repository's folders.
    """
    roots: dict[Path, Path] = {}
    for folder, main in in_main_checkouts(cwd).items():
        names = [CONFIG] if folder / ".hookstead" == home else [CONFIG, PLUGINS]
        if folder != Path.home():  # In the home folder, they are the user's own settings.
            names += hook_paths
        paths = [*(_record(each, home) for each in {folder, main}), *(folder / n for n in names)]
        if any(map(exists, paths)):
            roots.setdefault(main, folder)
    return list(roots.values())


@frozen(kw_only=True)
class InForce:
    """What counts of a trusted project."""

    project: Project
    """Hookstead's own files, as they were trusted."""
    has_trusted_hooks: bool
    """Whether the clients' hooks, as they stand, are trusted too."""
    problem: str | None


class Trust:
    """The user's trust in one project. All the worktrees of its repository share it."""

    def __init__(self, root: Path, home: Path) -> None:
        self.root, self.main = root, in_main_checkouts(root)[root]
        self._records = [_record(each, home) for each in dict.fromkeys((self.main, root))]
        self._kept = self._records[0].with_suffix(".kept")
        self._in_force = self._kept / "in-force" / _record(root, home).name

    @property
    def exists(self) -> bool:
        return any(map(exists, self._records))

    def grant(self, project: Project) -> None:
        if not self.exists:  # Versions that were kept under an earlier trust must not come back.
            self.revoke()
        for earlier in self._recorded():  # A record of format 1 is not among the kept versions.
            self._keep_listing(earlier)
        self._keep(version := _version_of(project), project)
        write_atomically(self._records[0], _listing(version, self.main))
        self._prune()

    def revoke(self) -> None:
        import shutil  # It brings three compression libraries with it.

        for record in self._records:
            record.unlink(missing_ok=True)
        shutil.rmtree(self._kept, ignore_errors=True)

    def last(self, current: Project) -> tuple[Project, list[str]]:
        """Return the files that were in force last, and the names of those that have no copy."""
        return self._files(self._fallback(current), current)

    def _fallback(self, current: Project) -> Version:
        """Return the version that was used last or the one trusted last, whichever was changed.

        They differ after a visit to another branch.
        """
        lines = _lines(current)

        def shared(version: Version) -> int:
            return len(lines & _lines(self._files(_own(version), current)[0]))

        return max([*self._versions()[:1], *self._recorded()[:1]], key=shared, default={})

    def _files(self, version: Version, current: Project) -> tuple[Project, list[str]]:
        copies = {name: self._content(sha, current) for name, sha in version.items()}
        kept = {name: content for name, content in copies.items() if content is not None}
        return Project(self.root, kept), [name for name in copies if name not in kept]

    def in_force(
        self, current: Project, clients: Mapping[str, ClientAdapter], *, remembers: bool
    ) -> InForce:
        """Return the files as they stand if they were ever trusted, and else the last that were."""
        versions, now = self._versions(), _version_of(current)
        matches = [each for each in versions if _own(each) == _own(now)]
        version = matches[0] if matches else self._fallback(current)
        if remembers and versions:
            with contextlib.suppress(HooksteadError):
                self._keep(version, current)

        project, lost = self._files(_own(version), current)
        changed = sorted(n for n in {**_own(now), **_own(version)} if now.get(n) != version.get(n))
        hooks = (
            _hooks(each, clients, lambda sha: self._content(sha, current))
            for each in (now, *versions)
        )
        hooks_now = next(hooks)  # The trusted versions' follow, and are read only until one fits.
        return InForce(
            project=project,
            has_trusted_hooks=hooks_now in hooks,
            problem=self._change_notice(changed, lost) if changed else None,
        )

    def _change_notice(self, changed: Sequence[str], lost: Sequence[str]) -> str:
        effect = "The last trusted version stays in force, and the changes do not count."
        if lost:
            effect = f"No trusted copy of {', '.join(lost[:5])} was kept, so those rules are off."
        # With the time, a change after a new `hookstead trust` is a new cause, and is told again.
        nanoseconds = max((fingerprint(str(each)) or (0,))[0] for each in self._records)
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(nanoseconds / 1e9))
        return (
            f"The project {self.root} has changed since it was trusted ({when}): "
            f"{', '.join(changed[:5])}. {effect} To see the changes and accept them, run "
            "`hookstead trust` there."
        )

    def _recorded(self) -> list[Version]:
        return _read_listings(self._records)

    def _versions(self) -> list[Version]:
        """Return the trusted versions. The first is the one that this checkout used last."""
        kept = [*self._recorded(), *_read_listings(sorted((self._kept / "versions").glob("[!.]*")))]
        return [each for each in _read_listings([self._in_force]) if each in kept] + kept

    def _content(self, sha: str, current: Project) -> bytes | None:
        """Return a trusted file's content: its copy, or else the file itself if it is unchanged."""
        choices = (read_bytes(self._kept / "files" / sha), *current.files.values())
        return next((content for content in choices if _sha(content) == sha), None)

    def _keep(self, version: Version, project: Project) -> None:
        """Note that a version is in force, and copy those of its files that are at hand."""
        for name, content in project.files.items():
            is_wanted = is_own(name) or len(content) <= _MAX_CLIENT_FILE
            if is_wanted and version.get(name) == _sha(content):
                _write_if_changed(self._kept / "files" / version[name], content)
        _write_if_changed(self._in_force, self._keep_listing(version))

    def _keep_listing(self, version: Version) -> bytes:
        listing = _listing(version, self.main)
        _write_if_changed(self._kept / "versions" / _sha(listing), listing)
        return listing

    def _prune(self) -> None:
        listings = sorted((self._kept / "versions").glob("[!.]*"), key=lambda p: p.stat().st_mtime)
        in_force = _read_listings([*(self._kept / "in-force").glob("[!.]*")])
        for listing in listings[:-_MAX_VERSIONS]:
            if not any(version in in_force for version in _read_listings([listing])):
                listing.unlink()
        used = {sha for version in self._versions() for sha in version.values()}
        for copy in (self._kept / "files").glob("[!.]*"):
            if copy.name not in used:
                copy.unlink()


def _hooks(
    version: Version, clients: Mapping[str, ClientAdapter], content: Callable[[str], bytes | None]
) -> dict[str, object]:
    """Return what a version says of the clients' hooks, less what a client rewrites by itself."""
    found: dict[str, object] = {}
    for settings in (client.settings for client in clients.values()):
        for name, sha in version.items():
            if not any(Path(name).is_relative_to(path) for path in settings.project_hooks):
                continue
            found[name] = sha
            if settings.hook_keys and name in settings.project_hooks:
                with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
                    document = parse((content(sha) or b"").decode("utf-8-sig")).value.items()
                    found[name] = {key: v for key, v in document if key in settings.hook_keys}
    return {name: value for name, value in found.items() if value}


def _record(root: Path, home: Path) -> Path:
    return home / "trust" / _sha(bytes(root))[:32]


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _version_of(project: Project) -> Version:
    return {name: _sha(content) for name, content in project.files.items()}


def _lines(project: Project) -> set[tuple[str, bytes]]:
    return {(name, line) for name, text in project.files.items() for line in text.splitlines()}


def _own(version: Version) -> Version:
    return {name: sha for name, sha in version.items() if is_own(name)}


def _listing(version: Version, root: Path) -> bytes:
    """Return two blocks, hookstead's files and the clients'. Each has the root, then its files."""
    lines = []
    for own in (True, False):
        files = (f"{sha} {str(root / n)!a}" for n, sha in version.items() if is_own(n) == own)
        lines += [ascii(str(root)), *files, ""]
    return "\n".join([*lines, ""]).encode()


def _read_listings(listings: Sequence[Path]) -> list[Version]:
    """Return the versions in some listings. One that is missing or damaged trusts nothing."""
    versions: list[Version] = []
    for listing in listings:
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            first, *lines = read_bytes(listing).decode().splitlines()
            root, pairs = ast.literal_eval(first), (line.split(" ", 1) for line in lines)
            files = (pair for pair in pairs if pair[0].isalnum())
            versions.append({str(Path(ast.literal_eval(p)).relative_to(root)): s for s, p in files})
    return versions


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or read_bytes(path) != content:
        write_atomically(path, content)
