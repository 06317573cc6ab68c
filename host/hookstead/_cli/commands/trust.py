"""`hookstead trust`."""

from argparse import Namespace
from pathlib import Path

from ..._plugins import projects
from ..._plugins.config import Config, default_home, own_layers
from ..._plugins.projects import Project
from ..._values.errors import NotFoundError
from ..arguments import Commands, add_command
from ..console import Console
from ..home import installed_clients


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "trust", trust)
    parser.add_argument("folder", nargs="?", default=".", type=Path)
    parser.add_argument("--revoke", action="store_true", help="stop trusting the project")


async def trust(args: Namespace, console: Console) -> None:
    """Let a project's own config, plugins and hooks count, until one of them changes."""
    home, hook_paths = default_home(), projects.hook_paths(await installed_clients())
    root = next(iter(projects.roots_above(args.folder.resolve(), home, hook_paths)), None)
    if root is None:
        raise NotFoundError(
            f"There is nothing to trust in {args.folder.resolve()} or above it. "
            f"To mark a project's root, make a {projects.CONFIG} there; it may be empty."
        )
    project = Project.read(root, hook_paths)
    if args.revoke:
        project.record(home).unlink(missing_ok=True)
        console.print(f"{root} is no longer trusted.")
        return
    Config([*own_layers(home), project.layer()])  # Raises if the config is invalid.
    project.trust(home)
    console.print(f"Trusted {root}, with these files as they are now:")
    for path in project.files:
        console.print(f"  {path.relative_to(root)}")
