"""The mcp plugin against a real server made with the SDK, over stdio and HTTP."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import support
from hookstead import Agent, Deny, Host, hookimpl
from support.models import Script, calls
from support.rig import Rig, is_alive

SERVER = str(Path(support.__file__).with_name("mcp_server.py"))
STDIO = {"command": sys.executable, "args": [SERVER]}


@pytest.fixture
def hosting(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def hosting(server, start_timeout=60, **options):
        mcp = {"servers": {"shop": server}, "start_timeout": start_timeout, "timeout": 90}
        home = tmp_path / "home"
        return Host(config={"plugins": {"mcp": mcp}}, home=home, discover=False, **options)

    return hosting


@pytest.fixture
def notices(caplog):
    return lambda: [record.getMessage() for record in caplog.records if record.name == "hookstead"]


@contextlib.contextmanager
def bound():
    """A socket of our own. It refuses connections until someone listens on it."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port, f"http://127.0.0.1:{port.getsockname()[1]}/mcp"


@pytest.fixture(scope="module")
def url():
    with bound() as (port, url):
        port.listen()
        command = [sys.executable, SERVER, str(port.fileno())]
        with subprocess.Popen(command, pass_fds=[port.fileno()]) as process:
            yield url
            process.kill()


async def use(host, *named, agent="default", **options):
    script = Script(*(calls((f"mcp__shop__{name}", args)) for name, args in named), "Done.")
    result = await host.run(agent, "Go.", model=script, confirm=False, **options)
    assert result.status == "completed", result.text
    return script


def offered(script):
    return {tool.name: tool for tool in script.requests[0].tools if tool.name.startswith("mcp__")}


async def test_a_stdio_server_gets_no_keys_is_shared_and_is_replaced_when_it_dies(
    hosting, notices, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "the-hosts-own")
    monkeypatch.setenv("SHOP_KEY", "for-the-shop")
    other = tmp_path / "other"
    other.mkdir()
    (other / "hookstead.toml").touch()

    async with hosting({**STDIO, "env": {"KEY": "${SHOP_KEY}"}}) as host:
        script = await use(host, *(("variable", {"name": n}) for n in ("KEY", "OPENAI_API_KEY")))
        assert script.results == ["for-the-shop", "unset"]

        (first,) = (await use(host, ("pid", {}))).results
        assert (await use(host, ("pid", {}), cwd=other)).results == [first]

        crashed, second = (await use(host, ("crash", {}), ("pid", {}))).results

    assert "the shelf fell" in crashed
    assert "may have taken effect" in crashed
    assert len([notice for notice in notices() if "'shop' is down" in notice]) == 1
    assert second != first
    with pytest.raises(ProcessLookupError):
        os.kill(int(second), 0)


async def test_two_hosts_on_one_home_have_a_server_each(hosting):
    async with hosting(STDIO) as host:
        (ours,) = (await use(host, ("pid", {}))).results
        async with hosting(STDIO) as other:
            (theirs,) = (await use(other, ("pid", {}))).results

        assert theirs != ours
        assert (await use(host, ("pid", {}))).results == [ours]
        with pytest.raises(ProcessLookupError):
            os.kill(int(theirs), 0)


def test_a_server_outlives_a_change_of_config(tmp_path):
    pids = tmp_path / "pids"
    args = ["-c", 'echo $$ >> "$0"; exec "$@"', str(pids), sys.executable, SERVER]
    table = f'[plugins.mcp.servers.shop]\ncommand = "sh"\nargs = {json.dumps(args)}\n'

    with Rig(tmp_path, table) as daemon:
        assert daemon.hook("true") is None
        daemon.configure(f"{table}[plugins.mcp]\nstart_timeout = 13")
        assert daemon.hook("true") is None

        assert "config and plugins reloaded" in daemon.log.read_text()
        (pid,) = pids.read_text().split()
        assert is_alive(pid)


async def test_the_model_sees_the_tools_their_results_and_their_errors(hosting, url):
    async with hosting({"url": url}) as host:
        script = await use(host, ("add", {"a": 2, "b": 3}), ("refuse", {}))
        (dotted,) = (name for name in offered(script) if "stock_level" in name)
        mixed = await use(host, (dotted.removeprefix("mcp__shop__"), {}))

    add = offered(script)["mcp__shop__add"]
    assert (add.description, add.parameters["required"]) == ("Add two prices.", ["a", "b"])
    assert "Prices are in cents." in repr(script.requests[0])
    assert script.results[0] == "5"
    assert "Out of stock." in script.results[1]
    assert mixed.results[0].startswith("12 left\n[image, not shown: The image is not a PNG")


async def test_a_server_of_the_newer_protocol_is_asked_to_tell_of_changes(hosting, notices):
    pears, plums = {"name": "pears"}, {"name": "plums"}

    async with hosting(STDIO) as host:
        await use(host, ("stock", pears), ("stock", plums))
        second = await use(host, ("pears", {}), ("stock", pears))
        third = await use(host)

    assert second.results[0] == "In stock."
    assert not {"mcp__shop__pears", "mcp__shop__plums"} & {*offered(third)}
    (notice,) = notices()
    assert "'plums' is left out. Its schema has an x-mcp-header" in notice


async def test_other_runtimes_are_not_offered_the_tools(hosting, url):
    async with hosting({"url": url}) as host, host.session("app") as session:
        added = await session.additions()

    assert (added.tools, added.instructions) == ((), ())


async def test_hooks_judge_the_calls(hosting, url):
    class Picky:
        @hookimpl
        def tool_execute_before(self, call):
            return Deny("Not that.") if call.kind == "mcp" else None

    async with hosting({"url": url}, plugins={"picky": Picky()}) as host:
        assert "Not that." in (await use(host, ("pid", {}))).results[0]


async def test_hooks_get_the_files_that_a_call_names(hosting, url, tmp_path):
    class Picky:
        @hookimpl
        def tool_execute_before(self, call):
            return Deny(f"Not {call.paths}.")

    async with hosting({"url": url}, plugins={"picky": Picky()}) as host:
        script = await use(host, ("read_file", {"path": "note"}), cwd=tmp_path)

    assert f"Not {(str(tmp_path / 'note'),)}." in script.results[0]


@pytest.mark.parametrize(("table", "status"), [({}, "waiting"), ({"confirm": False}, "completed")])
async def test_a_call_is_confirmed_unless_that_is_switched_off(hosting, url, table, status):
    script = Script(calls(("mcp__shop__pid", {})), "Done.")

    async with hosting({"url": url, **table}) as host:
        assert (await host.run("default", "Go.", model=script)).status == status


async def test_only_the_chosen_tools_are_offered(hosting, url, notices):
    async with hosting({"url": url, "tools": ["h*", "gone"]}) as host:
        assert sorted(offered(await use(host))) == ["mcp__shop__hang", "mcp__shop__header"]

    (notice,) = notices()
    assert "has no tool 'gone'" in notice


async def test_headers_can_hold_variables(hosting, url, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "for-the-shop")

    async with hosting({"url": url, "headers": {"X-Key": "key ${SHOP_KEY}"}}) as host:
        assert (await use(host, ("header", {"name": "x-key"}))).results == ["key for-the-shop"]


async def test_an_exempt_server_is_reached_whatever_the_proxy(hosting, url, monkeypatch):
    monkeypatch.setenv("all_proxy", url.replace("http", "socks"))
    monkeypatch.setenv("no_proxy", "::1/128,127.0.0.0/8")
    async with hosting({"url": url}) as host:
        assert offered(await use(host))


async def test_a_call_that_hangs_is_given_up(hosting, url):
    async with hosting({"url": url, "call_timeout": 0.1}) as host:
        assert "within its call_timeout" in (await use(host, ("hang", {}))).results[0]


async def test_an_http_server_that_dies_in_a_call_and_stays_away_is_said_to_be_down(
    hosting, notices
):
    with bound() as (port, url):
        port.listen()
        command = [sys.executable, SERVER, str(port.fileno())]
        with subprocess.Popen(command, pass_fds=[port.fileno()]) as process:
            port.close()
            try:
                async with hosting({"url": url}) as host:
                    crashed, later = (await use(host, ("crash", {}), ("pid", {}))).results
            finally:
                process.kill()

    assert "have taken effect" in crashed
    assert "'shop' is down" in later
    assert notices()


async def test_a_server_that_wants_a_login_says_so(hosting, url, notices):
    async with hosting({"url": url + "?locked"}) as host:
        assert offered(await use(host)) == {}

    (notice,) = notices()
    assert "it answered 401, so check `headers`" in notice


async def test_a_server_that_forgot_the_session_is_joined_again(hosting, url):
    async with hosting({"url": url + "?old"}) as host:
        (first,) = (await use(host, ("header", {"name": "mcp-session-id"}))).results
        httpx.delete(url, headers={"mcp-session-id": first}).raise_for_status()
        (second,) = (await use(host, ("header", {"name": "mcp-session-id"}))).results

    assert second.isalnum()
    assert second != first


def python(code):
    return {"command": sys.executable, "args": ["-c", code]}


@pytest.mark.parametrize(
    ("server", "start_timeout", "cause"),
    [
        ({"command": "/no/such/server"}, 60, "No such file or directory"),
        (python("print('junk'); exit('no licence')"), 60, "no licence"),
        (python("import sys; sys.stdin.read()"), 0.2, "did not answer within start_timeout"),
        ({**STDIO, "env": {"A": "${NOT_SET_ANYWHERE}"}}, 60, "NOT_SET_ANYWHERE is not set"),
        ({"url": None}, 60, "connection"),
        ({"url": None, "headers": {"X-Key": "hush\nhush"}}, 60, "the header X-Key"),
    ],
    ids=["missing", "exits", "silent", "variable", "refused", "header"],
)
async def test_a_dead_server_gives_one_notice_and_the_turn_goes_on(
    hosting, notices, server, start_timeout, cause
):
    agent = Agent("buyer").use("mcp.shop")

    with bound() as (_, nobody):
        server = {**server, "url": nobody + "?key=hush"} if "url" in server else server
        async with hosting(server, start_timeout, agents=[agent]) as host:
            assert offered(await use(host)) == {}
            await use(host, agent="buyer")

    (notice,) = notices()
    assert "MCP server 'shop' is down" in notice
    assert cause in notice
    assert "hush" not in notice


async def complaint(host):
    script = Script(calls(("shell", {"command": "true"})), "Done.")
    async with host:
        await host.run("default", "Go.", model=script, confirm=False)
    return script.results[0]


async def test_a_missing_sdk_names_the_install_command(hosting, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)

    assert "pip install '.[mcp]'" in await complaint(hosting(STDIO))


@pytest.mark.parametrize(
    ("server", "fault"),
    [
        ({}, "give either `command` or `url`"),
        ({**STDIO, "max_output": 0}, "`max_output` must be"),
        ({"url": "localhost"}, "must start with http://"),
        ({**STDIO, "headers": {"A": "b"}}, "`headers` goes with `url`"),
    ],
)
async def test_a_bad_server_table_is_named(hosting, server, fault):
    said = await complaint(hosting(server))

    assert "servers.shop" in said
    assert fault in said
