"""A home that any released version wrote opens whole, and its turns go on."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import httpx
import pytest

from hookstead._stores import schema
from hookstead._values.entries import Entry
from support import stored_home
from support.cli import logged
from support.daemon import Daemon, command
from support.images import png
from support.models import Script

HOMES = sorted((Path(__file__).parent / "fixtures" / "homes").glob("format-*"))


@pytest.fixture(params=HOMES, ids=lambda path: path.name)
def stored(request, home):
    return Path(shutil.copytree(request.param, home))


def holds(now, then):
    """Later versions may add keys, and must keep those that were there."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_current_format_has_a_home_with_every_kind_of_entry(tmp_path):
    assert HOMES[-1].name == f"format-{schema.FORMAT}"
    copy = shutil.copy(HOMES[-1] / "journal.db", tmp_path)
    with contextlib.closing(sqlite3.connect(copy)) as database:
        kinds = {kind for (kind,) in database.execute("SELECT kind FROM entries")}
    assert kinds == set(schema.KINDS.values())
    assert {kind.__name__ for kind in schema.KINDS} == {
        kind.__name__ for kind in Entry.__subclasses__()
    }


def test_every_event_reads_as_it_did(stored):
    then = [json.loads(line) for line in (stored / "events.jsonl").read_text().splitlines()]
    threads = dict.fromkeys(event["thread"].partition("~")[0] for event in then)
    lines = [
        line for id in threads for line in command("threads", "export", id).stdout.splitlines()
    ]

    assert len(lines) == len(then)
    for line, event in zip(lines, then, strict=True):
        assert holds(json.loads(line), event), event


async def test_its_calls_can_be_searched_and_its_format_is_todays(stored):
    then = [json.loads(line) for line in (stored / "events.jsonl").read_text().splitlines()]
    ended = {(e["thread"], e["callId"]): e["status"] for e in then if e["type"] == "tool.ended"}

    calls = {(call["thread"], call["callId"]): call for call in await logged()}

    assert {key: calls[key]["status"] for key in ended} == ended
    assert all(call["reason"] for call in calls.values() if call["status"] == "denied")
    with contextlib.closing(sqlite3.connect(stored / "journal.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (schema.FORMAT,)


async def test_its_threads_go_on(stored):
    model = Script("It was cut off.", "Paid.", "The queued one.", "More tea.")
    async with stored_home.host(stored, model) as host:
        assert (await host.resume("cut-off")).text == "It was cut off."
        assert "may or may not" in model.results[0]

        (approval,) = await host.approvals()
        await host.approve(approval.id)
        assert (await host.resume("waiting")).text == "The queued one."
        assert model.results == ["Paid 9000."]

        done = await host.thread("done")
        assert done.state == {"tenant": "acme"}
        assert [effect.args for effect in await done.list_effects()] == [{"text": "Later."}]
        await host.run("shop", "Again.", thread="done")
        assert "They ordered tea." in model.requests[-1].messages[0].content


@pytest.mark.parametrize("stored", HOMES[1:], indirect=True, ids=lambda path: path.name)
async def test_its_images_are_whole(stored):
    async with stored_home.host(stored, Script()) as host:
        page = await (await host.thread("pictured")).get_messages(order="asc")
    assert [image.data for image in page.messages[0].images] == [png()]


def test_a_turn_of_the_default_agent_can_wait_across_an_upgrade():
    assert json.loads(command("manifest", "default").stdout)["hash"] == "a66dbadfe4b0f434"


def test_its_config_and_tokens_still_count(stored):
    token = (stored / "reader-token.txt").read_text().strip()
    with Daemon(stored) as daemon:
        plugins = httpx.get(f"{daemon.url}/plugins", headers={"Authorization": f"Bearer {token}"})
    assert {plugin["name"]: plugin["status"] for plugin in plugins.json()}["guard"] == "active"
