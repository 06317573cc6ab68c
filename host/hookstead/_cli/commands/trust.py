"""`hookstead trust`."""

import difflib
import json
from argparse import Namespace
from pathlib import Path

from ..._plugins import projects
from ..._plugins.config import Config, default_home, own_layers
from ..._plugins.projects import Project
from ..._plugins.saving import read_saved
from ..._plugins.trust import Trust, roots_above
from ..._values.errors import HooksteadError, InvalidError, NotFoundError
from ...files import decode
from ..arguments import Commands, add_command
from ..console import Console
from ..home import load_adapters

_WEAKENING_SETTINGS = {"enabled": False, "mode": "shadow", "on_error": "open"}


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "trust", trust)
    parser.add_argument(
        "folder", nargs="?", default=".", type=Path, help="in the project (default: here)"
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--revoke", action="store_true", help="stop trusting the project, and forget every version"
    )
    choice.add_argument("--diff", action="store_true", help="only show what has changed")


async def trust(args: Namespace, console: Console) -> None:
    """Let a project's own config, plugins and hooks count, as they are now.

    It shows what has changed since they were last trusted, and at a terminal it asks first. All the
    worktrees of a repository share its trust. To mark a project's root, an empty hookstead.toml is
    enough.

    While the files match no trusted version, the version trusted last or the one used last stays in
    force, whichever shares more lines with them.
    """
    if not args.folder.is_dir():
        raise NotFoundError(f"{args.folder} is not a folder.")
    home, hook_paths = default_home(), projects.hook_paths(await load_adapters())
    root = next(iter(roots_above(args.folder.resolve(), home, hook_paths)), None)
    if root is None:
        raise NotFoundError(
            f"There is nothing to trust in {args.folder.resolve()} or above it. "
            f"To mark a project's root, make a {projects.CONFIG} there; it may be empty."
        )
    record = Trust(root, home)
    shared = "" if record.main == root else f" That holds for {record.main} and its worktrees."
    if args.revoke:
        state = f"is no longer trusted.{shared}" if record.exists else "was not trusted."
        record.revoke()
        console.print(f"{root} {state}")
        return

    project = Project.read(root, hook_paths, read_saved)
    has_changed = (record.exists or args.diff) and _show_changes(console, record, project)
    if args.diff:
        if not has_changed:
            console.print(f"Nothing in {root} has changed since it was trusted.")
        return
    Config([*own_layers(home), project.layer()])  # Raises if the config is invalid.
    for path, content in project.plugins.items():
        _check_syntax(path, content)
    asks = has_changed and console.has_person and console.out.isatty()
    if asks and not await console.confirm("Trust these changes?"):
        raise HooksteadError("Nothing was trusted. The last trusted version stays in force.")

    record.grant(project)
    files = "these files as they are now:" if project.files else "no files of its own."
    console.print(f"Trusted {root}, with {files}")
    for name in project.files:
        console.print(f"  {name}")
    if shared:
        console.print(shared.strip())
    _warn_of_weakening(console, project)


def _warn_of_weakening(console: Console, project: Project) -> None:
    for name, table in project.layer().data.get("plugins", {}).items():
        for key, value in _WEAKENING_SETTINGS.items():
            if table.get(key) == value:
                console.warn(f"Its {key} = {json.dumps(value)} also weakens your own {name} there.")


def _check_syntax(path: Path, content: bytes) -> None:
    try:
        compile(content, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise InvalidError(f"Nothing was trusted. {path} is not Python: {error}. Fix it.") from None


def _show_changes(console: Console, record: Trust, project: Project) -> bool:
    last, without_copy = record.last(project)
    for name in without_copy:
        console.print(
            f"{name} has changed. No trusted copy was kept, so here is all of it.", "bold"
        )
    names = sorted({*last.files, *project.files})
    changed = [name for name in names if last.files.get(name) != project.files.get(name)]
    for name in changed:
        console.print(f"--- {name}, {'as trusted' if name in last.files else 'new'}", "bold")
        console.print(f"+++ {name}, {'now' if name in project.files else 'deleted'}", "bold")
        before, after = (_lines(each.files.get(name, b"")) for each in (last, project))
        for line in list(difflib.unified_diff(before, after, lineterm=""))[2:]:
            console.print(line, {"+": "green", "-": "red"}.get(line[0], ""))
    return bool(changed or without_copy)


def _lines(content: bytes) -> list[str]:
    try:
        return decode(content, "").split("\n")
    except InvalidError:
        return [f"({len(content):,} bytes that are not text)"]
