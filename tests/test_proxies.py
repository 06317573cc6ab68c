"""The proxy variables: which proxy a URL gets, and that each HTTP client goes by that."""

import os
import sys

import pytest

from hookstead import Agent, Host, InvalidError, ToolCall
from hookstead.proxies import proxy_for
from support.providers import ModelServer

PROXY = "http://proxy.test:3128"


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setitem(sys.modules, "socksio", None)

    def variables(**values):
        for name, value in values.items():
            monkeypatch.setenv(name, value)

    return variables


@pytest.mark.parametrize(
    ("entries", "exempt", "proxied"),
    [
        ("a.test", "http://A.test", "http://data.test"),
        ("A.test", "https://www.a.test:8", "http://a.test.example"),
        (".a.test", "http://www.a.test", "http://a.test"),
        ("*.a.test", "http://www.a.test", "http://data.test"),
        ("a.test:443", "https://a.test", "http://a.test"),
        ("https://a.test", "https://a.test", "http://a.test"),
        ("10.0.0.0/8", "http://10.1.2.3:8", "http://11.0.0.1"),
        ("10.0.0.1/8", "http://10.1.2.3", "http://a.test"),
        ("127.0.0.1:8", "http://127.0.0.1:8", "http://127.0.0.1:9"),
        ("::1", "http://[0::1]:8", "http://[::2]"),
        ("[::1]", "http://[::1]", "http://127.0.0.1"),
        ("[::1]:8", "http://[::1]:8", "http://[::1]:9"),
        ("fd00::/8", "http://[fd12::1]", "http://10.0.0.1"),
        (" b.test, ,[,a:b:c,<local>,/ a.test ", "http://a.test", "http://c.test"),
    ],
)
def test_no_proxy_exempts_what_it_names_and_no_more(variables, entries, exempt, proxied):
    variables(ALL_PROXY=PROXY, NO_PROXY=entries)

    assert (proxy_for(exempt), proxy_for(proxied)) == (None, PROXY)


@pytest.mark.parametrize(
    ("values", "proxy"),
    [
        ({"HTTP_PROXY": PROXY}, None),
        ({"HTTPS_PROXY": "proxy.test:3128", "ALL_PROXY": "socks5://other.test"}, PROXY),
        ({"https_proxy": PROXY, "HTTPS_PROXY": "http://other.test"}, PROXY),
        ({"ALL_PROXY": "junk://", "no_proxy": "b.test,*"}, None),
        ({"ALL_PROXY": PROXY, "no_proxy": "b.test", "NO_PROXY": "a.test"}, None),
    ],
)
def test_the_variable_for_the_scheme_counts_in_either_case(variables, values, proxy):
    variables(**values)

    assert proxy_for("https://a.test") == proxy


def test_socks_means_socks5_once_its_package_is_there(variables, monkeypatch, tmp_path):
    (tmp_path / "socksio.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "socksio")
    variables(ALL_PROXY="socks://proxy.test:1080/")

    assert proxy_for("https://a.test") == "socks5://proxy.test:1080/"


@pytest.mark.parametrize(
    ("proxy", "fix"),
    [
        ("socks5://me:hush@proxy.test", "socksio. Install that"),
        ("socks4://me:hush@proxy.test", "Write it like"),
        ("http://me:hush@proxy.test:port", "Write it like"),
    ],
)
def test_a_needed_proxy_that_cannot_be_used_is_explained_unquoted(variables, proxy, fix):
    variables(ALL_PROXY=proxy)

    with pytest.raises(InvalidError, match=f"ALL_PROXY .*{fix}.*add a.test to NO_PROXY") as caught:
        proxy_for("https://a.test")
    assert "hush" not in str(caught.value)


async def turn(server):
    options = {"config": server.config, "discover": False, "model": "openai:m"}
    async with Host(agents=[Agent("a")], **options) as host:
        return await host.run("a", "Go.")


async def test_a_model_is_reached_by_the_route_that_the_variables_give(variables, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ModelServer("Hi.") as server, ModelServer() as proxy:
        variables(ALL_PROXY=proxy.url.replace("http", "socks"))
        assert "needs the package socksio" in (await turn(server)).text

        variables(HTTP_PROXY=proxy.url)
        assert f"through a proxy: HTTP 404: There is no {server.url}" in (await turn(server)).text

        variables(NO_PROXY="::1/128,127.0.0.0/8")
        assert (await turn(server)).text == "Hi."


async def test_a_central_daemon_that_is_exempt_is_reached(variables):
    with ModelServer() as server:
        variables(ALL_PROXY=server.url.replace("http", "socks"), NO_PROXY="::1/128,127.0.0.0/8")
        variables(HOOKSTEAD_CENTRAL_TOKEN="token")
        config = {"central": {"url": server.url}}
        async with Host(config=config, discover=False) as host, host.session("app") as session:
            permit = await session.before_tool(ToolCall("a", "look"))

    assert "There is no /rulings/" in permit.reason
