"""`hookstead plugins add` and `install`."""

import json
import shlex
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..._plugins.config import default_home
from ..._values.errors import HooksteadError, InvalidError
from ..config_file import set_plugin_keys
from ..console import Console
from ..journal import own_options


def add(args: Namespace, console: Console) -> int:
    """Install a plugin's package into hookstead's own environment, and name it in config.toml.

    If a later install drops the package, tool calls are denied until it is back or disabled. It
    exits with 1 if the install fails, or if a plugin is disabled or does not load. A plugin that
    does not load stays in config.toml, so tool calls are denied until it is fixed.
    """
    from ..installing.installers import UV_RECEIPT

    own_options()  # A broken config could not be edited afterwards.
    names = _install(args.spec, console)
    for name in names:
        path = set_plugin_keys(name, {})
    console.print(f"Named {', '.join(names)} in {path}.")
    if UV_RECEIPT.exists():
        console.note(
            "`uv tool upgrade` keeps it. `uv tool install` keeps only what it is given by --with; "
            "after one without it, a new daemon denies tool calls until you add it again."
        )

    loaded = _load_in_new_process()
    results = [_report(loaded[name], console) for name in names]
    return 0 if all(results) else 1


def _install(text: str, console: Console) -> Sequence[str]:
    """Return the plugins of the package, and of those that it has brought along."""
    from ..installing import installers
    from ..installing.packages import PackageSpec, installed_packages
    from ..installing.uv_receipt import Receipt

    spec, before = PackageSpec.parse(text), installed_packages()
    if "hookstead" not in before:
        raise HooksteadError(f"hookstead is not installed in {sys.prefix}. Install it first.")
    if spec.matches(before["hookstead"]):
        raise InvalidError("That is hookstead itself. Its plugins need `hookstead plugins enable`.")

    receipt = Receipt(installers.UV_RECEIPT) if installers.UV_RECEIPT.exists() else None
    installers.install(spec.text, receipt.settings(spec) if receipt else "")

    after = {name: each for name, each in installed_packages().items() if name != "hookstead"}
    package = next(filter(spec.matches, after.values()), None)
    if receipt and package:
        receipt.add(spec, package)
    if installers.PIPX_METADATA.exists() and all(before.get(n) == p for n, p in after.items()):
        console.warn(
            "pipx does not replace a package that it has. To do that, run `pipx uninject "
            f"--leave-deps {Path(sys.prefix).name} NAME`, and add it again. Do not use --force, "
            "which looks for hookstead on PyPI."
        )

    added = [each for name, each in after.items() if each is package or before.get(name) != each]
    if names := sorted({name for each in added for name in each.plugins}):
        return names
    if package is None:
        raise HooksteadError(
            "No new plugin was installed, and config.toml is unchanged. If the package was there "
            "already, add it by its name."
        )
    raise HooksteadError(
        f"{package.name} is installed, but has no plugin: it has no entry point in the group "
        "`hookstead`. config.toml is unchanged."
    )


def _load_in_new_process() -> dict[str, dict[str, Any]]:
    """Return the plugins by name. This process still has the code from before the install."""
    command = [sys.executable, "-P", "-m", "hookstead", "plugins", "--json", "--no-daemon"]
    done = subprocess.run(command, cwd=default_home(), capture_output=True, errors="replace")
    try:
        return {plugin["name"]: plugin for plugin in json.loads(done.stdout)}
    except ValueError:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise HooksteadError(
            f"It is installed, but loading the plugins now ends the process ({cause}). Fix it, or "
            "switch it off with `hookstead plugins disable NAME`."
        ) from None


def _report(plugin: dict[str, Any], console: Console) -> bool:
    """Print a plugin's status, and return whether it is active."""
    name = plugin["name"]
    if plugin["status"] == "failed":
        effect = "Tool calls are denied until you fix it" if plugin["hooks"] else "Fix it"
        console.error(
            f"Plugin {name!r} is installed, but does not load: {plugin['error']}\n"
            f"{effect}, or run `hookstead plugins disable {name}`."
        )
    elif plugin["status"] == "inactive":
        console.error(f"Plugin {name!r} is disabled. Run `hookstead plugins enable {name}`.")
    elif plugin["version"] is None:
        console.error(f"{name}.py in a plugins folder is used in its place. Delete that file.")
    else:
        console.print(f"Plugin {name!r} {plugin['version']} loads, and is active.")
        return True
    return False


def install(args: Namespace, console: Console) -> None:
    """Only print the command that installs a package into hookstead's own environment."""
    from ..installing.installers import install_command

    package = str(Path(args.package).absolute()) if Path(args.package).is_dir() else args.package
    console.print(shlex.join([*install_command(), package]))
    console.note(
        f"`hookstead plugins add {shlex.quote(package)}` installs it, and makes sure that no "
        "upgrade drops it in silence.",
        "dim",
    )
