"""`hookstead new`."""

import keyword
import re
import shlex
import sys
from argparse import Namespace
from importlib import resources
from pathlib import Path

from ..._plugins import discovery
from ..._values.errors import InvalidError
from ..arguments import Commands, add_command
from ..console import Console


def add_commands(commands: Commands) -> None:
    add_command(commands, "new", new).add_argument("name", help="such as no-force-push")


def new(args: Namespace, console: Console) -> None:
    """Write a new plugin package, with a hook and a test, in a folder of that name."""
    import importlib.metadata

    from ..installing.installers import install_command

    folder = Path(args.name)
    name = folder.name
    module = name.replace("-", "_").lower()
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InvalidError(
            f"{name!r} cannot name a package. Use letters, digits and single dashes."
        )
    if name in {candidate.name for candidate in discovery.installed()}:
        raise InvalidError(f"A plugin named {name!r} is installed already. Choose another name.")
    if next(iter(importlib.metadata.distributions(name=name)), None):
        raise InvalidError(f"It would replace the installed package {name!r}. Choose another name.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidError(f"{folder} exists already, and was left as it is. Choose another name.")
    if keyword.iskeyword(module) or module in {*sys.stdlib_module_names, "hookstead", "tests"}:
        module += "_plugin"

    places = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "plugin.py": f"src/{module}/__init__.py",
        "test.py": f"tests/test_{module}.py",
    }
    for template, place in places.items():
        text = resources.files("hookstead._cli").joinpath(f"templates/{template}.txt").read_text()
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_text(text.replace("MODULE", module).replace("NAME", name))

    console.print(f"Wrote {folder}/. Its hook is in {places['plugin.py']}. Next:\n")
    console.print(f"  {shlex.join([*install_command(), 'pytest', '-e', str(folder.absolute())])}")
    console.print(f"  {shlex.join([sys.executable, '-m', 'pytest', str(folder)])}")
    console.print("  hookstead try 'terraform destroy'")
    console.print("\nWhen it is ready, install it so that no upgrade drops it in silence:\n")
    console.print(f"  {shlex.join(['hookstead', 'plugins', 'add', str(folder.absolute())])}")
