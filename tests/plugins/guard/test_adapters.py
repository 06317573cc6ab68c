"""The guard protects the files of any client that has an adapter. No command here is run."""

import pytest

from hookstead.adapters import ClientSettings
from support.daemon import Daemon
from support.guard import rule

ACME = """
from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, CommandHooks, JsonSettings

@hookimpl
def register_clients():
    settings = JsonSettings(
        user="${ACME_HOME:-~/.acme}/settings.json",
        managed="/opt/acme/managed.json",
        project_hooks=[".acme/hooks.json", ".acme/scripts"],
        bypass_flags=["--no-hooks"],
        bypass_variables=["ACME_BARE"],
        protected=["acme.yaml"],
    )
    protocol = CommandHooks({"PreToolUse": "call"})
    return [ClientAdapter(name="acme", program="acme-cli", protocol=protocol, settings=settings)]
"""


@pytest.fixture(scope="module")
def send(tmp_path_factory):
    """Propose a call to a daemon that has the adapter, and return its reply as text."""
    home = tmp_path_factory.mktemp("guard") / "home"
    (home / "plugins").mkdir(parents=True)
    (home / "plugins/acme.py").write_text(ACME)
    (home / "config.toml").write_text("[plugins.guard]")

    def send(tool, **args):
        payload = {"session_id": "s", "cwd": "/home/u/proj", "hook_event_name": "PreToolUse"}
        payload |= {"tool_name": tool, "tool_input": args}
        return daemon.http.post("/hooks/claude-code", json=payload).raise_for_status().text

    with Daemon(home, env={"HOME": "/home/u", "ACME_HOME": "/home/u/moved"}) as daemon:
        yield send


@pytest.mark.parametrize(
    "path",
    [
        "/home/u/.acme/settings.json",
        "/home/u/moved/settings.json",
        "/opt/acme/managed.json",
        "/home/u/proj/.acme/hooks.json",
        "/home/u/proj/.acme/scripts/check.sh",
        "/home/u/proj/acme.yaml",
        "/home/u/other/.acme/hooks.json",
    ],
)
def test_a_new_clients_settings_can_be_read_but_not_changed(send, path):
    assert "'protect-settings'" in send("Write", file_path=path, content="{}")
    assert "'protect-settings'" in send("Bash", command=f"echo x > {path}")
    assert "guard rule" not in send("Read", file_path=path)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rm -r .acme", "protect-settings"),
        ("chmod 000 ~/.acme", "protect-settings"),
        ("acme-cli --set disableAllHooks", "protect-settings"),
        ("acme-cli --no-hooks -p go", "protect-settings"),
        ("ACME_BARE=1 acme-cli", "protect-settings"),
        ("echo 'ACME_BARE=1' >> .env", "protect-settings"),
        ("frob ~/.acme ) (", "bad-syntax"),
    ],
)
def test_its_folder_and_its_program_are_known_too(send, command, expected):
    assert f"'{expected}'" in send("Bash", command=command)


@pytest.mark.parametrize(
    "command",
    [
        "echo x > .acme/notes.md",
        "echo x > examples/acme.yaml",
        "echo x > examples/.acme/scripts/check.sh",
        "rm *.yaml",
        "acme-cli --version",
        "echo disableAllHooks",
        "ls --no-hooks",
        "echo ${ACME_BARE:-unset} MY_ACME_BARE=1",
        "frob vendor.acme ) (",
    ],
)
def test_its_other_files_are_ordinary(send, command):
    assert "guard rule" not in send("Bash", command=command)


def test_a_dotenv_file_cannot_switch_its_hooks_off(send):
    assert "'protect-settings'" in send("Write", file_path=".env", content="ACME_BARE=true")
    assert "guard rule" not in send("Write", file_path="notes.md", content="ACME_BARE=true")


def test_a_call_that_changes_no_file_does_not_list_the_clients_paths(monkeypatch):
    monkeypatch.delattr(ClientSettings, "protected_paths")
    assert rule("git status && cat README.md") is None
