"""Listing `hookstead mcp` in the clients' files, by `install`, `uninstall` and `setup`."""

import io
import json
import stat
import sys

import pytest

from hookstead import HooksteadError, InvalidError
from hookstead._cli import parser
from hookstead._cli.console import Console
from hookstead._clients.mcp_install import write_servers
from hookstead.adapters import bundled_clients
from support.cli import cli
from support.hooks import write
from support.machine import source
from support.users import HOUSE_RULES

CLAUDE, CODEX = ".claude.json", ".codex/config.toml"
OPENCODE = ".config/opencode/opencode.json"
CLIENTS = {CLAUDE: "claude-code", CODEX: "codex", OPENCODE: "opencode", f"{OPENCODE}c": "opencode"}
THEIRS = '[mcp_servers.shop]\ncommand = "shop"  # Ours.\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The user's HOME."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sh").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (tmp_path / "user").mkdir()
    return tmp_path / "user"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def listed(client, path):
    return bundled_clients()[client].mcp.find(path)


async def doctor():
    output = io.StringIO()
    args = parser().parse_args(["doctor"])
    await args.command(args, Console(output, output))
    return output.getvalue()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (CLAUDE, None),
        (CLAUDE, '{"key":"hush","projects":{"/a":{"mcpServers":{}}}}'),
        (CLAUDE, '{\n  "mcpServers": {},\n  "key": "hush"\n}'),
        (CLAUDE, '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"shop": {"env": "hush"}\r\n\t}\r\n}\r\n'),
        (CODEX, None),
        (CODEX, 'key = "hush"'),
        (CODEX, f"# Mine.\n{THEIRS}\n[tui]\n# Later.\n\n"),
        (CODEX, f"\ufeff{THEIRS}".replace("\n", "\r\n")),
        (CODEX, "[mcp_servers]\n"),
        (CODEX, 'mcp_servers.shop.command = "shop"\n'),
        (CODEX, 'mcp_servers = {shop = {command = "shop"}}\n'),
        (OPENCODE, None),
        (f"{OPENCODE}c", '{\n  // Mine.\n  "mcp": {\n    "shop": {}, // Ours.\n  },\n}\n'),
    ],
)
async def test_an_install_is_shown_made_once_and_undone_byte_for_byte(folder, home, name, text):
    client, path = CLIENTS[name], folder / name
    if text:
        put(path, text).chmod(0o640)
    before = files(folder)

    shown = await cli("install", client, "--mcp", "--dry-run")
    assert f"Would change {path}" in shown
    assert "hush" not in shown
    assert files(folder) == before

    await cli("install", client, "--mcp")
    assert listed(client, path)[-5:] == ["mcp", "--client", client, "--home", str(home)]
    assert stat.S_IMODE(path.stat().st_mode) == (0o640 if text else 0o600)
    installed = files(folder)
    assert "lists `hookstead mcp` already" in await cli("install", client, "--mcp")
    assert f"Would change {path}" in await cli("uninstall", client, "--dry-run")
    assert files(folder) == installed

    await cli("uninstall", client)
    assert files(folder) == before


async def test_what_the_user_and_codex_write_later_is_kept(folder, tmp_path, monkeypatch):
    path = put(folder / CODEX, THEIRS)
    await cli("install", "codex", "--mcp")
    later = '\n# My projects.\n[projects."/a"]\ntrust_level = "trusted"\n'
    ours = 'enabled = false\n\n[mcp_servers.hookstead.tools.pin]\napproval_mode = "approve"\n'
    before = put(path, path.read_text() + ours + later).read_text()

    assert "is switched off" in await cli("install", "codex", "--mcp")
    monkeypatch.setenv("HOOKSTEAD_HOME", str(tmp_path / "moved"))
    await cli("install", "codex", "--mcp")
    assert path.read_text() == before.replace(str(tmp_path / "home"), str(tmp_path / "moved"))

    await cli("uninstall", "codex")
    assert path.read_text() == THEIRS + later


async def test_each_client_gets_the_file_that_it_reads(folder, project, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder / "work"))
    await cli("install", "claude-code", "--mcp")
    assert listed("claude-code", folder / "work" / CLAUDE)
    with pytest.raises(InvalidError, match="no --mcp in the project scope"):
        await cli("install", "claude-code", "--mcp", "--scope", "project")
    assert files(project) == {}

    for client, name in {"codex": CODEX, "opencode": ".opencode/opencode.json"}.items():
        await cli("install", client, "--mcp", "--scope", "project")
        assert listed(client, project / name)

    later = put(project / ".opencode/opencode.jsonc", "{}")
    for client in ("codex", "opencode"):
        await cli("uninstall", client, "--scope", "project")
    assert files(project) == {later: b"{}"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (CLAUDE, '{"mcpServers": {"hookstead": {"command": "other"}}}'),
        (CLAUDE, '{"mcpServers": {"hookstead": {"type": "http", "url": "http://127.0.0.1"}}}'),
        (CLAUDE, '{"mcpServers": []}'),
        (CLAUDE, '{"cut off'),
        (CODEX, '[mcp_servers.hookstead]\ncommand = "other"\n'),
        (CODEX, '[mcp_servers.hookstead]\nurl = "http://127.0.0.1"\n'),
        (CODEX, "mcp_servers = 1\n"),
        (CODEX, "[cut off"),
        (OPENCODE, '{"mcp": {"hookstead": {"type": "local", "command": [1]}}}'),
    ],
)
async def test_a_broken_file_or_another_server_of_our_name_is_left_alone(folder, name, text):
    path = put(folder / name, text)

    with pytest.raises(InvalidError, match=str(path)):
        await cli("install", CLIENTS[name], "--mcp")
    await cli("uninstall", CLIENTS[name])

    assert files(folder) == {path: text.encode()}


async def test_the_hooks_are_uninstalled_though_our_entry_cannot_be(folder):
    await cli("install", "claude-code", "--mcp")
    path = put(folder / CLAUDE, (folder / CLAUDE).read_text()[:-9])

    with pytest.raises(InvalidError, match="not valid JSON"):
        await cli("uninstall", "claude-code")

    assert [*files(folder)] == [path]


def test_a_file_that_the_client_has_written_meanwhile_is_not_replaced(folder):
    change = bundled_clients()["claude-code"].mcp.plan(put(folder / CLAUDE, "{}"), ["hookstead"])
    path = put(folder / CLAUDE, '{"new": 1}')

    with pytest.raises(HooksteadError, match="has just changed"):
        write_servers(change)

    assert path.read_text() == '{"new": 1}'


async def test_setup_lists_the_server_where_it_can(folder, machine):
    (folder / ".claude").mkdir()
    put(folder / CLAUDE, '{"cut off')
    put(folder / OPENCODE, "{}")

    said = await cli("setup", "--yes")

    assert f"Claude Code will not get the plugins' tools: {folder / CLAUDE}" in said
    assert "claude-code: a call went through the hook" in said
    assert f"ok    opencode: {folder / OPENCODE} lists `hookstead mcp`" in said
    assert "There is nothing to change." in await cli("setup", "--yes")


async def test_doctor_says_what_does_not_reach_a_client(folder, machine, monkeypatch):
    machine.plugin("house_rules", HOUSE_RULES.read_text())
    late = "return [capability('late', instructions='Later.', enabled=False)]"
    machine.plugin("late", source(f"@hookimpl\ndef register_capabilities(): {late}"))
    missed = "claude-code: the tools and instructions of house, late do not reach it."

    await cli("install", "claude-code")
    assert f"note  {missed} Run `hookstead install claude-code --mcp`." in await cli("doctor")

    await cli("install", "claude-code", "--mcp")
    said, text = await cli("doctor"), (folder / CLAUDE).read_text()
    assert f"ok    claude-code: {folder / CLAUDE} lists `hookstead mcp`" in said
    assert "of late do not reach it. A capability that starts switched off" in said

    for broken, message in {
        text.replace(sys.executable, "/gone/python"): "FAIL  claude-code: the MCP server in",
        text[:-9]: f"FAIL  claude-code: {folder / CLAUDE} is not valid JSON",
        json.dumps({"mcpServers": {"hookstead": {"command": "sh"}}}): "another MCP server named",
    }.items():
        put(folder / CLAUDE, broken)
        assert message in await doctor()

    monkeypatch.setitem(sys.modules, "mcp", None)
    put(folder / CLAUDE, text)
    assert f"FAIL  claude-code: the MCP server in {folder / CLAUDE} needs the mcp" in await doctor()
    (folder / CLAUDE).unlink()
    assert f"{missed} `hookstead install claude-code --mcp` needs the mcp" in await cli("doctor")


async def test_a_client_whose_adapter_lists_no_servers_is_named(machine):
    acme = """
        from hookstead.adapters import *

        @hookimpl
        def register_clients():
            protocol, settings = CommandHooks({"Before": "call"}), JsonSettings(user="~/acme.json")
            return [ClientAdapter(name="acme", protocol=protocol, settings=settings)]
    """
    machine.plugin("acme", source(acme))
    machine.plugin("house_rules", HOUSE_RULES.read_text())

    with pytest.raises(InvalidError, match="acme has no --mcp"):
        await cli("install", "acme", "--mcp")
    await cli("install", "acme")

    assert "of house do not reach it. Its adapter cannot list an MCP server." in await doctor()


@pytest.mark.parametrize("version", [None, "1.12.0"])
async def test_without_a_usable_sdk_the_extra_is_named(folder, tmp_path, monkeypatch, version):
    if version:
        write(tmp_path / "site/mcp-1.dist-info/METADATA", f"Name: mcp\nVersion: {version}\n")
        monkeypatch.syspath_prepend(tmp_path / "site")
    else:
        monkeypatch.setitem(sys.modules, "mcp", None)

    for arguments in (["mcp"], ["install", "codex", "--mcp"]):
        with pytest.raises(HooksteadError, match=r"pip install '\.\[mcp\]'"):
            await cli(*arguments)

    assert files(folder) == {}
