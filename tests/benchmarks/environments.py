"""A cached environment for each peer, so that none sees another's dependencies."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hookstead-bench"


def npm_package(name):
    """Return the folder of an npm package, which is the latest as of its first use."""
    folder = CACHE / name / "node_modules" / name
    if not folder.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", CACHE / name, name], check=True)
    return folder


def python_with(*packages):
    """Return a Python like this one that has the latest `packages` as of its first use."""
    folder = CACHE / f"{packages[0]}-{sys.version.split()[0]}"
    python, receipt = folder / "bin" / "python", folder / "installed"
    if python.exists() and receipt.exists() and receipt.read_text().split() == list(packages):
        return python

    print(f"Installing {', '.join(packages)} in {folder}", file=sys.stderr)
    uv = shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)
    venv.create(folder, clear=True, symlinks=True, with_pip=not uv)
    install = [uv, "pip", "install", "--python", python] if uv else [python, "-m", "pip", "install"]
    subprocess.run([*install, "--quiet", *packages], check=True, stdout=sys.stderr, cwd=folder)
    receipt.write_text(" ".join(packages))
    return python


def versions(python, packages):
    source = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    found = subprocess.check_output([python, "-I", "-c", source, *packages], text=True).split()
    return ", ".join(f"{name} {version}" for name, version in zip(packages, found, strict=True))
