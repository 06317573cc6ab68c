"""Running the installer that owns this environment: pipx, uv or pip."""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ..._values.errors import HooksteadError
from ...files import read_bytes

UV_RECEIPT = Path(sys.prefix, "uv-receipt.toml")
PIPX_METADATA = Path(sys.prefix, "pipx_metadata.json")


def install_command() -> list[str]:
    """Return the command that installs here, less the packages."""
    if PIPX_METADATA.exists():
        return ["pipx", "inject", PIPX_METADATA.parent.name]
    if importlib.util.find_spec("pip") and not UV_RECEIPT.exists():
        return [sys.executable, "-m", "pip", "install"]
    return ["uv", "pip", "install", "--python", sys.executable]


def install(requirement: str, uv_settings: str = "") -> None:
    """Install a package, and leave hookstead itself as it is."""
    command, variables = install_command(), dict(os.environ)
    program = command[0]
    if not shutil.which(program):
        raise HooksteadError(
            f"It takes {program} to install into {sys.prefix}, and that is not on the PATH. "
            "Put it there."
        )

    # An upgrade or a forced install, even one from the user's settings, looks for hookstead on an
    # index, where that name is not ours. So does `pipx inject --force`.
    variables |= {"PIP_FORCE_REINSTALL": "0", "PIP_IGNORE_INSTALLED": "0"}
    if program == "uv":
        command += ["--no-upgrade", "--no-reinstall"]
    if program == "pipx":
        variables["PIPX_HOME"] = str(PIPX_METADATA.parents[2])
        command += _pipx_index_options()

    # In an empty folder, so that no project's modules or uv settings have a say.
    with tempfile.TemporaryDirectory(prefix="hookstead-") as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(_own_constraints()))
        if uv_settings:
            Path(folder, "uv.toml").write_text(uv_settings)
        # pipx would keep an argument for every later install, but it forgets a variable.
        for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT"):
            variables[name] = f"{variables.get(name, '')} {constraints.as_uri()}".strip()
        status = subprocess.call([*command, requirement], env=variables, cwd=folder)
    if status:
        raise HooksteadError(
            "The install failed, for the reason above, and config.toml is unchanged. If the "
            "package needs another version of hookstead, install that first."
        )


def _own_constraints() -> list[str]:
    """Pin hookstead to the installed version, and keep its own dependencies within their limits."""
    ours = importlib.metadata.distribution("hookstead")
    return [f"hookstead==={ours.version}", *(r for r in ours.requires or () if ";" not in r)]


def _pipx_index_options() -> list[str]:
    """Return the indexes that hookstead was installed with. An older pipx does not reuse them."""
    try:
        recorded = json.loads(read_bytes(PIPX_METADATA))["main_package"]["pip_args"]
    except (ValueError, LookupError, TypeError):
        return []  # pipx will say what is wrong with it.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flags in ("--index-url -i", "--extra-index-url", "--find-links -f", "--trusted-host"):
        parser.add_argument(*flags.split(), dest=flags.split()[0], action="append", default=[])
    found = vars(parser.parse_known_args(recorded)[0])
    options = [f"{flag}={value}" for flag, values in found.items() for value in values]
    options += ["--no-index"] if "--no-index" in recorded else []
    return [f"--pip-args={shlex.join(options)}"] if options else []
