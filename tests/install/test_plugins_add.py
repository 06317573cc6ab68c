"""`hookstead plugins add` with real pip, uv and pipx, and what their upgrades do afterwards."""

import contextlib
import json
import os
import sys
import threading
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hookstead_launcher import VERSION
from install.environments import ROOT, Environment, InstalledUser, build_wheel, command_in
from support.daemon import eventually
from support.payloads import denial, shell

TOOLS = Path(sys.executable).parent
FORBIDDEN = "terraform destroy"

GUARD = f"""
from hookstead import Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    return Deny("Forbidden.") if call.command == "{FORBIDDEN}" else None
"""


def wheel(folder, name, source=GUARD, *, version="1", needs=("hookstead",), is_plugin=True):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    requires = "".join(f"Requires-Dist: {each}\n" for each in needs)
    files = {
        f"{module}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[hookstead]\n{name} = {module}\n" if is_plugin else "",
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in (*files, f"{info}/RECORD"))
    path = folder / f"{module}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)
    return path


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return build_wheel(ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Some plugins, beside a stranger's packages that are named hookstead."""
    folder = tmp_path_factory.mktemp("index")
    for version in (VERSION, "99"):
        wheel(folder, "hookstead", "", version=version, needs=(), is_plugin=False)
    wheel(folder, "team-guard")
    wheel(folder, "team-greedy", needs=["hookstead>=99"])
    wheel(folder, "team-library", "", needs=(), is_plugin=False)
    return folder


class Tool:
    """The folders of a uv or a pipx that has installed nothing yet."""

    def __init__(self, folder):
        self.bin = folder / "bin"
        self.variables = {
            **dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), str(self.bin)),
            "UV_TOOL_DIR": str(folder / "uv"),
            "PIPX_HOME": str(folder / "pipx"),
            "PIPX_DEFAULT_PYTHON": sys.executable,
        }


def user_of(environment, folder):
    """A user who reaches the same package index as we do, and has our uv and pipx."""
    user = InstalledUser(environment, folder)
    is_needed = ("PIP_", "UV_INDEX", "UV_DEFAULT_INDEX", "SSL_", "HTTPS_PROXY", "HTTP_PROXY")
    user.env |= {name: value for name, value in os.environ.items() if name.startswith(is_needed)}
    user.env |= {"PATH": f"{environment.bin}:{TOOLS}:{os.defpath}"}
    user.env |= getattr(environment, "variables", {})
    return user


def tables(user):
    return tomllib.loads((user.home / "config.toml").read_text()).get("plugins", {})


def status_of(user, name):
    listing = user.execute("sh", "-c", "hookstead plugins --json 2>/dev/null")
    return {row["name"]: row["status"] for row in json.loads(listing)}.get(name)


def check_hookstead_is_not_replaced(user):
    config = (user.home / "config.toml").read_text()

    said = user.run("plugins", "add", "team-greedy", status=1)

    assert "hookstead>=99" in said or "conflict" in said  # pipx shortens what pip says.
    assert "The install failed" in said
    assert (user.home / "config.toml").read_text() == config
    assert user.run("--version") == f"hookstead {VERSION}\n"


@pytest.fixture(scope="module")
def venv(tmp_path_factory, ours):
    return Environment(tmp_path_factory.mktemp("venv"), ours, "pip")


@pytest.fixture
def pip_user(venv, index, tmp_path):
    with user_of(venv, tmp_path / "user") as user:
        user.env["PIP_FIND_LINKS"] = str(index)
        yield user


def test_pip_adds_a_plugin_whose_loss_denies_every_call(pip_user, venv):
    assert "'team-guard' 1 loads" in pip_user.run("plugins", "add", "Team_Guard")
    assert tables(pip_user) == {"team-guard": {}}
    assert "Forbidden." in pip_user.run("try", FORBIDDEN)

    venv.pip("uninstall", "--yes", "team-guard")

    assert "tool calls are denied" in pip_user.run("try", "true")


def test_pip_does_not_replace_hookstead_whatever_its_settings(pip_user, tmp_path):
    pip_user.env["PIP_FORCE_REINSTALL"] = "1"
    pip_user.run("plugins", "add", wheel(tmp_path, "modest", ""))

    check_hookstead_is_not_replaced(pip_user)


def test_a_package_without_a_plugin_is_called_that(pip_user):
    assert "has no plugin" in pip_user.run("plugins", "add", "team-library", status=1)
    assert tables(pip_user) == {}


def test_a_plugin_that_does_not_load_is_called_that(pip_user, venv, tmp_path):
    said = pip_user.run("plugins", "add", wheel(tmp_path, "broken", "import lost"), status=1)
    venv.pip("uninstall", "--yes", "broken")

    assert "does not load: ModuleNotFoundError: No module named 'lost'" in said
    assert "Tool calls are denied" in said


def test_a_plugin_that_comes_as_a_dependency_is_named_too(pip_user, tmp_path):
    wheel(tmp_path, "member", "")
    bundle = wheel(tmp_path, "bundle", "", needs=["member"], is_plugin=False)
    pip_user.env["PIP_FIND_LINKS"] = str(tmp_path)

    pip_user.run("plugins", "add", bundle)

    assert tables(pip_user) == {"member": {}}


@pytest.fixture(scope="module")
def uv_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def tool_user(tmp_path, uv_cache):
    with user_of(Tool(tmp_path), tmp_path / "user") as user:
        user.env["UV_CACHE_DIR"] = str(uv_cache)
        yield user


def uv_install(user, *arguments):
    user.execute("uv", "tool", "install", "--python", sys.executable, *arguments)


def test_uv_keeps_what_was_added_and_what_it_had(tool_user, ours, index, tmp_path):
    user, path = tool_user, tmp_path / "uv/hookstead/uv-receipt.toml"
    options = ("--find-links", index, "--with", "team-library<2")
    uv_install(user, f"hookstead[postgres] @ {ours.as_uri()}", *options)
    before = tomllib.loads(path.read_text())["tool"]
    for name in ("in-folder", "in-git"):
        user.run("new", name)
    git = ("git", "-C", user.project / "in-git", "-c", "user.name=A", "-c", "user.email=a@b.c")
    for command in ("init", "add .", "commit -m First", "tag v1"):
        user.execute(*git, *command.split())

    for spec in ("team-guard>=1", "in-folder", f"git+{(user.project / 'in-git').as_uri()}@v1"):
        user.run("plugins", "add", spec)
    check_hookstead_is_not_replaced(user)
    user.execute("uv", "tool", "upgrade", "--reinstall", "hookstead")

    after = tomllib.loads(path.read_text())["tool"]
    assert after["requirements"][:2] == before["requirements"]
    assert (after["python"], after["options"]) == (before["python"], before["options"])
    assert {status_of(user, name) for name in ("team-guard", "in-folder", "in-git")} == {"active"}


@contextlib.contextmanager
def forbidden_calls(user, hook):
    """Send one after another, and fail if a client would have let any run."""
    is_over, replies = threading.Event(), []

    def send():
        while not is_over.is_set():
            replies.append(call(user, hook, FORBIDDEN))

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            eventually(lambda: replies or sender.done())
            yield
            sent = len(replies)
            eventually(lambda: len(replies) > sent + 3 or sender.done(), 100)
        finally:
            is_over.set()
        sender.result()
    assert all(replies), f"{replies.count(None)} of {len(replies)} calls passed"


def call(user, hook, command):
    """Return why Claude Code would refuse a call, if it would. Exit status 2 refuses it too."""
    payload = json.dumps(shell("claude-code", command) | {"cwd": str(user.project)})
    script = f'{{ {hook}\n}} 2>/dev/null; [ $? != 2 ] || echo \'{{"error": "Status 2."}}\''
    return denial(user.execute("sh", "-c", script, input=payload))


def test_no_forbidden_call_passes_while_uv_reinstalls(tool_user, ours, tmp_path):
    user, guard = tool_user, wheel(tmp_path, "team-guard")
    uv_install(user, ours)
    user.run("install", "claude-code")
    hook = command_in(user.folder / ".claude/settings.json", "PreToolUse")
    assert call(user, hook, FORBIDDEN) is None
    user.run("plugins", "add", guard)

    with forbidden_calls(user, hook):
        uv_install(user, "--reinstall", ours, "--with", guard)
    eventually(lambda: call(user, hook, "true") is None)

    with forbidden_calls(user, hook):
        uv_install(user, "--reinstall", ours)
    assert "team-guard" in user.run("doctor", status=1)

    user.run("stop")
    assert "'team-guard' could not load" in call(user, hook, "true")
    user.run("plugins", "add", guard)
    assert (call(user, hook, "true"), call(user, hook, FORBIDDEN)) == (None, "Forbidden.")


@pytest.mark.parametrize("backend", ["pip", "uv"])
def test_pipx_keeps_what_was_added(tool_user, ours, index, tmp_path, backend):
    user, guard = tool_user, wheel(tmp_path, "team-guard")
    user.env["PIPX_DEFAULT_BACKEND"] = backend
    user.execute("pipx", "install", f"--pip-args=--find-links={index}", ours)

    user.run("plugins", "add", guard)
    check_hookstead_is_not_replaced(user)
    assert "pipx does not replace" in user.run("plugins", "add", guard)
    user.execute("pipx", "upgrade", "hookstead")
    user.execute("pipx", "reinstall", "hookstead")

    assert "Forbidden." in user.run("try", FORBIDDEN)
