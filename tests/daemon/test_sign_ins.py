"""Each browser's own token, and the links that give one."""

import asyncio
import time

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from hookstead._daemon import sign_ins
from hookstead._daemon.sign_ins import derived, ticket
from hookstead._daemon.tokens import Tokens, create_token, revoke_token
from hookstead._stores.store import Store, open_database
from support.cli import cli
from support.rig import until

FIREFOX = "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0"


def request(daemon, token, method, path):
    headers = {"Authorization": f"Bearer {token}", "User-Agent": FIREFOX}
    return httpx.request(method, daemon.url + path, headers=headers, trust_env=False, verify=False)


def sign_in(daemon, token):
    return request(daemon, token, "POST", "/sign-in").json()["token"]


@pytest.fixture
async def store(home):
    home.mkdir()
    yield (store := await Store.open(open_database(None, home)))
    await store.close()


def test_signing_out_ends_that_browsers_token_and_its_stream_and_no_other(daemon):
    first, second = (sign_in(daemon, ticket(daemon.token)) for _ in "12")
    assert sign_in(daemon, first) == first != second

    with daemon.socket("/events", first) as socket:
        until(socket, "server.connected")
        assert request(daemon, first, "POST", "/sign-out").json() == {"done": True}
        with pytest.raises(ConnectionClosed):
            until(socket, "nothing")
    assert [request(daemon, each, "GET", "/me").status_code for each in (first, second)] == [
        401,
        200,
    ]
    assert daemon.post("/sign-out") == {"done": False}


def test_a_browser_is_listed_and_can_be_signed_out_from_another(daemon):
    token = sign_in(daemon, daemon.token)
    me = request(daemon, token, "GET", "/me").json()
    (listed,) = [each for each in daemon.get("/sign-ins") if each["id"] == me["signIn"]]

    assert (me["name"], "approve" in me["may"], token == daemon.token) == ("owner", True, False)
    assert listed["browser"] == "Firefox (X11; Linux x86_64)"
    assert listed["expires"] == me["expires"] == listed["created"] + 30 * 86_400
    assert [daemon.http.delete(f"/sign-ins/{me['signIn']}").status_code for _ in "12"] == [200, 404]
    assert request(daemon, token, "GET", "/me").status_code == 401


async def test_a_link_works_once_for_any_daemon_of_the_journal_and_not_for_long(store, monkeypatch):
    used, late = ticket("owner"), ticket("owner")
    assert await Tokens("owner", store).redeem(used, "")
    assert not await Tokens("owner", store).redeem(used, "")
    assert not await Tokens("another", store).redeem(late, "")

    later = time.time() + 122
    monkeypatch.setattr(time, "time", lambda: later)
    assert used != late
    assert not await Tokens("owner", store).redeem(late, "")


async def test_a_browser_has_the_scopes_of_its_token_and_ends_with_it(store):
    tokens, named = Tokens("owner", store), await create_token(store, "ann", ["read"])
    own = await tokens.sign_in(named, await tokens.identify(named), "")
    by_link = await tokens.redeem(ticket("owner"), "")
    who = await tokens.identify(own)
    assert (who.name, who.scopes) == ("ann", ("read",))
    assert await Tokens("a new owner token", store).identify(by_link) is None

    await revoke_token(store, "ann")
    (left,) = await tokens.sign_ins.all()
    assert left.id in await cli("tokens", "list")
    await cli("tokens", "revoke", left.id)
    tokens.invalidate()
    assert [await tokens.identify(each) for each in (own, by_link)] == [None, None]


async def test_a_sign_in_expires_and_its_streams_are_told(store, monkeypatch):
    monkeypatch.setattr(sign_ins, "_LIFETIME", 0.2)
    tokens = Tokens("owner", store)
    token = await tokens.redeem(ticket("owner"), "")

    await tokens.until_revoked(token)
    assert (await tokens.identify(token), await tokens.sign_ins.all()) == (None, [])


async def test_the_token_that_every_link_once_gave_works_until_it_is_signed_out(store):
    tokens, old = Tokens("owner", store), derived("owner", "dashboard")
    who = await tokens.identify(old)
    assert (who.name, who.may("admin")) == ("dashboard", True)

    await tokens.sign_out(who.sign_in.id)
    assert await Tokens("owner", store).identify(old) is None


async def test_open_pages_share_a_reading_of_the_tokens_while_others_write(store, monkeypatch):
    tokens, named = Tokens("owner", store), await create_token(store, "ann", ["read"])
    kinds, get_records = [], store.get_records

    async def during_a_commit(kind):
        kinds.append(kind)
        await asyncio.sleep(0)
        tokens.invalidate()
        return await get_records(kind)

    monkeypatch.setattr(store, "get_records", during_a_commit)
    assert all(await asyncio.gather(*(tokens.identify(named) for _ in range(50))))
    assert kinds.count("token") == 1

    await revoke_token(store, "ann")
    assert await tokens.identify(named) is None
