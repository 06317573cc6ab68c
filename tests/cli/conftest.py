import os
import subprocess
import textwrap
import tomllib

import pytest


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")


@pytest.fixture
def plugin(home):
    """Write a one-file plugin that has the public names in scope."""

    def write(name, source, folder=home / "plugins"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.py").write_text("from hookstead import *\n" + textwrap.dedent(source))

    return write


@pytest.fixture
def judge(plugin):
    """Write a plugin whose `tool_execute_before` returns this expression."""

    def write(name, answer, **where):
        plugin(name, f"@hookimpl\ndef tool_execute_before(call):\n    return {answer}\n", **where)

    return write


@pytest.fixture
def config(home):
    home.mkdir(exist_ok=True)
    return home / "config.toml"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Do what `pip install -e` does with a package's pyproject.toml, but with no network."""

    def put_on_path(package):
        facts = tomllib.loads((package / "pyproject.toml").read_text())["project"]
        name, version = facts["name"], facts["version"]
        info = tmp_path / "site" / f"{name.replace('-', '_')}-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        points = [f"{key} = {value}\n" for key, value in facts["entry-points"]["hookstead"].items()]
        (info / "entry_points.txt").write_text("[hookstead]\n" + "".join(points))
        for folder in (info.parent, package / "src"):
            monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    return put_on_path


@pytest.fixture
def git(monkeypatch):
    """Make the working folder a repository, and return a way to run git in it."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def run(*arguments):
        return subprocess.check_output(["git", *arguments], text=True)

    run("init", "-q")
    run("config", "user.name", "Developer")
    run("config", "user.email", "developer@example.com")
    return run
