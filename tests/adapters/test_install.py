"""`hookstead install` and `uninstall` change only what is ours, and put back every byte."""

import asyncio
import io
import json
import random
import subprocess

import pytest

from hookstead import HooksteadError
from hookstead._cli import parser
from hookstead._cli.console import Console
from hookstead.adapters import bundled_clients
from support.payloads import denial, shell

PLACES = {
    ("claude-code", "user"): "user/.claude/settings.json",
    ("claude-code", "project"): "project/.claude/settings.local.json",
    ("claude-code", "managed"): "root/etc/claude-code/managed-settings.d/hookstead.json",
    ("codex", "user"): "user/.codex/hooks.json",
    ("codex", "project"): "project/.codex/hooks.json",
    ("codex", "managed"): "root/etc/codex/hooks.json",
    ("opencode", "user"): "user/.config/opencode/plugins/hookstead.js",
    ("opencode", "project"): "project/.opencode/plugins/hookstead.js",
    ("opencode", "managed"): "root/etc/opencode/hookstead.js",
}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo é // mine"}]}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run `install` or `uninstall` in this process, which is quick enough for a property test."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setattr("sys.platform", "linux")
    commands = parser()

    def run(*arguments):
        args, out = commands.parse_args([*arguments, f"--root={tmp_path}/root"]), io.StringIO()
        asyncio.run(args.command(args, Console(out, out)))
        return out.getvalue()

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("client", "scope"), PLACES)
def test_each_scope_is_idempotent_and_leaves_nothing_behind(run, tmp_path, client, scope):
    path, target = tmp_path / PLACES[client, scope], (client, "--scope", scope)

    assert "hookstead_launcher" in run("install", *target, "--dry-run")
    assert not files(tmp_path)

    run("install", *target)
    installed = files(tmp_path)
    assert (b"--home" in installed[path]) == (scope != "managed")  # Each user has their own.
    assert "Already installed" in run("install", *target)
    run("uninstall", *target, "--dry-run")
    assert files(tmp_path) == installed

    run("uninstall", *target)
    assert not files(tmp_path)
    assert "Not installed" in run("uninstall", *target)


def scribble(value, dice, gaps):
    """Write JSON with gaps wherever they may be."""
    if not value or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=dice.random() < 0.5)

    def padded(item):
        return dice.choice(gaps) + scribble(item, dice, gaps) + dice.choice(gaps)

    if isinstance(value, list):
        return f"[{','.join(map(padded, value))}]"
    members = dice.sample(sorted(value), len(value))
    return "{" + ",".join(f"{padded(key)}:{padded(value[key])}" for key in members) + "}"


def odd_layouts(settings, *, comments=False):
    for seed in range(30):
        dice = random.Random(seed)
        gaps = ["", " ", "\t", "\n", "\n\n    ", "\n\t"]
        gaps += [' // a "note", ]\n', "/* { // */", "\n  // Ours.\n  "] * comments
        chosen = {key: value for key, value in settings.items() if dice.random() < 0.7}
        text = scribble(chosen, dice, dice.sample(gaps, 3)) + dice.choice(gaps)
        text = dice.choice(["", "\ufeff"]) + text.replace("\n", dice.choice(["\n", "\r\n"]))
        yield chosen, text.encode()


def test_any_layout_comes_back_byte_for_byte(run, write):
    hooks = {"PreToolUse": [THEIRS, THEIRS], "Stop": [THEIRS], "Moonrise": [THEIRS]}
    others = {"description": 'Mine: } ] "//" ☃', "env": {}, "limits": [1e3, None, {"hooks": []}]}
    for settings, before in odd_layouts({"hooks": hooks, **others}):
        path = write(PLACES["codex", "user"], before)

        run("install", "codex")

        after = path.read_bytes()
        installed = json.loads(after)
        *theirs, ours = installed["hooks"]["PreToolUse"]  # Codex's trust goes by position.
        assert theirs == settings.get("hooks", {}).get("PreToolUse", [])
        assert "hookstead_launcher" in ours["hooks"][0]["command"]
        assert {**installed, "hooks": None} == {**settings, "hooks": None}
        assert after.count(b"\r\n") in (0, after.count(b"\n"))
        run("uninstall", "codex")
        assert path.read_bytes() == before


def test_comments_stay_where_the_client_allows_them(run, write):
    settings = {"plugin": ["theirs", "https://example.com/x"], "share": "disabled"}
    for _, before in odd_layouts(settings, comments=True):
        path = write("root/etc/opencode/opencode.json", before)

        run("install", "opencode", "--scope", "managed")

        assert path.read_bytes().count(b'"file:///etc/opencode/hookstead.js"') == 1
        run("uninstall", "opencode", "--scope", "managed")
        assert path.read_bytes() == before


@pytest.mark.parametrize("before", ['{"plugin": ["a",],}', '{"a": 1, // last\n}', "{ /* */ }"])
def test_trailing_commas_and_lone_comments_stay(run, write, before):
    path = write("root/etc/opencode/opencode.json", before)

    run("install", "opencode", "--scope", "managed")
    run("uninstall", "opencode", "--scope", "managed")

    assert path.read_text() == before


@pytest.mark.parametrize(
    "broken",
    [b'{"hooks": ', b"{} {}", b"// Mine.\n{}", b'{"a": 1,}', b"[]", b"\xff{}", b"[" * 5000],
    ids=["cut", "twice", "comment", "comma", "list", "binary", "deep"],
)
@pytest.mark.parametrize("action", ["install", "uninstall"])
def test_a_file_that_does_not_parse_is_left_untouched(run, write, action, broken):
    path = write(PLACES["claude-code", "user"], broken)

    with pytest.raises(HooksteadError, match=r"settings\.json .* left untouched"):
        run(action, "claude-code")

    assert files(path.parent) == {path: broken}


@pytest.mark.parametrize(
    ("client", "content"),
    [("codex", '{"hooks": []}'), ("codex", '{"hooks": {"Stop": 1}}'), ("opencode", "// Mine.")],
)
def test_a_file_of_another_shape_is_left_untouched(run, write, client, content):
    path = write(PLACES[client, "user"], content)

    with pytest.raises(HooksteadError, match="left untouched"):
        run("install", client)

    assert path.read_text() == content


def test_what_the_user_added_later_stays(run, tmp_path):
    run("install", "claude-code")
    path = tmp_path / PLACES["claude-code", "user"]
    settings = json.loads(path.read_text())
    lookalike = {"type": "http", "url": "https://example.com/hooks/claude-code"}
    settings["hooks"]["Stop"][0]["hooks"].append(lookalike)
    settings["hooks"]["PreToolUse"] += [THEIRS, settings["hooks"]["PreToolUse"][0]]
    path.write_text(json.dumps(settings))

    run("uninstall", "claude-code")

    hooks = {"Stop": [{"hooks": [lookalike]}], "PreToolUse": [THEIRS]}
    assert json.loads(path.read_text()) == {"hooks": hooks}


def test_a_stale_entry_is_updated_in_its_place(run, write):
    stale = {"hooks": [{"type": "command", "command": "/old/bin/hookstead hook codex"}]}
    path = write(PLACES["codex", "user"], json.dumps({"hooks": {"Stop": [stale, THEIRS]}}))

    run("install", "codex")

    ours, theirs = json.loads(path.read_text())["hooks"]["Stop"]
    assert theirs == THEIRS
    assert "hookstead_launcher" in ours["hooks"][0]["command"]


def test_a_linked_file_stays_a_link_and_keeps_its_mode(run, write, tmp_path):
    real = write("dotfiles/hooks.json", "{}")
    real.chmod(0o640)
    link = tmp_path / PLACES["codex", "user"]
    link.parent.mkdir(parents=True)
    link.symlink_to(real)

    run("install", "codex")

    assert link.is_symlink()
    assert "PreToolUse" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640


def test_codexs_feature_is_switched_on_and_its_trust_is_never_written(run, write):
    config = write("user/.codex/config.toml", "# Mine.\n[features]\nhooks = false  # Why?\n")

    assert "/hooks" in run("install", "codex")

    assert config.read_text() == "# Mine.\n[features]\nhooks = true  # Why?\n"


def test_switching_codexs_feature_on_keeps_the_line_ends_of_its_config(run, write):
    config = write("user/.codex/config.toml", "")
    config.write_bytes(b"# Mine.\r\n[features]\r\nhooks = false\r\n")

    run("install", "codex")

    assert config.read_bytes() == b"# Mine.\r\n[features]\r\nhooks = true\r\n"


@pytest.mark.parametrize("text", ["features = true\n", "hooks = 1\n", "[hooks]\nstate = 1\n"])
def test_a_codex_config_of_the_wrong_shape_trusts_no_hook(run, write, tmp_path, monkeypatch, text):
    monkeypatch.setenv("PATH", "")
    write("user/.codex/config.toml", text)
    run("install", "codex")

    hooks = tmp_path / PLACES["codex", "user"]
    [problem] = bundled_clients()["codex"].settings.problems("user", hooks)

    assert "until you trust it" in problem


@pytest.mark.parametrize("client", ["opencode", "pi"])
def test_a_damaged_script_can_be_installed_again_or_removed(run, monkeypatch, client):
    monkeypatch.delenv("PI_CODING_AGENT_DIR", raising=False)
    monkeypatch.setenv("PATH", "")  # With node, OpenCode's script is run and not parsed.
    settings = bundled_clients()[client].settings
    run("install", client)
    script = settings.path("user")
    whole = script.read_text()
    damaged = whole.replace("const COMMAND = [", "const COMMAND = [oops, ")

    script.write_text(damaged)
    with pytest.raises(HooksteadError, match=f"Run `hookstead install {client}` again"):
        settings.find(script, "any")
    run("install", client)
    assert script.read_text() == whole

    script.write_text(damaged)
    run("uninstall", client)
    assert not script.exists()


def test_worktrees_are_left_to_git_and_only_named_files_are_watched(run, tmp_path):
    run("install", "claude-code", "--watch", ".envrc", "--watch", "TODO.md")

    hooks = json.loads((tmp_path / PLACES["claude-code", "user"]).read_text())["hooks"]
    assert "WorktreeCreate" not in hooks
    assert hooks["FileChanged"][0]["matcher"] == ".envrc|TODO.md"


def test_the_installed_command_needs_no_environment(run, resident, tmp_path, monkeypatch):
    odd_home = tmp_path / "it's a $HOME"
    odd_home.symlink_to(resident.home)
    monkeypatch.setenv("HOOKSTEAD_HOME", str(odd_home))
    run("install", "codex")
    [group] = json.loads((tmp_path / PLACES["codex", "user"]).read_text())["hooks"]["PreToolUse"]

    reply = subprocess.check_output(
        ["/bin/sh", "-c", group["hooks"][0]["command"]],
        input=json.dumps(shell("codex", "touch forbidden")).encode(),
        env={},
    )

    assert "The house rules forbid it." in denial(json.loads(reply))
