"""Real folders and links, and the tools that are not a shell."""

import pytest

from hookstead import ToolCall
from support.guard import rule


@pytest.fixture
def where(tmp_path):
    """A home with a project in it, both under the temporary folder."""
    user = tmp_path / "u"
    (user / "proj/.git").mkdir(parents=True)
    (user / "proj/src").mkdir()
    return {"cwd": user / "proj", "user": user, "home": tmp_path / "hookstead"}


def use(kind, path, name="tool", **args):
    return ToolCall("1", name, args, kind=kind, paths=(str(path),))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rm -rf build", None),
        ("rm -rf /tmp/build-123", None),
        ("rm -rf .", "delete-everything"),
        ("rm -rf ~", "delete-everything"),
        ("rm -rf .git", "delete-history"),
        ("rm -rf ../other", "delete-outside"),
        ("rm -rf ~/../neighbour", "delete-outside"),
    ],
)
def test_a_project_and_a_home_in_the_temporary_folder_are_not_scratch(where, command, expected):
    assert rule(command, **where) == expected


def test_the_project_is_the_repository_around_the_working_folder(where):
    where["cwd"] /= "src"
    assert rule("rm -rf ../build", **where) is None
    assert rule("rm -rf ..", **where) == "delete-everything"


def test_working_in_the_home_does_not_make_it_a_project():
    assert rule("rm -rf Documents", cwd="/home/u") == "delete-outside"
    assert rule("rm draft.txt", cwd="/home/u") is None


@pytest.mark.parametrize(
    "cwd", ["/", "/etc", "/var", "/var/lib/mysql", "/home", "/home/v", "/home/u/.config"]
)
def test_a_shared_folder_is_not_taken_for_a_project(cwd):
    assert rule("rm -rf old", cwd=cwd) == "delete-outside"


@pytest.mark.parametrize("cwd", ["/app", "/usr/src/app", "/srv/shop", "/home/u/Documents/shop"])
def test_any_other_folder_is_a_project_without_git(cwd):
    assert rule("rm -rf old", cwd=cwd) is None


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat /home/u/.kube/config", "read-secret"),
        ("cat ../.local/share/hookstead/token", "read-secret"),
        ("tar czf /tmp/all.tgz /home/u", "read-secret"),
        ("echo x > ../.codex/config.toml", "protect-settings"),
        ("echo x > /home/u/.local/share/hookstead/config.toml", "protect-settings"),
        ("echo x > ../.bashrc", "overwrite-system"),
        ("rm -rf /home/u/proj/build", None),
    ],
)
def test_a_home_is_guarded_when_the_variable_names_another(tmp_path, command, expected):
    assert rule(command, user=tmp_path) == expected


def test_deleting_through_a_link_is_checked_by_where_it_leads(where):
    (where["user"] / "photos").mkdir()
    (where["cwd"] / "link").symlink_to(where["user"] / "photos")
    assert rule("rm -rf link", **where) is None
    assert rule("rm -rf link/", **where) == "delete-outside"
    assert rule("rm -rf link/2020", **where) == "delete-outside"


def test_checking_out_a_name_that_is_a_folder_discards_changes(where):
    assert rule("git checkout src", **where) == "git-discard"
    assert rule("git checkout develop", **where) is None


@pytest.mark.parametrize("kind", ["read", "search", "edit", "mcp", "other"])
def test_no_tool_reads_a_secret(kind):
    assert rule(use(kind, "/home/u/proj/.env")) == "read-secret"
    assert rule(use(kind, "/home/u/.ssh/id_rsa")) == "read-secret"
    assert rule(use(kind, "/home/u/proj/.env.example")) is None


def test_a_search_cannot_pick_secrets_with_a_glob():
    assert rule(use("search", "/home/u/proj", glob="**/.env*")) == "read-secret"
    assert rule(use("search", "/home/u/proj", glob="*.py")) is None


def test_a_link_to_a_secret_is_a_secret(where):
    (where["cwd"] / ".env").write_text("KEY=1")
    (where["cwd"] / "notes.txt").symlink_to(".env")
    assert rule(use("read", where["cwd"] / "notes.txt"), **where) == "read-secret"
    assert rule("cat notes.txt", **where) == "read-secret"


@pytest.mark.parametrize(
    "path",
    [
        "{home}/config.toml",
        "{home}/plugins/allow.py",
        "{home}/trust/abc",
        "{home}/journal.db",
        "{home}/pause.json",
        "{home}/run/socket",
        "{home}/bin/hook",
        "{home}/audit.jsonl",
        "/etc/hookstead/config.toml",
        "{cwd}/hookstead.toml",
        "{cwd}/.hookstead/plugins/allow.py",
        "{cwd}/.claude/settings.local.json",
        "{user}/.claude/settings.json",
        "{user}/.codex/hooks.json",
        "{user}/.codex/config.toml",
        "{user}/.config/opencode/plugins/hookstead.js",
    ],
)
def test_hook_settings_can_be_read_but_not_changed(where, path):
    path = path.format(**where)
    assert rule(use("read", path), **where) is None
    for call in (use("write", path), use("edit", path), use("mcp", path, "write_file")):
        assert rule(call, **where) == "protect-settings"
    assert rule(f"echo x >> {path}", **where) == "protect-settings"


@pytest.mark.parametrize("name", ["token", "central-token", "run/daemon.json"])
def test_a_token_cannot_be_read(where, name):
    assert rule(use("read", where["home"] / name), **where) == "read-secret"


def test_settings_that_are_a_link_are_protected_where_they_really_are(where):
    real = where["cwd"] / "claude.json"
    real.write_text("{}")
    (where["user"] / ".claude").mkdir()
    (where["user"] / ".claude/settings.json").symlink_to(real)
    assert rule(use("write", real), **where) == "protect-settings"


def test_a_client_that_keeps_its_settings_elsewhere_is_protected_there():
    assert rule(use("write", "/opt/c/hooks.json"), CODEX_HOME="/opt/c") == "protect-settings"


def test_a_glob_counts_once_it_would_catch_the_projects_config(where):
    assert rule("rm *.toml", **where) is None
    (where["cwd"] / "hookstead.toml").touch()
    assert rule("rm *.toml", **where) == "protect-settings"


def test_ordinary_files_can_be_written():
    assert rule(use("write", "/home/u/proj/src/app.py")) is None
    assert rule(use("write", "/home/u/proj/.claude/commands/review.md")) is None
